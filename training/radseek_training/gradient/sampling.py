"""Which studies an epoch sees, and which of them share a batch."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from radseek_training.evaluation.metrics import Numbers


def thin_normals(abnormal: NDArray[np.bool_], ratio: float | None, rng: Generator) -> Numbers:
    """Every abnormal study, and at most `ratio` normal ones for each."""
    sick, normal = np.flatnonzero(abnormal), rng.permutation(np.flatnonzero(~abnormal))
    return np.concatenate([sick, normal[: int(ratio * len(sick)) if ratio else None]])


def deal(studies: Numbers, patients: Numbers | None, size: int, rng: Generator) -> list[Numbers]:
    """Batches of about equal size, at most `size`. Given each study's patient, none holds a patient twice.

    A patient with more studies than there are batches leaves the rest for other epochs.
    """
    count, studies = -(-len(studies) // size), rng.permutation(studies)
    if patients is not None:
        order = rng.permutation(patients.max() + 1)[patients]
        studies = studies[np.argsort(order[studies], kind="stable")]
        earlier = np.arange(len(studies)) - np.searchsorted(order[studies], order[studies])
        studies = studies[earlier < count]
    return [studies[first::count] for first in rng.permutation(count)]
