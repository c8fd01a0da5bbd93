"""The closed form's three readings of a report: its body, its findings, and the history that it gives."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from radseek.model.lexical import Lexicon, body_terms, history_terms, stems
from radseek.reports import Report
from radseek.vectors import Vectors, normalise


def gist(findings: Vectors, centre: Vectors) -> Vectors:
    """One unit vector for the tower's features of a report's findings; zero if it has none."""
    return normalise((findings - centre).sum(0))


@dataclass(frozen=True)
class TextHead(Lexicon):
    centre: Vectors  # the usual statement's features
    from_terms: Vectors  # terms x dimensions
    from_gist: Vectors  # features x dimensions
    bias: Vectors

    def __call__(self, report: Report, findings: Vectors) -> Vectors:
        rows, weights = self.weigh(body_terms(report))
        from_words = np.einsum("t,td->d", weights, self.from_terms[rows])
        vector: Vectors = from_words + np.einsum("f,fd->d", gist(findings, self.centre), self.from_gist) + self.bias
        return vector


@dataclass(frozen=True)
class HistoryHead(Lexicon):
    from_terms: Vectors
    bias: Vectors

    def __call__(self, report: Report) -> Vectors:
        """Zero for a report with no known word of history."""
        rows, weights = self.weigh(history_terms(report))
        vector: Vectors = np.einsum("t,td->d", weights, self.from_terms[rows]) + self.bias * bool(len(rows))
        return vector


@dataclass(frozen=True)
class Topics(Lexicon):
    """The archive's usual findings. The tower knows synonyms; the words tell apart what it takes for the same."""

    centre: Vectors  # the usual statement's features
    usual_words: Vectors
    anchors: Vectors  # topics x (features + terms)

    def describe(self, findings: Sequence[str], features: Vectors) -> Vectors:
        words = np.zeros((len(findings), len(self.terms)), np.float32)
        for row, text in zip(words, findings, strict=True):
            places, weights = self.weigh(stems([text]))
            row[places] = weights
        # With no known word, the words say nothing, rather than "none of the usual ones".
        words -= self.usual_words * words.any(1, keepdims=True)
        return np.concatenate([normalise(features - self.centre), words], 1)

    def topics(self, described: Vectors) -> Vectors:
        """From 0 to 1: how surely any of the findings speaks of each topic."""
        likeness = np.einsum("sf,af->sa", normalise(described), self.anchors).clip(min=0) ** 4
        strongest: Vectors = normalise(likeness).max(0, initial=0)
        return strongest


@dataclass(frozen=True)
class FindingsHead(Topics):
    axes: Vectors  # topics x dimensions
    usual: Vectors  # the mean over the archive's reports

    def __call__(self, report: Report, findings: Vectors) -> Vectors:
        vector: Vectors = np.einsum("a,ad->d", self.topics(self.describe(report.findings, findings)), self.axes)
        # Less the usual findings, so that two clear studies agree too, and not only two sick ones.
        return vector - self.usual
