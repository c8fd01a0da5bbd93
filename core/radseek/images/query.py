"""The files of an image query, however the caller gave them."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from radseek.errors import InputError
from radseek.images.framing import MAX_VIEWS
from radseek.images.header import read_header
from radseek.images.series import key_files
from radseek.images.source import MemoryFile, Source, files_in

ImageInput = str | os.PathLike[str] | bytes | MemoryFile


def query_files(images: Iterable[ImageInput], frames: Callable[[], int]) -> Iterator[MemoryFile]:
    """The files to decode, one at a time: all of a few views, or a series' key slices."""
    sources: list[Source] = []
    for number, image in enumerate(images, 1):
        if isinstance(image, bytes):
            sources.append(MemoryFile(f"image {number}", image))
        elif isinstance(image, MemoryFile):
            sources.append(image)
        else:  # as when indexing, the other files of a folder do not matter
            sources += [
                file for file in files_in(Path(image)) if file.path == Path(image) or read_header(file).is_image
            ]
    if not sources:
        raise InputError("The query has no image. Give a DICOM, PNG or JPEG file.")
    for source in key_files(sources, frames()) if len(sources) > MAX_VIEWS else sources:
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
