"""The shared space of two towers that gradients made, here or elsewhere: their outputs, at unit length."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from radseek.model.batching import Batcher
from radseek.model.config import ModelConfig
from radseek.model.towers import Towers
from radseek.query import Query
from radseek.reports import Report
from radseek.vectors import Vectors, normalise


class LearnedSpace:
    def __init__(self, settings: ModelConfig, towers: Towers) -> None:
        self._towers, self._reports = towers, Batcher(towers.report_vectors, 32)
        self.dimension = (settings.text_tower.width, *settings.text_tower.projection)[-1]

    def pictures(self, squares: Sequence[NDArray[np.uint8]]) -> tuple[Vectors, Vectors]:
        return (vectors := self._towers.picture_vectors(squares)), vectors

    def finish(self, pooled: Vectors) -> Vectors:
        return normalise(pooled)

    def like_study(self, studies: Vectors) -> Query:
        return Query(studies)

    def reports(self, reports: Sequence[Report], *, with_history: bool) -> Vectors:
        """These towers read the body alone."""
        return self._reports(reports)

    def query(self, report: Report) -> Vectors:
        return self._reports([report]).repeat(2, 0)
