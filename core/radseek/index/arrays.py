"""A generation's arrays: written piece by piece, and read without loading the large ones."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Rows = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
_MAX_LOADED_BYTES = 2**26


@contextmanager
def appending(path: Path, dtype: DTypeLike, *width: int) -> Iterator[Callable[[NDArray[Any]], None]]:
    """A .npy file. Its header has room for any number of rows."""
    rows, descr = 0, np.lib.format.dtype_to_descr(np.dtype(dtype))
    with path.open("wb") as file:

        def header() -> None:
            np.lib.format.write_array_header_1_0(
                file, {"descr": descr, "fortran_order": False, "shape": (rows, *width)}
            )

        def append(more: NDArray[Any]) -> None:
            nonlocal rows
            file.write(np.ascontiguousarray(more, dtype).data)
            rows += len(more)

        header()
        yield append
        file.seek(0)
        header()


def save(path: Path, array: NDArray[Any]) -> None:
    with appending(path, array.dtype, *array.shape[1:]) as append:
        append(array)


def load(path: Path) -> NDArray[Any]:
    return np.asarray(np.load(path, "r" if path.stat().st_size > _MAX_LOADED_BYTES else None))


def pieces(rows: Rows, size: int = 2**15) -> Iterator[Rows]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def spans(starts: Rows, lengths: Rows) -> tuple[Rows, Rows]:
    """Every place in these stretches of an array, and for each the number of its stretch."""
    owners = np.repeat(np.arange(len(starts)), lengths)
    return np.arange(len(owners)) + np.repeat(starts - (lengths.cumsum() - lengths), lengths), owners


def is_in(values: Rows, ascending: Rows) -> Mask:
    """In a time that hardly depends on how long `ascending` is."""
    if not len(ascending):
        return np.zeros(len(values), np.bool_)
    found: Mask = ascending.take(ascending.searchsorted(values.astype(ascending.dtype)), mode="clip") == values
    return found


def distinct(values: Rows) -> Rows:
    """Ascending. It is several times as fast as np.unique, which hashes."""
    ordered = np.sort(values)
    return ordered[np.concatenate([[True], ordered[1:] != ordered[:-1]])] if len(ordered) else ordered


def some_rows(count: int, wanted: int) -> Rows:
    """Ascending, and the same each time."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, wanted), replace=False))
