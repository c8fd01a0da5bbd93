"""The files of an image query, however the caller gave them."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from radseek.errors import InputError, TooLargeError
from radseek.images.archives import ZIP, ZipMember, members
from radseek.images.framing import MAX_VIEWS
from radseek.images.header import read_header
from radseek.images.series import key_files
from radseek.images.source import MemoryFile, Source, files_in

ImageInput = str | os.PathLike[str] | bytes | MemoryFile
MAX_ZIPPED_FILES, MAX_UNPACKED_BYTES = 20_000, 8 * 2**30


def query_files(images: Iterable[ImageInput], frames: Callable[[], int]) -> Iterator[MemoryFile]:
    """The files to decode, one at a time: all of a few views, or a series' key slices."""
    given: list[Source] = []
    found: list[Source] = []  # in a folder or a zip, where other files do not matter, as when indexing
    for number, image in enumerate(images, 1):
        if isinstance(image, bytes | MemoryFile):
            given.append(MemoryFile(f"image {number}", image) if isinstance(image, bytes) else image)
        else:
            for file in files_in(Path(image)):
                (given if file.path == Path(image) else found).append(file)
    zipped = list(map(_unzip, given))  # not a dict, which would hash every byte of an upload
    found += _within_limits([member for each in zipped for member in each])
    sources = [file for file, held in zip(given, zipped, strict=True) if not held]
    sources += [file for file in found if read_header(file).is_image]
    if not sources:
        raise InputError("The query has no image. Give a DICOM, PNG or JPEG file.")
    for source in key_files(sources, frames() if len(sources) > MAX_VIEWS else MAX_VIEWS):
        with naming(source):
            data = source.read()
        yield MemoryFile(source.locator, data)


@contextmanager
def naming(source: Source) -> Iterator[None]:
    """Say which file an error is about."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{source.locator}: {error}") from error


def _unzip(source: Source) -> list[ZipMember]:
    """Nothing for a file that is no zip."""
    with naming(source), source.open() as file:
        if file.read(len(ZIP)) != ZIP:
            return []
        (found := members(source))[0].open().close()  # says so if it needs a password
        return found


def _within_limits(zipped: list[ZipMember]) -> list[ZipMember]:
    if len(zipped) > MAX_ZIPPED_FILES or sum(member.size for member in zipped) > MAX_UNPACKED_BYTES:
        raise TooLargeError(
            f"The zip holds more than the limit of {MAX_ZIPPED_FILES:,} files or {MAX_UNPACKED_BYTES:,} bytes."
        )
    return zipped
