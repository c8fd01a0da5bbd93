"""The files of an image query, however the caller gave them."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from radseek.errors import InputError, TooLargeError
from radseek.images.archives import ZIP, ZIP_ENTRY, ZipMember, members
from radseek.images.framing import MAX_VIEWS
from radseek.images.header import read_header
from radseek.images.series import key_files
from radseek.images.source import MemoryFile, Source, files_in
from radseek.stages import stage

ImageInput = str | os.PathLike[str] | bytes | MemoryFile
MAX_ZIPPED_FILES, MAX_UNPACKED_BYTES = 20_000, 8 * 2**30
MAX_UPLOADED_MEMBER_BYTES, MAX_PICTURES = 2**29, 1000


def query_files(images: Iterable[ImageInput], frames: Callable[[], int]) -> Iterator[MemoryFile]:
    """The files to decode, one at a time: all of a few views, or a series' key slices."""
    with stage("choose files"):
        chosen = _choose(images, frames)
    check_pictures(len(chosen))
    for source in chosen:
        with naming(source):
            data = source.read()
        yield MemoryFile(source.locator, data)


def check_pictures(count: int) -> None:
    if count > MAX_PICTURES:
        raise TooLargeError(f"The query has more than the limit of {MAX_PICTURES:,} key frames. Send one study.")


def _choose(images: Iterable[ImageInput], frames: Callable[[], int]) -> list[Source]:
    given: list[Source] = []
    found: list[Source] = []  # in a folder or a zip, where other files do not matter, as when indexing
    for number, image in enumerate(images, 1):
        if isinstance(image, bytes | MemoryFile):
            given.append(MemoryFile(f"image {number}", image) if isinstance(image, bytes) else image)
        else:
            for file in files_in(Path(image)):
                (given if file.path == Path(image) else found).append(file)
    sources, zipped = list[Source](), list[ZipMember]()
    for source in given:
        zipped += (held := _unzip(source))
        _check_zipped(len(zipped), sum(member.size for member in zipped) if held else 0)
        sources += [] if held else [source]
    sources += [file for file in (*found, *zipped) if read_header(file).is_image]
    if not sources:
        raise InputError("The query has no image. Give a DICOM, PNG or JPEG file.")
    return key_files(sources, frames() if len(sources) > MAX_VIEWS else MAX_VIEWS)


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
        if uploaded := isinstance(source, MemoryFile):  # listing a million entries would take a minute
            _check_zipped(source.read().count(ZIP_ENTRY) // 2, 0)  # half of them may be folders
        (found := members(source))[0].open().close()  # says so if it needs a password
        if uploaded and max(member.size for member in found) > MAX_UPLOADED_MEMBER_BYTES:
            raise TooLargeError(
                f"A file in the zip is larger than the limit of {MAX_UPLOADED_MEMBER_BYTES:,} bytes. Send it unzipped."
            )
        return found


def _check_zipped(files: int, size: int) -> None:
    if files > MAX_ZIPPED_FILES or size > MAX_UNPACKED_BYTES:
        raise TooLargeError(
            f"The zip holds more than the limit of {MAX_ZIPPED_FILES:,} files or {MAX_UNPACKED_BYTES:,} bytes."
        )
