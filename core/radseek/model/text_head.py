"""From a report's terms, and the text tower's reading of its findings, to the shared space."""

from dataclasses import dataclass

import numpy as np

from radseek.model.lexical import Lexicon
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
    # Fitted on single statements and on the tower alone, this serves short queries and unfamiliar words.
    from_phrase: Vectors  # features x dimensions
    phrase_bias: Vectors

    def __call__(self, report: Report, findings: Vectors) -> Vectors:
        rows, weights = self.weigh(report)
        from_words = np.einsum("t,td->d", weights, self.from_terms[rows]) + self.bias
        if not len(findings):
            return normalise(from_words)
        meaning = gist(findings, self.centre)
        as_report = normalise(from_words + np.einsum("f,fd->d", meaning, self.from_gist))
        as_phrase = normalise(np.einsum("f,fd->d", meaning, self.from_phrase) + self.phrase_bias)
        trust = (1 - self.novelty(report)) * (1 - 0.5 / len(report.statements) ** 2)
        return normalise(trust * as_report + (1 - trust) * as_phrase)
