"""The files of an image query, however the caller gave them."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import cast

from radseek.errors import InputError, TooLargeError
from radseek.facts import known
from radseek.images.archives import ZIP, ZIP_ENTRY, ZipMember, members
from radseek.images.framing import MAX_VIEWS
from radseek.images.header import Header, read_header
from radseek.images.series import chosen_frame, in_order, needed_of, thin
from radseek.images.source import MemoryFile, RemoteFile, Source, files_in, is_remote
from radseek.stages import stage

ImageInput = str | os.PathLike[str] | bytes | MemoryFile | RemoteFile
MAX_ZIPPED_FILES, MAX_UNPACKED_BYTES = 20_000, 8 * 2**30
MAX_UPLOADED_MEMBER_BYTES, MAX_PICTURES = 2**29, 1000
_MAX_LISTED = 20


@dataclass(frozen=True)
class QueryFiles:
    """One study's files, and those of them that are to be decoded: all of a few views, or a series' key slices."""

    chosen: dict[Source, int]  # each with its place among all the images, from 1
    count: int  # of all the images
    patient_id: str

    def read(self) -> Iterator[tuple[MemoryFile, int]]:
        """One at a time."""
        for source, place in self.chosen.items():
            with naming(source):
                data = source.read()
            yield MemoryFile(source.locator, data), place


def query_files(images: Iterable[ImageInput], frames: Callable[[], int], frame: int | None = None) -> QueryFiles:
    """`frame` chooses one of several files."""
    with stage("choose files"):
        headers = _headers(images)
        _check_one_study(headers.values())
        ordered = in_order(headers)
    places = {file: place for place, file in enumerate(ordered, 1)}
    if frame and len(ordered) > 1:
        chosen = [list(ordered)[chosen_frame(frame, len(ordered))]]
    else:
        chosen = thin(ordered, frames() if len(ordered) > MAX_VIEWS else MAX_VIEWS)
    chosen += [file for file, header in headers.items() if not header.is_image]  # rendering says why
    check_pictures(len(chosen))
    patient = max(known(header.patient_id) for header in headers.values())
    within = frame if len(ordered) == 1 else None
    needed = {needed_of(file, frames(), within) if is_remote(file) else file: places.get(file, 1) for file in chosen}
    return QueryFiles(needed, len(ordered), patient)


def check_pictures(count: int) -> None:
    if count > MAX_PICTURES:
        raise TooLargeError(f"The query has more than the limit of {MAX_PICTURES:,} key frames. Send one study.")


def _headers(images: Iterable[ImageInput]) -> dict[Source, Header]:
    given: list[Source] = []
    found: list[Source] = []  # in a folder or a zip, where other files do not matter, as when indexing
    for number, image in enumerate(images, 1):
        if isinstance(image, bytes):
            given.append(MemoryFile(f"image {number}", image))
        elif isinstance(image, MemoryFile):  # a browser names a folder's files by their paths
            (found if "/" in image.locator and not image.data.startswith(ZIP) else given).append(image)
        elif is_remote(image):
            found.append(image)
        else:
            for file in files_in(path := Path(cast(str, image))):
                (given if file.path == path else found).append(file)
    sources, zipped = list[Source](), list[ZipMember]()
    for source in given:
        zipped += (held := _unzip(source))
        _check_zipped(len(zipped), sum(member.size for member in zipped) if held else 0)
        sources += [] if held else [source]
    headers = {file: read_header(file) for file in sources}
    headers |= {file: header for file in (*found, *zipped) if (header := read_header(file)).is_image}
    if not headers:
        raise InputError("The query has no image. Give a DICOM, PNG or JPEG file.")
    return headers


def _check_one_study(headers: Collection[Header]) -> None:
    """Their pictures would be pooled into one of nobody."""
    studies = defaultdict(list)
    for header in headers:
        if header.is_image and (header.study_uid or header.accession):
            studies[header.study_uid or header.accession].append(header)
    if len(studies) > 1:
        listed = [f"{study[:64]} ({_describe(each)})" for study, each in islice(studies.items(), _MAX_LISTED)]
        more = "; and more" * (len(studies) > _MAX_LISTED)
        raise InputError(f"The query holds {len(studies):,} studies: {'; '.join(listed)}{more}. Send one at a time.")
    if len(patients := {known(header.patient_id) for header in headers} - {""}) > 1:
        raise InputError(f"The query holds the images of {len(patients):,} patients. Send one study at a time.")


def _describe(study: list[Header]) -> str:
    files = f"{len(study):,} file{'s' * (len(study) > 1)}"
    return ", ".join(filter(None, [study[0].accession[:64], study[0].date[:10], study[0].modality[:16], files]))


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
