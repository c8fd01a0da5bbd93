"""Open a DICOM file, and find its pixels without copying them."""

import math
from dataclasses import dataclass
from io import BytesIO
from typing import Any, BinaryIO

from pydicom import Dataset, uid
from pydicom.dataelem import RawDataElement
from pydicom.filereader import read_partial
from pydicom.multival import MultiValue

from radseek.errors import InputError, TooLargeError
from radseek.images.picture import check_size
from radseek.images.structure import PIXEL_TAGS, UNDEFINED_LENGTH, check_structure, transfer_syntax

MAX_FRAMES = 100_000
_PIXEL_KEYWORDS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
# These have pixels, but show no anatomy.
_NOT_PICTURES = (uid.SegmentationStorage, uid.RTDoseStorage)
_PLAIN_SYNTAXES = (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian)


@dataclass(frozen=True, slots=True)
class DicomImage:
    dataset: Dataset
    syntax: uid.UID
    keyword: str  # of the element that holds the pixels
    pixels: memoryview

    @property
    def frames(self) -> int:
        return max(1, int(number(self.dataset, "NumberOfFrames") or 1))


def is_dicom(start: bytes) -> bool:
    """Whether a file that starts so is DICOM: it has the marker, or begins with one of the first elements."""
    first_group = start[:2] in (b"\x02\x00", b"\x08\x00") and start[3:4] == b"\x00"
    return start[128:132] == b"DICM" or first_group or start[:3] == b"\x00\x08\x00"


def is_uncompressed(data: bytes) -> bool:
    """Whether the file meta group names a transfer syntax that needs no codec."""
    return transfer_syntax(BytesIO(data)) in _PLAIN_SYNTAXES


def read_dataset_lazily(file: BinaryIO, *, stop_before_pixels: bool = False) -> Dataset:
    """It reads no further than the pixels' element."""
    check_structure(file)
    file.seek(0)
    passed = False

    def ends(tag: int, vr: str | None, length: int) -> bool:
        nonlocal passed
        earlier, passed = passed, passed or tag in PIXEL_TAGS
        return passed if stop_before_pixels else earlier

    return read_partial(file, ends, defer_size=4096, force=True)


def open_image(data: bytes) -> DicomImage:
    dataset = read_dataset_lazily(BytesIO(data))
    keyword = next((keyword for keyword in _PIXEL_KEYWORDS if keyword in dataset), "")
    check_is_picture(sop_class(dataset), has_pixels=bool(keyword))
    if not dataset.get("Rows") or not dataset.get("Columns"):
        raise InputError("The DICOM file has pixel data, but does not say how many rows and columns.")
    check_size(dataset.Rows, dataset.Columns)
    syntax = dataset.file_meta.get("TransferSyntaxUID") or _syntax_as_read(dataset)
    image = DicomImage(dataset, syntax, keyword, _find_pixels(dataset, keyword, data, syntax))
    if image.frames > MAX_FRAMES:
        raise TooLargeError(f"The DICOM file has more than the limit of {MAX_FRAMES:,} frames.")
    return image


def sop_class(dataset: Dataset) -> uid.UID | None:
    return dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID")  # type: ignore[no-any-return]


def check_is_picture(kind: uid.UID | None, *, has_pixels: bool) -> None:
    if kind and kind in _NOT_PICTURES:
        raise InputError(f"The DICOM file is not a diagnostic image: its class is {kind.name}.")
    if not has_pixels and kind and kind.keyword and "Image" not in kind.name:
        raise InputError(f"The DICOM file has no pixel data: its class is {kind.name}.")
    if not has_pixels:
        raise InputError(
            "The DICOM file has no pixel data: it is cut off, or was saved without its pixels. Export it again."
        )


def _syntax_as_read(dataset: Dataset) -> uid.UID:
    implicit, little_endian = dataset.original_encoding
    if implicit:
        return uid.ImplicitVRLittleEndian
    return uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian


def _find_pixels(dataset: Dataset, keyword: str, data: bytes, syntax: uid.UID) -> memoryview:
    element = dataset.get_item(keyword, keep_deferred=True)
    if not isinstance(element, RawDataElement) or syntax == uid.DeflatedExplicitVRLittleEndian or not element.length:
        if not dataset[keyword].value:
            raise InputError("The DICOM file has no pixel data: the element is empty. Export it again.")
        return memoryview(dataset[keyword].value)
    pixels = memoryview(data)[element.value_tell :]
    if element.length == UNDEFINED_LENGTH:
        return pixels
    if len(pixels) < element.length:
        raise InputError(
            f"The DICOM file is cut off: it has {len(pixels):,} of {element.length:,} bytes of pixels. Copy it again."
        )
    return pixels[: element.length]


def numbers(dataset: Dataset, keyword: str) -> list[float]:
    """An element's values; none where it is absent, empty or not numeric, as in many real headers."""
    try:
        value: Any = dataset.get(keyword)
        found = [float(each) for each in (value if isinstance(value, MultiValue | list) else [value])]
    except TypeError, ValueError:
        return []
    return found if all(map(math.isfinite, found)) else []


def number(dataset: Dataset, keyword: str) -> float | None:
    return next(iter(numbers(dataset, keyword)), None)
