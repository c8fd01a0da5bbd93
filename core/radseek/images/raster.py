"""Render PNG and JPEG files."""

from io import BytesIO

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageOps
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from radseek.images.picture import Picture, auto_window, check_size, draft, quantise, ramp, shrink, whole

PNG, JPEG = b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff"
_BIT_DEPTH = 24  # its place in a PNG file


def render_raster(data: bytes, side: int) -> Picture:
    file = (PngImageFile if data.startswith(PNG) else JpegImageFile)(BytesIO(data))
    check_size(file.height, file.width)
    if data.startswith(PNG) and data[_BIT_DEPTH] == 16:
        return _render_16_bits(data, side)
    # A turned image is decoded whole: a draft's spare fraction of a pixel would end up on another side.
    upright = data.startswith(JPEG) and file.getexif().get(ExifTags.Base.Orientation, 1) == 1
    drafted = draft(file, side) if upright else None
    image = ImageOps.exif_transpose(file)
    pixels = np.asarray(_flatten(image))
    values, extents = shrink(pixels, drafted or whole(pixels), side, peak=255)
    return Picture(quantise(values / 255), extents, image.width / image.height)


def _render_16_bits(data: bytes, side: int) -> Picture:
    """A radiograph often fills only 10 or 12 of the bits, and of colour Pillow keeps only the upper 8."""
    pixels = imagecodecs.png_decode(data)
    if pixels.ndim == 3:
        pixels = pixels[..., 0] if pixels.shape[2] < 3 else pixels[..., :3]
    values, extents = shrink(pixels, whole(pixels), side)
    return Picture(quantise(ramp(values, *auto_window(values))), extents, pixels.shape[1] / pixels.shape[0])


def _flatten(image: Image.Image) -> Image.Image:
    """Grey or RGB, with anything transparent shown on black."""
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return image if image.mode == "L" else image.convert("RGB")
