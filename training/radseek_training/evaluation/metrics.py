"""Recall and mean reciprocal rank, where identical reports all count as right."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from radseek.vectors import Vectors
from radseek_training.evaluation.results import Direction, Figures

Numbers = NDArray[np.int64]
Shares = NDArray[np.float64]
_SCORES_AT_ONCE = 2**24
_Z_95 = 1.96


@dataclass(frozen=True)
class Ranks:
    """For each query: the rank of its first right answer, how many are right, and its patient."""

    pool: int
    first: Numbers
    right: Numbers
    patients: Numbers

    def of(self, queries: NDArray[np.bool_]) -> Ranks:
        return Ranks(self.pool, self.first[queries], self.right[queries], self.patients[queries])

    def by_chance(self) -> Shares:
        """The probability of each first rank, in a random order of the pool."""
        left, total = self.pool - np.arange(self.pool), np.zeros(self.pool)
        for right, times in zip(*np.unique(self.right, return_counts=True), strict=True):
            total -= times * np.diff(np.cumprod(np.maximum(left - right, 0) / left), prepend=1)
        return total / len(self.right)

    def summary(self) -> Direction:
        scores = _scores(self.first, self.pool)
        low, high = np.array([interval(each, self.patients) for each in scores]).T
        chance = _scores(np.arange(1, self.pool + 1), self.pool) @ self.by_chance()
        return Direction(
            pool=self.pool,
            model=_figures(scores.mean(1)),
            low=_figures(low),
            high=_figures(high),
            chance=_figures(chance),
        )


def rank(queries: Vectors, wanted: Numbers, candidates: Vectors, offered: Numbers, patients: Numbers) -> Ranks:
    """Query i is answered by any candidate j with `offered[j] == wanted[i]`.

    Ties go against the query, so that a constant model scores nothing.
    """
    ranks = []
    for rows in chunks(len(queries), len(candidates)):
        scores, right = queries[rows] @ candidates.T, wanted[rows, None] == offered
        best = np.where(right, scores, -np.inf).max(1, keepdims=True)
        ranks.append(1 + (~right & ~(scores < best)).sum(1))
    return Ranks(len(candidates), np.concatenate(ranks), np.bincount(offered)[wanted], patients)


def chunks(queries: int, candidates: int) -> Iterator[slice]:
    """Of the queries, so that their scores fit in memory."""
    step = max(1, _SCORES_AT_ONCE // candidates)
    return (slice(start, start + step) for start in range(0, queries, step))


def best(scores: Vectors, count: int) -> Numbers:
    """The columns of each row's highest scores, in order."""
    count = min(count, scores.shape[1])
    columns = np.argpartition(-scores, count - 1, axis=1)[:, :count]
    return np.take_along_axis(columns, np.argsort(-np.take_along_axis(scores, columns, 1), axis=1), 1)


def interval(scores: Shares, patients: Numbers) -> tuple[float, float]:
    """Wilson's 95% interval for the mean of scores from 0 to 1. A patient's studies do not count as independent."""
    mean = scores.mean()
    variance = np.square(np.bincount(patients, scores - mean)).sum() / len(scores) ** 2
    size = mean * (1 - mean) / variance if variance > 1e-15 else len(np.unique(patients))
    pull = _Z_95**2 / size
    centre, half = mean + pull / 2, np.sqrt(pull * mean * (1 - mean) + pull**2 / 4)
    return max(0, (centre - half) / (1 + pull)), min(1, (centre + half) / (1 + pull))


def percent(share: float) -> float:
    return round(100 * float(share), 1)


def _scores(ranks: Numbers, pool: int) -> Shares:
    return np.array([ranks <= 1, ranks <= 5, ranks <= 10, 1 / ranks, (pool - ranks) / max(1, pool - 1)], np.float64)


def _figures(shares: Shares) -> Figures:
    return Figures(**dict(zip(Figures.model_fields, map(percent, shares), strict=True)))
