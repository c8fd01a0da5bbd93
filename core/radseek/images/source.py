"""An image file, wherever it is kept: a locator, a version stamp and a way to open its bytes."""

import os
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, Protocol

from radseek.errors import InputError, TooLargeError

MAX_FILE_BYTES = 2**31


class Source(Protocol):
    @property
    def locator(self) -> str:
        """Names the file, to the user and from one build to the next."""

    def stamp(self) -> str:
        """Changes whenever the content may have."""

    def open(self) -> BinaryIO: ...

    def read(self) -> bytes: ...


@dataclass(frozen=True, slots=True)
class DiskFile:
    path: Path

    @property
    def locator(self) -> str:
        return str(self.path)

    def stamp(self) -> str:
        try:
            status = self.path.stat()
        except (OSError, ValueError):
            return ""
        return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}"

    def open(self) -> BinaryIO:
        try:
            if not self.path.is_file():  # opening a pipe would wait for ever
                raise InputError("The path is not a file." if self.path.exists() else "The file does not exist.")
            return self.path.open("rb")
        except OSError as error:
            raise InputError(f"The file cannot be opened: {error.strerror}.") from error

    def read(self) -> bytes:
        with self.open() as file:
            if self.path.stat().st_size > MAX_FILE_BYTES:
                raise TooLargeError(f"The file is larger than the limit of {MAX_FILE_BYTES:,} bytes.")
            return file.read()


@dataclass(frozen=True, slots=True)
class MemoryFile:
    locator: str
    data: bytes = field(repr=False)

    def stamp(self) -> str:
        return ""

    def open(self) -> BinaryIO:
        return BytesIO(self.data)

    def read(self) -> bytes:
        return self.data


def files_in(path: Path) -> list[DiskFile]:
    """The file at `path`, or every file below it, without hidden ones."""
    if not os.path.isdir(path):  # noqa: PTH112 - unlike Path.is_dir, it takes a name that is too long for false
        return [DiskFile(path)]
    found = (file for file in sorted(path.rglob("*")) if not file.is_dir())
    return [DiskFile(file) for file in found if not any(part.startswith(".") for part in file.relative_to(path).parts)]
