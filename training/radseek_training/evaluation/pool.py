"""Encoded studies, ranked against each other."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from radseek.model import Model
from radseek.vectors import Vectors
from radseek_training.evaluation.metrics import Numbers, Ranks, rank
from radseek_training.evaluation.results import Retrieval


@dataclass(frozen=True)
class Pool:
    """Every array has a row for each study."""

    first_images: Vectors
    images: Vectors
    texts: Vectors  # as an index stores them
    queries: Vectors  # the same reports as queries, with their history
    reports: Numbers  # the same number for identical reports
    patients: Numbers

    def of(self, studies: NDArray[np.bool_]) -> Self:
        return replace(self, **{name: rows[studies] for name, rows in vars(self).items()})

    def ranks(self) -> PoolRanks:
        distinct, examples = np.unique(self.reports, return_index=True)
        return PoolRanks(
            rank(self.first_images, self.reports, self.texts[examples], distinct, self.patients),
            rank(self.images, self.reports, self.texts[examples], distinct, self.patients),
            rank(self.queries, self.reports, self.images, self.reports, self.patients),
        )


@dataclass(frozen=True)
class PoolRanks:
    image_to_text: Ranks
    study_to_text: Ranks
    text_to_image: Ranks

    def summary(self, queries: NDArray[np.bool_] | None = None) -> Retrieval:
        chosen = np.ones(len(self.text_to_image.first), np.bool_) if queries is None else queries
        return Retrieval(studies=int(chosen.sum()), **{name: r.of(chosen).summary() for name, r in vars(self).items()})


def pool_pictures(model: Model, pictures: Vectors, owners: Numbers) -> tuple[Vectors, Vectors]:
    """For each study, the vector of its first picture alone, and that of all its pictures."""
    by_study = np.split(pictures, np.flatnonzero(np.diff(owners)) + 1)
    return model.pool_each([each[:1] for each in by_study]), model.pool_each(by_study)
