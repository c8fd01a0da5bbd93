"""A sample of what an archive's pictures look like, which tells when a query is unlike any of them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from radseek.index import arrays
from radseek.index.arrays import Rows
from radseek.vectors import Vectors

SAMPLE = 2048
_MIN_SAMPLE = 30
_FLAGGED = 0.02  # of the archive's own pictures


@dataclass(frozen=True)
class Appearances:
    vectors: Vectors
    items: Rows  # of each one's study
    patients: Rows

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls(*(arrays.load(folder / f"appearance_{name}.npy") for name in cls.__dataclass_fields__))

    def write(self, folder: Path) -> None:
        for name in self.__dataclass_fields__:
            arrays.save(folder / f"appearance_{name}.npy", getattr(self, name))

    def without(self, items: Rows) -> Self:
        kept = ~np.isin(self.items, items)
        return type(self)(self.vectors[kept], self.items[kept], self.patients[kept])

    @cached_property
    def least_likeness(self) -> float | None:
        """Nearly every picture of the sample is at least so like one of another patient. None where it is too small."""
        if len(self.vectors) < _MIN_SAMPLE:
            return None
        owners = np.where(self.patients > 0, self.patients, -1 - np.arange(len(self.patients)))
        likeness = self.vectors @ self.vectors.T
        # A picture that is filed twice says nothing of how much pictures differ.
        likeness[(owners[:, None] == owners) | (likeness > 1 - 1e-5)] = -1
        nearest = likeness.max(1)
        return float(np.quantile(nearest, _FLAGGED, method="lower")) if nearest.min() > -1 else None


def likeness(pictures: Vectors, known: Vectors) -> float:
    """How like its nearest known picture the middle one of these is."""
    return float(np.median(np.vecdot(known, pictures[:, None]).max(1, initial=-1)))
