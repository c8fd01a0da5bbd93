"""The rows that a search may return."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import faiss
import numpy as np

from radseek.index.arrays import Mask, Rows

_ROWS_FOR_ONE_ASKED = 32  # so many are tested in their order, in the time that one takes from anywhere


class Selection:
    def __init__(self, mask: Mask) -> None:
        self.mask = mask

    def has(self, rows: Rows) -> Mask:
        return self.mask[rows]

    def would_ask(self, count: int) -> bool:
        """Whether asking about so many rows costs less than working out the mask."""
        return False

    def is_empty(self) -> bool:
        return not self.count

    @cached_property
    def count(self) -> int:
        few = np.count_nonzero(self.mask[:: 1 + len(self.mask) // 256]) < 2  # then the rows are needed anyway
        return len(self.rows) if few else int(np.count_nonzero(self.mask))

    @cached_property
    def rows(self) -> Rows:
        return self.mask.nonzero()[0]

    @cached_property
    def selector(self) -> Any:
        return faiss.IDSelectorBitmap(np.packbits(self.mask, bitorder="little"))


class LazySelection(Selection):
    """Among millions of rows, a query meets few. So it asks about those, until the whole mask would cost less."""

    def __init__(self, size: int, has: Callable[[Rows], Mask], whole: Callable[[], Mask]) -> None:
        self._size, self._has, self._whole = size, has, whole
        self._left = size // _ROWS_FOR_ONE_ASKED

    @cached_property
    def mask(self) -> Mask:  # type: ignore[override]
        self._left = -1
        return self._whole()

    def has(self, rows: Rows) -> Mask:
        if not self.would_ask(len(rows)):
            return self.mask[rows]
        self._left -= len(rows)
        return self._has(rows)

    def would_ask(self, count: int) -> bool:
        return count <= self._left

    def is_empty(self) -> bool:
        return not self.has(np.arange(0, self._size, 1 + self._size // 256)).any() and not self.count
