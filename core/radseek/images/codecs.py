"""Decode one DICOM frame to its stored values, at no more than the resolution that is needed."""

import struct
from io import BytesIO
from typing import NamedTuple

import imagecodecs
import numpy as np
from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile
from PIL.JpegImagePlugin import JpegImageFile
from pydicom import uid
from pydicom.encaps import get_frame
from pydicom.pixels import as_pixel_options, get_decoder
from pydicom.pixels.utils import get_j2k_parameters

from radseek.errors import InputError
from radseek.images.dicom import DicomImage
from radseek.images.picture import Extent, Extents, Pixels, check_size, draft

# With the retired processes, which old archives hold and libjpeg still reads.
_JPEG_SYNTAXES = {f"1.2.840.10008.1.2.4.{process}" for process in range(50, 71)}
_STARTS_OF_FRAME = {*range(0xC0, 0xD0), 0xF7} - {0xC4, 0xC8, 0xCC}
_END_OF_IMAGE = b"\xff\xd9"
_RGB_COMPONENTS = b"\x03R\x11\x00G"


class Frame(NamedTuple):
    values: Pixels
    ybr: bool = False  # whether colours are YCbCr
    reduced: Extents | None = None  # where the codec gave fewer pixels than the header names


def decode_frame(image: DicomImage, index: int, side: int) -> Frame:
    """The frame, with `side` pixels or more on each axis that has as many."""
    dataset, syntax = image.dataset, image.syntax
    ybr = dataset.get("PhotometricInterpretation", "").startswith("YBR")
    if syntax in uid.UncompressedTransferSyntaxes:
        return Frame(_native(image, index), ybr)
    if syntax == uid.RLELossless:
        return Frame(_run_length(image, _compressed_frame(image, index)), ybr)
    if syntax in uid.JPEG2000TransferSyntaxes:
        return _jpeg_2000(image, _compressed_frame(image, index), side)
    if syntax in uid.JPEGLSTransferSyntaxes:
        return Frame(_interleaved(image, imagecodecs.jpegls_decode(_jpeg_frame(image, index))), ybr)
    if syntax in _JPEG_SYNTAXES:
        return _jpeg(image, _jpeg_frame(image, index), side, ybr=ybr)
    raise InputError(f"The transfer syntax {syntax.name} cannot be read. Export the image uncompressed.")


def _native(image: DicomImage, index: int) -> Pixels:
    options = as_pixel_options(image.dataset, pixel_keyword=image.keyword, number_of_frames=image.frames)
    options["pixel_vr"] = image.dataset.get_item(image.keyword, keep_deferred=True).VR or "OW"
    options.setdefault("planar_configuration", 0)
    # Unused bits are cleared later, and only where some are set: here that would copy the frame.
    options |= {"view_only": True, "correct_unused_bits": False}
    frame, _ = get_decoder(image.syntax).as_array(image.pixels, index=index, raw=True, **options)
    return frame


def _compressed_frame(image: DicomImage, index: int) -> bytes:
    return get_frame(BytesIO(image.pixels), index, number_of_frames=image.frames)


def _jpeg_frame(image: DicomImage, index: int) -> bytes:
    """The codec believes the stream's own size, whatever the header says."""
    frame, place = _compressed_frame(image, index), 2
    while frame[place : place + 1] == b"\xff" and frame[place + 1] not in _STARTS_OF_FRAME:
        place += 1 if frame[place + 1] == 0xFF else 2 + int.from_bytes(frame[place + 2 : place + 4])
    if frame[place : place + 1] == b"\xff":
        check_size(*struct.unpack_from(">HH", frame, place + 5))
    return frame


def _run_length(image: DicomImage, frame: bytes) -> Pixels:
    dataset = image.dataset
    dtype = np.dtype(f"<u{dataset.BitsAllocated // 8}")
    planes = np.frombuffer(imagecodecs.dicomrle_decode(frame, dtype), dtype).reshape(-1, dataset.Rows, dataset.Columns)
    return planes[0] if len(planes) == 1 else np.moveaxis(planes, 0, -1)


