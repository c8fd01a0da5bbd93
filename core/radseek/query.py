"""A query as the indexes take it, and how it scores a stored vector."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from radseek.vectors import Vectors

Scored = list[tuple[int, float]]  # rows, the best first
_TWIN_POWER = 12


@dataclass(frozen=True)
class Query:
    """A stored vector scores its inner product with `vector`.

    Where that measures shared findings, a plainer case of them outranks even the query's own pictures. So a stored
    vector that is nearly the same as `twin` scores nearly 1.
    """

    vector: Vectors
    twin: Vectors | None = None

    def scores(self, stored: Vectors) -> Vectors:
        """`vector` and `twin` may have a row for each of several queries."""
        scores: Vectors = self.vector @ stored.T
        return scores if self.twin is None else np.maximum(scores, _sharpen(self.twin @ stored.T))

    def best(self, search: Callable[[Vectors], Scored]) -> Scored:
        """The same scores, by way of a search for the highest inner products."""
        found = search(self.vector)
        if self.twin is not None:
            found += [(row, float(_sharpen(score))) for row, score in search(self.twin)]
        highest = dict(sorted(found, key=lambda each: each[1]))
        return sorted(highest.items(), key=lambda each: (-each[1], each[0]))


def _sharpen(cosine: Any) -> Any:
    return 2 * np.clip(cosine, 0, 1) ** _TWIN_POWER - 1
