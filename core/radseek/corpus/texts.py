"""Keep a large archive's report text out of memory while its studies are paired."""

import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import SpooledTemporaryFile

_IN_MEMORY = 2**25


class _Spool:
    """The file has no name, and goes with the last text that it holds."""

    def __init__(self, folder: Path) -> None:
        self._file, self._lock = SpooledTemporaryFile(_IN_MEMORY, dir=str(folder)), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def add(self, data: bytes) -> int:
        with self._lock:
            start = self._file.seek(0, 2)
            self._file.write(data)
            return start

    def read(self, start: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)


@dataclass(frozen=True, slots=True, eq=False)
class Spooled:
    spool: _Spool = field(repr=False)
    start: int
    size: int

    def __str__(self) -> str:
        return self.spool.read(self.start, self.size).decode(errors="surrogatepass")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spooled | str) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))


Text = str | Spooled
_spool: ContextVar[_Spool | None] = ContextVar("spool", default=None)


@contextmanager
def spooling(folder: Path | None) -> Iterator[None]:
    token = _spool.set(_Spool(folder) if folder else None)
    try:
        yield
    finally:
        _spool.reset(token)


def kept(text: str) -> Text:
    if not text or not (spool := _spool.get()):
        return text
    data = text.encode(errors="surrogatepass")
    return Spooled(spool, spool.add(data), len(data))
