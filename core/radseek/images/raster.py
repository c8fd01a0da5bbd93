"""Render PNG and JPEG files."""

from io import BytesIO

import numpy as np
from PIL import ExifTags, Image, ImageOps
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from radseek.images.picture import Picture, auto_window, check_size, draft, quantise, ramp, shrink, whole

PNG, JPEG = b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff"


def render_raster(data: bytes, side: int) -> Picture:
    file = (PngImageFile if data.startswith(PNG) else JpegImageFile)(BytesIO(data))
    check_size(file.height, file.width)
    # A turned image is decoded whole: a draft's spare fraction of a pixel would end up on another side.
    upright = data.startswith(JPEG) and file.getexif().get(ExifTags.Base.Orientation, 1) == 1
    drafted = draft(file, side) if upright else None
    image = ImageOps.exif_transpose(file)
    deep = image.mode.startswith("I")  # 16 bits, of which a radiograph often fills only 10 or 12
    pixels = np.asarray(image if deep else _flatten(image))
    values, extents = shrink(pixels, drafted or whole(pixels), side, peak=None if deep else 255)
    brightness = ramp(values, *auto_window(values)) if deep else values / 255
    return Picture(quantise(brightness), extents, image.width / image.height)


def _flatten(image: Image.Image) -> Image.Image:
    """Grey or RGB, with anything transparent shown on black."""
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return image if image.mode == "L" else image.convert("RGB")
