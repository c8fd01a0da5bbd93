"""Recall and mean reciprocal rank, where identical reports all count as right."""

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from radseek.vectors import Vectors

Numbers = NDArray[np.int64]
_CUTOFFS = (1, 5, 10)
_SCORES_AT_ONCE = 2**24


class Figures(BaseModel, frozen=True):
    """In percent."""

    recall_at_1: float
    recall_at_5: float
    recall_at_10: float
    mrr: float


class Direction(BaseModel, frozen=True):
    pool: int
    model: Figures
    chance: Figures


def measure(queries: Vectors, wanted: Numbers, candidates: Vectors, offered: Numbers) -> Direction:
    """Query i is answered by any candidate j with `offered[j] == wanted[i]`."""
    pool = len(candidates)
    found = np.bincount(first_ranks(queries, wanted, candidates, offered) - 1, minlength=pool) / len(queries)
    right, times = np.unique(np.bincount(offered)[wanted], return_counts=True)
    by_chance = np.average([_chance(pool, count) for count in right], axis=0, weights=times)
    return Direction(pool=pool, model=_figures(found), chance=_figures(by_chance))


def first_ranks(queries: Vectors, wanted: Numbers, candidates: Vectors, offered: Numbers) -> Numbers:
    """The rank of each query's first right answer. Ties go against it, so that a constant model scores nothing."""
    ranks, step = [], max(1, _SCORES_AT_ONCE // len(candidates))
    for start in range(0, len(queries), step):
        scores = queries[start : start + step] @ candidates.T
        right = wanted[start : start + step, None] == offered
        best = np.where(right, scores, -np.inf).max(1, keepdims=True)
        ranks.append(1 + (~right & ~(scores < best)).sum(1))
    return np.concatenate(ranks)


def _chance(pool: int, right: int) -> NDArray[np.float64]:
    """The probability of each first rank, in a random order of `pool` candidates of which `right` are right."""
    left = pool - np.arange(pool)
    still_missing = np.cumprod(np.maximum(left - right, 0) / left)
    return -np.diff(still_missing, prepend=1)


def _figures(at_rank: NDArray[np.float64]) -> Figures:
    recalls = {f"recall_at_{k}": round(100 * at_rank[:k].sum(), 1) for k in _CUTOFFS}
    return Figures(**recalls, mrr=round(100 * (at_rank / np.arange(1, len(at_rank) + 1)).sum(), 1))
