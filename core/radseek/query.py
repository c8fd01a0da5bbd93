"""A query as the indexes take it, and how it scores a stored vector."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from radseek.vectors import Vectors

Found = tuple[NDArray[np.integer[Any]], Vectors]  # rows and their scores, the best first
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
        return scores if self.twin is None else np.maximum(scores, sharpen(self.twin @ stored.T))

    def best(self, search: Callable[[Vectors], Found]) -> Found:
        """The same scores, by way of a search for the highest inner products."""
        rows, scores = search(self.vector)
        if self.twin is None:
            return rows, scores
        twins, cosines = search(self.twin)
        rows, scores = np.concatenate([rows, twins]), np.concatenate([scores, sharpen(cosines)])
        order = np.lexsort((rows, -scores))
        order = order[np.sort(np.unique(rows[order], return_index=True)[1])]
        return rows[order], scores[order]


def sharpen(cosine: Any) -> Any:
    return 2 * np.clip(cosine, 0, 1) ** _TWIN_POWER - 1
