import struct
import zipfile
import zlib
from io import BytesIO

import imagecodecs
import numpy as np
import pytest
import torch
from pydicom import dcmread, uid
from pydicom.encaps import encapsulate
from pydicom.filewriter import write_file_meta_info

from helpers import as_bytes, zipped
from radseek.errors import InputError, TooLargeError, UnavailableError
from radseek.images import structure
from radseek.images.header import read_header
from radseek.images.query import query_files
from radseek.images.render import render
from radseek.images.source import MemoryFile
from radseek.model.gpu import HalfPrecisionTower
from radseek_cli.sample import radiograph

ITEM, END_OF_ITEM, END_OF_SEQUENCE = (struct.pack("<HH", 0xFFFE, each) for each in (0xE000, 0xE00D, 0xE0DD))
OPEN, NOTHING = b"\xff" * 4, bytes(4)


def image():
    return radiograph(np.arange(64, dtype=np.uint16).reshape(8, 8), "1")


def with_sequence(value, length):
    head, pixels, rest = as_bytes(image()).rpartition(b"\xe0\x7f\x10\x00")
    return head + b"\x40\x00\x30\xa7SQ\0\0" + length + value + pixels + rest


def nested(depth, defined):
    value = b""
    for level in range(depth):
        inner = (
            b"\x40\x00\x30\xa7SQ\0\0" + (struct.pack("<L", len(value)) if defined else OPEN) + value if level else b""
        )
        if defined:
            value = ITEM + struct.pack("<L", len(inner)) + inner
        else:
            value = ITEM + OPEN + inner + END_OF_ITEM + NOTHING + END_OF_SEQUENCE + NOTHING
    return with_sequence(value, struct.pack("<L", len(value)) if defined else OPEN)


@pytest.mark.parametrize("defined", [False, True])
def test_a_header_may_nest_to_the_limit_and_no_deeper(defined):
    assert len(render(nested(structure.MAX_NESTING, defined), 8)) == 1
    with pytest.raises(TooLargeError, match="nests"):
        render(data := nested(structure.MAX_NESTING + 1, defined), 8)
    assert "nests" in read_header(MemoryFile("", data)).problem


def test_a_header_of_countless_items_is_refused():
    with pytest.raises(TooLargeError, match="sequence items"):
        render(with_sequence((ITEM + NOTHING) * (structure.MAX_ITEMS + 1) + END_OF_SEQUENCE + NOTHING, OPEN), 8)


def test_a_list_of_countless_numbers_is_refused():
    dataset = image()
    dataset.file_meta.TransferSyntaxUID, dataset.WindowCenter = uid.ImplicitVRLittleEndian, ["1"] * 40_000
    with pytest.raises(InputError, match="WindowCenter is too long"):
        render(as_bytes(dataset), 8)


def test_what_follows_the_pixels_is_never_parsed():
    tail = b"\xfa\xff\xfa\xffSQ\0\0" + OPEN + ITEM + OPEN
    assert len(render(as_bytes(image()) + tail * 10_000, 8)) == 1


def test_a_file_that_inflates_without_end_is_refused():
    meta, file, deflater = dcmread(BytesIO(as_bytes(image()))).file_meta, BytesIO(), zlib.compressobj(1, wbits=-15)
    meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    write_file_meta_info(file, meta)
    megabyte = deflater.compress(bytes(2**20)) + deflater.flush(zlib.Z_FULL_FLUSH)
    with pytest.raises(TooLargeError, match="inflates"):
        render(bytes(128) + b"DICM" + file.getvalue() + megabyte * 4000, 8)


@pytest.mark.parametrize(
    ("syntax", "encode", "marker", "sizes"),
    [
        (uid.JPEGLossless, lambda each: imagecodecs.jpeg8_encode(each, lossless=True), b"\xff\xc3", (5, b"\xf0" * 4)),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode, b"\xff\xf7", (5, b"\xf0" * 4)),
        (uid.JPEG2000Lossless, imagecodecs.jpeg2k_encode, b"\xff\x4f\xff\x51", (8, b"\0\0\xf0\0" * 2)),
    ],
)
def test_a_stream_cannot_be_larger_than_its_header_may_be(syntax, encode, marker, sizes):
    dataset = image()
    stream = bytearray(encode(dataset.pixel_array.astype(np.uint16)))
    start = stream.index(marker) + sizes[0]
    stream[start : start + len(sizes[1])] = sizes[1]
    dataset.file_meta.TransferSyntaxUID, dataset.PixelData = syntax, encapsulate([bytes(stream)])
    with pytest.raises(TooLargeError, match="pixels"):
        render(as_bytes(dataset), 8)


def test_frames_have_a_limit():
    dataset = image()
    dataset.NumberOfFrames = 2**31 - 1
    with pytest.raises(TooLargeError, match="frames"):
        render(as_bytes(dataset), 8)


def test_zips_are_refused_before_they_are_unpacked():
    def refusal(data):
        with pytest.raises(InputError) as caught:
            list(query_files([data], lambda: 8).read())
        return str(caught.value)

    one = zipped({"a": as_bytes(image())})
    size = one.rindex(b"PK\x01\x02") + 24
    assert "Send it unzipped" in refusal(one[:size] + struct.pack("<L", 2**30) + one[size + 4 :])
    assert "20,000 files" in refusal(zipped({str(name): b"" for name in range(20_001)}))
    assert "compression" in refusal(zipped({"a": bytes(100)}, zipfile.ZIP_BZIP2))


def test_a_gpu_that_runs_out_of_memory_splits_the_batch():
    class Cramped(torch.nn.Module):
        room = 2

        def forward(self, ids, mask):
            if len(ids) > self.room:
                raise torch.OutOfMemoryError
            return ids + mask

    tower, ids = HalfPrecisionTower(cramped := Cramped(), "cpu"), np.arange(14).reshape(7, 2)
    assert (tower(ids, 10 * ids) == 11 * ids).all()
    cramped.room = 0
    with pytest.raises(UnavailableError, match="no memory"):
        tower(ids, ids)


def test_a_batch_that_overflows_half_precision_is_run_in_full():
    torch.nn.init.constant_((layer := torch.nn.Linear(1, 1, bias=False)).weight, 1000)
    assert HalfPrecisionTower(layer, "cpu")(np.full((1, 1), 1000, np.float32)).item() == 1e6
