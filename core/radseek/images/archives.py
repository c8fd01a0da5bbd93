"""The files in a zip, read where they are: nothing is unpacked to disk."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import BinaryIO, cast
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from radseek.errors import InputError, TooLargeError
from radseek.images.source import MAX_FILE_BYTES, DiskFile, Source

ZIP, ZIP_ENTRY = b"PK\x03\x04", b"PK\x01\x02"


@dataclass(frozen=True, slots=True)
class ZipMember:
    archive: Source
    place: int  # names can repeat
    name: str
    size: int
    crc: int
    _zip: ZipFile | None = field(default=None, compare=False, repr=False)  # for an archive in memory

    @property
    def locator(self) -> str:
        return f"{self.archive.locator}/{self.name}"

    def stamp(self) -> str:
        return f"{self.archive.stamp()}:{self.place}:{self.crc}"

    def open(self) -> BinaryIO:
        with _explained():
            archive = self._zip or _open_on_disk(self.archive.locator, self.archive.stamp())
            member = archive.infolist()[self.place]
            if member.flag_bits & 1:
                raise InputError("The zip file is protected by a password. Unpack it first.")
            if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # the rest cannot be unpacked bit by bit
                raise NotImplementedError
            if (member.filename, member.CRC) != (self.name, self.crc):
                raise InputError("The zip file changed while it was read. Run again.")
            return cast(BinaryIO, archive.open(member))

    def read(self) -> bytes:
        if self.size > MAX_FILE_BYTES:
            raise TooLargeError(f"The file is larger than the limit of {MAX_FILE_BYTES:,} bytes.")
        with self.open() as file, _explained():
            return file.read(self.size + 1)  # with a size, a member that understates its own cannot fill the memory


def members(archive: Source) -> list[ZipMember]:
    """Without folders, hidden files and macOS's resource forks."""
    with _explained():
        archive.open().close()  # says why, if it cannot be opened
        own = None if isinstance(archive, DiskFile) else ZipFile(archive.open())
        listed = (own or _open_on_disk(archive.locator, archive.stamp())).infolist()
    found = [
        ZipMember(archive, place, each.filename, each.file_size, each.CRC, own)
        for place, each in enumerate(listed)
        if each.filename.rpartition("/")[2][:1] not in ("", ".")
    ]
    if not found:
        raise InputError("The zip file is empty.")
    return sorted(found, key=lambda member: member.name)


@lru_cache(4)
def _open_on_disk(path: str, stamp: str) -> ZipFile:
    """Opening reads the whole list of members, which must not happen once for each."""
    return ZipFile(path)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:
        raise InputError("The zip file uses a compression that cannot be read. Unpack it first.") from error
    except (BadZipFile, zlib.error, EOFError, OSError, ValueError, IndexError, OverflowError) as error:
        raise InputError("The zip file is damaged or cut off. Copy it again.") from error
