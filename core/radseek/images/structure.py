"""Refuse a DICOM header that is too long or too deep, before a parser spends time and memory on it."""

import struct
import zlib
from io import SEEK_CUR, BytesIO
from typing import BinaryIO

from pydicom import uid
from pydicom.datadict import dictionary_has_tag, dictionary_VR, keyword_for_tag
from pydicom.filereader import read_dataset, read_preamble
from pydicom.valuerep import EXPLICIT_VR_LENGTH_32

from radseek.errors import InputError, TooLargeError

MAX_NESTING, MAX_ELEMENTS, MAX_ITEMS, MAX_INFLATED_BYTES = 32, 1_000_000, 200_000, 2**28
UNDEFINED_LENGTH = 0xFFFFFFFF
PIXEL_TAGS = {0x7FE00008, 0x7FE00009, 0x7FE00010}
_LONG = {vr.encode() for vr in EXPLICIT_VR_LENGTH_32}
_PIXELS, _MARKERS, _ITEM = 0x7FE0, 0xFFFE, 0xE000
_MAX_META_ELEMENTS, _MAX_VALUE_BYTES, _LAST_GROUP_READ = 100, 2**16, 0x0028


def transfer_syntax(file: BinaryIO) -> str | None:
    """It leaves the file at the end of the meta group."""
    read_preamble(file, force=True)
    seen = iter(range(_MAX_META_ELEMENTS, 0, -1))

    def ends(tag: int, vr: str | None, length: int) -> bool:
        if tag >> 16 == 2 and (length == UNDEFINED_LENGTH or not next(seen, 0)):
            raise ValueError("its meta group is malformed")
        return tag >> 16 != 2

    syntax: str | None = read_dataset(file, False, True, stop_when=ends).get("TransferSyntaxUID")
    return syntax


def check_structure(file: BinaryIO) -> None:
    """It reads tags and lengths alone, up to the pixels. What is merely damaged is left to the parser."""
    if transfer_syntax(file) == uid.DeflatedExplicitVRLittleEndian:
        file = _inflated(file)
    first = file.read(8)
    file.seek(-len(first), SEEK_CUR)
    explicit = _is_vr(first[4:6])
    order = ">" if explicit and first[0] < first[1] else "<"
    tag, short, long = (struct.Struct(order + each).unpack_from for each in ("HHL", "H", "L"))
    item_tag, items = struct.pack(order + "HH", _MARKERS, _ITEM), 0
    ends: list[float] = []  # of the sequences and items that are open
    for _ in range(MAX_ELEMENTS):
        place = file.tell()
        while ends and ends[-1] <= place:
            ends.pop()
        if len(head := file.read(8)) < 8:
            return
        group, element, length = tag(head)
        if (group << 16 | element) in PIXEL_TAGS and not ends:
            return
        if group == _MARKERS and element != _ITEM:
            del ends[-1:]
            continue
        if explicit and group != _MARKERS and _is_vr(head[4:6]):
            length = long(file.read(4).ljust(4))[0] if head[4:6] in _LONG else short(head, 6)[0]
        items += group == _MARKERS
        if length == UNDEFINED_LENGTH and group == _PIXELS:  # an icon, whose items are not elements
            while (head := file.read(8))[:4] == item_tag and len(head) == 8 and (items := items + 1) <= MAX_ITEMS:
                file.seek(tag(head)[2], SEEK_CUR)
        elif length == UNDEFINED_LENGTH:
            ends.append(float("inf"))
        elif group == _MARKERS:
            ends.append(file.tell() + length)
        elif length:
            start = file.read(min(length, 4))
            if start == item_tag:
                ends.append(file.tell() - 4 + length)
            elif length > _MAX_VALUE_BYTES:
                _check_long_value(group << 16 | element)
            file.seek(-4 if start == item_tag else length - len(start), SEEK_CUR)
        if len(ends) > 2 * MAX_NESTING:
            raise TooLargeError(f"The DICOM header nests sequences deeper than the limit of {MAX_NESTING}.")
        if items > MAX_ITEMS:
            break
    raise TooLargeError(
        f"The DICOM header has more than the limit of {MAX_ELEMENTS:,} elements or {MAX_ITEMS:,} sequence items."
    )


def _check_long_value(tag: int) -> None:
    """Only bytes and free text may be long. A list of a million numbers would become as many objects."""
    vr = dictionary_VR(tag) if dictionary_has_tag(tag) else "OB"
    if vr == "SQ" or (tag >> 16 <= _LAST_GROUP_READ and "O" not in {each[0] for each in vr.split()} and vr != "UT"):
        raise InputError(f"The DICOM file is damaged (its {keyword_for_tag(tag)} is too long). Export it again.")


def _is_vr(letters: bytes) -> bool:
    return len(letters) == 2 and letters.isalpha() and letters.isupper()


def _inflated(file: BinaryIO) -> BinaryIO:
    """Measured first, piece by piece."""
    start, inflater, size = file.tell(), zlib.decompressobj(-zlib.MAX_WBITS), 0
    while not inflater.eof and (piece := file.read(2**13)):
        if (size := size + len(inflater.decompress(piece))) > MAX_INFLATED_BYTES:
            raise TooLargeError(f"The DICOM file inflates to more than the limit of {MAX_INFLATED_BYTES:,} bytes.")
    length = file.tell() - start
    file.seek(start)
    return BytesIO(zlib.decompress(file.read(length), -zlib.MAX_WBITS))
