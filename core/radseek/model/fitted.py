"""The closed form's shared space.

A study's vector has two halves. Its *look* is a unit vector that a report's body and history are matched with.
Its *findings* are what its report probably affirms; that half is longer, the surer the pictures are.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from radseek.model import config
from radseek.model.batching import Batcher
from radseek.model.image_head import ImageHead
from radseek.model.tensors import load_arrays
from radseek.model.text_head import FindingsHead, HistoryHead, TextHead
from radseek.model.towers import Towers
from radseek.query import Query
from radseek.reports import Report
from radseek.reports.cues import SIDE
from radseek.vectors import Vectors, normalise

_HALF = np.float32(0.5**0.5)
# A typical study's findings have length 1; at this length they are squashed to 0.7, and never beyond 1.
_SURE = 2.0
# How much the findings count in a whole report, and in a few words.
_IN_REPORTS, _IN_PHRASES = 0.25, 1.5
# How much the look counts between two studies.
_LOOK = 0.04


class FittedSpace:
    def __init__(self, folder: Path, settings: config.ModelConfig, towers: Towers) -> None:
        assert settings.frozen_tower
        self._towers, self._tuned_share, self._frozen = towers, settings.tuned_share, settings.frozen_tower
        self.image_head = load_arrays(ImageHead, folder / config.IMAGE_HEAD)
        self._body = load_arrays(TextHead, folder / config.TEXT_HEAD)
        self._history = load_arrays(HistoryHead, folder / config.HISTORY_HEAD)
        self._findings = load_arrays(FindingsHead, folder / config.FINDINGS_HEAD)
        self._statements = Batcher(towers.text_vectors, 128)
        self.dimension, self.look = len(self.image_head.bias), len(self._body.bias) + len(self._history.bias)

    def frozen_pictures(self, squares: Sequence[NDArray[np.uint8]]) -> Vectors:
        return self.image_head(self._towers.frozen_features(squares))

    def pictures(self, squares: Sequence[NDArray[np.uint8]]) -> tuple[Vectors, Vectors]:
        """Their vectors, and features that no report has shaped: the frozen tower's, averaged over each picture."""
        features = self._towers.frozen_features(squares)
        vectors, tower = self.image_head(features), self._frozen
        if self._tuned_share:
            vectors = self.blend(vectors, self._towers.picture_vectors(squares), self._tuned_share)
        return vectors, features[:, : sum(tower.widths) * tower.grid**2].reshape(len(squares), -1, tower.grid**2).mean(
            2
        )

    def blend(self, frozen: Vectors, tuned: Vectors, share: float) -> Vectors:
        """Tuned towers are better at the look than at rare findings, where their share is the square of this."""
        shares = np.where(np.arange(self.dimension) < self.look, share, share**2).astype(np.float32)
        return frozen + shares * (tuned - frozen)

    def finish(self, pooled: Vectors) -> Vectors:
        look, findings = np.split(pooled, [self.look], -1)
        squashed = findings / np.sqrt(_SURE**2 + np.square(findings).sum(-1, keepdims=True))
        vectors: Vectors = _HALF * np.concatenate([normalise(look), squashed], -1)
        return vectors

    def like_study(self, studies: Vectors) -> Query:
        look, findings = np.split(studies / _HALF**2, [self.look], -1)
        return Query(
            np.concatenate([_LOOK * look, (1 - _LOOK) * findings], -1), np.concatenate([look, 0 * findings], -1)
        )

    def reports(self, reports: Sequence[Report], *, with_history: bool) -> Vectors:
        return np.stack(
            list(map(self.finish_report, reports, self.read(reports, with_history=with_history), strict=True))
        )

    def query(self, report: Report) -> Vectors:
        whole = self.read([report], with_history=True)[0]
        (body := whole.copy())[len(self._body.bias) : self.look] = 0
        return self.finish_report(report, np.stack([body, whole]))

    def finish_report(self, report: Report, reading: Vectors) -> Vectors:
        look, findings = np.split(reading, [self.look], -1)
        # The look was fitted on whole reports, and knows only their words; but it tells left from right better.
        phrase = 1 - (1 - self.novelty(report)) * (1 - 0.8 / len(report.statements) ** 2) if report.findings else 0
        phrase = min(phrase, 0.5) if any(map(SIDE.search, report.findings)) else phrase
        # A report also says what is absent; a phrase does not.
        findings = normalise(findings + phrase * self._findings.usual)
        weight = _IN_REPORTS + _IN_PHRASES * phrase
        return normalise(np.concatenate([(1 - phrase) * normalise(look), weight * findings], -1))

    def read(self, reports: Sequence[Report], *, with_history: bool) -> Vectors:
        """For each report, the three heads' outputs side by side."""
        rows = {text: row for row, text in enumerate(dict.fromkeys(t for report in reports for t in report.findings))}
        features = self._statements(list(rows)) if rows else np.empty((0, len(self._body.centre)), np.float32)

        def reading(report: Report) -> Vectors:
            stated = features[[rows[text] for text in report.findings]]
            history = self._history(report) if with_history else 0 * self._history.bias
            return np.concatenate([self._body(report, stated), history, self._findings(report, stated)])

        return np.stack([reading(report) for report in reports])

    def novelty(self, report: Report) -> float:
        return self._body.novelty(report)
