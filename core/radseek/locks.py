"""Locks between processes. The system frees one when its holder dies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from radseek.errors import BusyError


@contextmanager
def holding(path: Path, refusal: str) -> Iterator[None]:
    """It does not wait. Another thread may end the block."""
    lock = FileLock(path, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout as error:
        raise BusyError(refusal) from error
    try:
        yield
    finally:
        lock.release()
