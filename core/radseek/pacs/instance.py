"""An instance in a PACS as a source of bytes, fetched by WADO-RS: whole, or only some of its frames."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from io import BytesIO
from typing import Any, BinaryIO, Self

from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate

from radseek.errors import InputError, TooLargeError
from radseek.images.header import Header
from radseek.images.source import MAX_FILE_BYTES
from radseek.pacs.connection import Entry, FaultError, connect

_SYNTAX = re.compile(rb'transfer-syntax="?([\d.]+)')
_AS_STORED = (("application/octet-stream", "*"),)


@dataclass(frozen=True, slots=True)
class Instance:
    url: str  # of the PACS
    header: Header
    wanted: tuple[int, ...] = ()  # frames, from 0; the others may be left blank
    size = 0  # not known until it is fetched

    @property
    def locator(self) -> str:
        return "{}/studies/{}/series/{}/instances/{}".format(self.url, *self._uids)

    def stamp(self) -> str:
        """By the standard, other pixels need another UID."""
        return ""

    def only(self, frames: Sequence[int]) -> Self:
        return replace(self, wanted=tuple(frames) if len(frames) < self.header.frames else ())

    def open(self) -> BinaryIO:
        return BytesIO(self.read())

    def read(self) -> bytes:
        if self.wanted:
            with suppress(InputError, FaultError):
                return connect(self.url).ask(self._frames)
        return connect(self.url).fetch(self._whole)

    @property
    def _uids(self) -> tuple[str, str, str]:
        return self.header.study_uid, self.header.series_uid, self.header.instance_uid

    def _whole(self, client: Any) -> bytes:
        try:
            return _saved(client.retrieve_instance(*self._uids))
        except Exception as error:  # the parser raises nearly every type on damaged data
            answered = client.response is not None and client.response.headers.get("content-type", "")
            if isinstance(error, OSError | InputError) or "dicom" not in str(answered):
                raise
            raise InputError("The DICOM file is damaged or cut off. Store it in the PACS again.") from None

    def _frames(self, client: Any) -> bytes:
        """Raises an `InputError` where only the whole file is sure to give the same pictures."""
        dataset = _without_bulk(client.retrieve_instance_metadata(*self._uids))
        frames = client.retrieve_instance_frames(*self._uids, [frame + 1 for frame in self.wanted], _AS_STORED)
        stated = _SYNTAX.search(client.response.headers["content-type"].encode() + client.response.content[:2048])
        try:
            return _assembled(dataset, uid.UID(stated[1].decode()), dict(zip(self.wanted, frames, strict=True)))  # type: ignore[index]
        except Exception:
            raise InputError("The frames do not fit their header.") from None


def _without_bulk(entry: Entry) -> Dataset:
    """Nothing is fetched from a URL that an answer names, so a look-up table that lies apart rules the frames out."""

    def absent(tag: str, vr: str, url: str) -> None:
        if tag.startswith("0028") and vr != "OB":
            raise InputError("The header lacks a table.")

    try:
        return Dataset.from_json(entry, absent)
    except Exception:
        raise InputError("The header cannot be read.") from None


def _assembled(dataset: Dataset, syntax: uid.UID, frames: dict[int, bytes]) -> bytes:
    """Each frame keeps its number, which the header's groups and a query's answer refer to."""
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID, dataset.SpecificCharacterSet = syntax, "ISO_IR 192"
    if syntax.is_compressed:
        pixels = encapsulate([frames.get(frame, b"\0\0") for frame in range(dataset.NumberOfFrames)])
    else:
        size = dataset.Rows * dataset.Columns * dataset.SamplesPerPixel * dataset.BitsAllocated // 8
        # A server that has unpacked the frames may have changed their colours too.
        plain = dataset.PhotometricInterpretation.startswith("MONO") and dataset.BitsAllocated in (8, 16)
        fits = all(0 <= len(each) - size < 2 for each in frames.values())
        if not (plain and fits and syntax.is_little_endian) or size * dataset.NumberOfFrames > MAX_FILE_BYTES:
            raise ValueError
        blank = bytes(size)
        pixels = b"".join(frames.get(frame, blank)[:size] for frame in range(dataset.NumberOfFrames))
    dataset.add_new("PixelData", "OB" if syntax.is_compressed or dataset.BitsAllocated == 8 else "OW", pixels)
    return _saved(dataset, enforce_file_format=True)


def _saved(dataset: Dataset, **options: bool) -> bytes:
    dataset.save_as(file := BytesIO(), **options)
    if file.tell() > MAX_FILE_BYTES:
        raise TooLargeError(f"The file is larger than the limit of {MAX_FILE_BYTES:,} bytes.")
    return file.getvalue()