def _interleaved(image: DicomImage, frame: Pixels) -> Pixels:
    planar = frame.ndim == 3 and frame.shape[:2] != (image.dataset.Rows, image.dataset.Columns)
    return np.moveaxis(frame, 0, -1) if planar else frame


def _jpeg(image: DicomImage, frame: bytes, side: int, *, ybr: bool) -> Frame:
    if frame.rfind(_END_OF_IMAGE) < 0:  # libjpeg would fill the rest with grey
        raise InputError("The DICOM file's JPEG data is cut off. Export it again.")
    if image.dataset.get("SamplesPerPixel") == 3:
        unconverted = imagecodecs.jpeg8_decode(frame, colorspace="RGB", outcolorspace="RGB")
        # Where the header and the stream disagree about colour, the stream is right.
        return Frame(unconverted, frame[6:10] == b"JFIF" or (ybr and _RGB_COMPONENTS not in frame[:1024]))
    if image.syntax == uid.JPEGBaseline8Bit and image.dataset.get("BitsStored") == 8:
        file = JpegImageFile(BytesIO(frame))
        check_size(file.height, file.width)
        extents = draft(file, side)
        return Frame(np.asarray(file), reduced=extents)
    return Frame(imagecodecs.jpeg8_decode(frame))


def _jpeg_2000(image: DicomImage, frame: bytes, side: int) -> Frame:
    dataset, stream = image.dataset, get_j2k_parameters(frame)
    precision, signed = stream.get("precision", 32), stream.get("is_signed")
    photometric = dataset.get("PhotometricInterpretation", "")
    width, height, left, top = struct.unpack_from(">4I", frame, _sizes(frame))
    check_size(height - top, width - left)
    # Wavelets average: that makes no sense of palette indexes, nor of signed values coded as unsigned.
    if photometric.startswith("MONO") and precision <= 16:
        file = _ReducedJpeg2000(frame, side)
        if file.halvings and signed == bool(dataset.get("PixelRepresentation")):
            # Pillow stretches the values to 8 or 16 bits, and makes them unsigned.
            stretched = np.asarray(file)
            values = stretched >> (8 * stretched.itemsize - precision)
            if signed:
                values = (values.astype(np.int32) - 2 ** (precision - 1)).astype(np.int16)
            return Frame(values, reduced=file.extents)
    # The codec itself undoes YBR_ICT and YBR_RCT.
    return Frame(_interleaved(image, imagecodecs.jpeg2k_decode(frame)), photometric.startswith("YBR_FULL"))


class _ReducedJpeg2000(Jpeg2KImageFile):
    """Decodes only the wavelet levels that `side` needs: a radiograph takes a fortieth of the time."""

    def __init__(self, frame: bytes, side: int) -> None:
        super().__init__(BytesIO(frame))
        self.halvings = min(_possible_halvings(frame), max(0, (min(self.size) // side).bit_length() - 1))
        step = 2**self.halvings
        # A wavelet's sample stands for the first pixel of its block, not for the middle.
        self.extents = Extent(0.5 - 0.5 / step, self.height / step), Extent(0.5 - 0.5 / step, self.width / step)
        if self.halvings:
            self.reduce = self.halvings
            # Pillow rounds the reduced size to the nearest pixel, and fails where OpenJPEG has rounded up.
            self._size = (-(-self.width // step) * step, -(-self.height // step) * step)


def _sizes(frame: bytes) -> int:
    """Where they are in the SIZ segment."""
    return frame.index(b"\xff\x4f\xff\x51") + 8


def _possible_halvings(frame: bytes) -> int:
    """The stream's wavelet levels; fewer where its tiles or its origin would not halve evenly, which Pillow needs."""
    sizes = _sizes(frame)
    width, height, left, top, tile_width, tile_height = struct.unpack_from(">6I", frame, sizes)
    levels = frame[frame.index(b"\xff\x52", sizes + 34) + 9]  # in the COD segment
    edges = left | top | tile_width * (tile_width < width) | tile_height * (tile_height < height)
    return min(levels, (edges & -edges).bit_length() - 1) if edges else levels
