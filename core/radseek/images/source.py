"""An image file, wherever it is kept: a locator, a version stamp and a way to open its bytes."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Protocol, Self, TypeGuard

from radseek.errors import InputError, TooLargeError

if TYPE_CHECKING:
    from radseek.images.header import Header

MAX_FILE_BYTES = 2**31
_OWN_FILES = frozenset({"radseek.json", "store.sqlite"})


class Source(Protocol):
    @property
    def locator(self) -> str:
        """Names the file, to the user and from one build to the next."""

    @property
    def size(self) -> int:
        """In bytes."""

    def stamp(self) -> str:
        """Changes whenever the content may have."""

    def open(self) -> BinaryIO: ...

    def read(self) -> bytes: ...


class RemoteFile(Source, Protocol):
    """One that is costly to read, and whose header is known."""

    @property
    def header(self) -> Header: ...

    def only(self, frames: Sequence[int]) -> Self:
        """The same file, of which no other frames need be fetched."""


def is_remote(source: object) -> TypeGuard[RemoteFile]:
    return hasattr(source, "header")


@dataclass(frozen=True, slots=True)
class DiskFile:
    path: Path

    @property
    def locator(self) -> str:
        return str(self.path)

    @property
    def size(self) -> int:
        return self.path.stat().st_size

    def stamp(self) -> str:
        try:
            status = self.path.stat()
        except OSError, ValueError:
            return ""
        return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}"

    def open(self) -> BinaryIO:
        try:
            if not self.path.is_file():  # opening a pipe would wait for ever
                raise InputError(
                    "The path is no file, or a folder that cannot be listed."
                    if self.path.exists()
                    else "The file does not exist."
                )
            return self.path.open("rb")
        except OSError as error:
            raise InputError(f"The file cannot be opened: {error.strerror}.") from error

    def read(self) -> bytes:
        with self.open() as file:
            if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
                raise TooLargeError(f"The file is larger than the limit of {MAX_FILE_BYTES:,} bytes.")
            try:
                return file.read()
            except OSError as error:
                raise InputError(f"The file cannot be read: {error.strerror}.") from error


@dataclass(frozen=True, slots=True, eq=False)  # comparing would read every byte
class MemoryFile:
    locator: str
    data: bytes = field(repr=False)

    @property
    def size(self) -> int:
        return len(self.data)

    def stamp(self) -> str:
        return ""

    def open(self) -> BinaryIO:
        return BytesIO(self.data)

    def read(self) -> bytes:
        return self.data


def files_in(path: Path) -> list[DiskFile]:
    """The file at `path`, or every file below it, but for hidden ones and Radseek's own models and indexes."""
    if not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
        return [DiskFile(path)]
    found: list[Path] = []
    unlisted: list[OSError] = []
    visited = set()
    for folder, folders, names in os.walk(path, followlinks=True, onerror=unlisted.append):
        real = os.path.realpath(folder)
        if real in visited or not _OWN_FILES.isdisjoint(names):
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += [Path(folder, name) for name in names if not name.startswith(".")]
    # A folder that cannot be listed stands in the result, and is then skipped with its reason.
    return [DiskFile(file) for file in sorted(found + [Path(error.filename) for error in unlisted])]
