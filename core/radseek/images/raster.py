"""Render PNG and JPEG files."""

from io import BytesIO

import numpy as np
from PIL import Image, ImageOps
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from radseek.images.picture import Picture, auto_window, check_size, quantise, ramp, shrink

PNG, JPEG = b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff"


def render_raster(data: bytes, side: int) -> Picture:
    file = (PngImageFile if data.startswith(PNG) else JpegImageFile)(BytesIO(data))
    check_size(file.height, file.width)
    file.draft(None, (2 * side, 2 * side))  # a JPEG is decoded at a half, a quarter or an eighth
    image = ImageOps.exif_transpose(file)
    if image.mode.startswith("I"):  # 16 bits, of which a radiograph often fills only 10 or 12
        values = shrink(np.asarray(image), side)
        brightness = ramp(values, *auto_window(values))
    else:
        brightness = shrink(np.asarray(_flatten(image)), side, peak=255) / 255
    return Picture(quantise(brightness), image.width / image.height)


def _flatten(image: Image.Image) -> Image.Image:
    """Grey or RGB, with anything transparent shown on black."""
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return image if image.mode == "L" else image.convert("RGB")
