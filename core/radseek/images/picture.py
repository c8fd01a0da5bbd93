"""What every image file becomes: a small picture, ready to be shown or encoded."""

from dataclasses import dataclass
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.ImageFile import ImageFile

from radseek.errors import TooLargeError
from radseek.images.framing import Framing

Pixels = NDArray[Any]

MAX_PIXELS = 120_000_000
THUMBNAIL_SIDE = 512


@dataclass(frozen=True, slots=True)
class Extent:
    """Where the original lies on an axis of a smaller copy, in the copy's pixels.

    Each way of shrinking shifts or stretches by a fraction of a pixel, which is enough to reorder close matches.
    """

    start: float
    length: float

    def after_blocks(self, pixels: int, block: int) -> Extent:
        return Extent((self.start - pixels % block // 2) / block, self.length / block)

    def middle(self, share: float) -> Extent:
        return Extent(self.start + self.length * (1 - share) / 2, self.length * share)


Extents = tuple[Extent, Extent]  # down, across


def whole(pixels: Pixels) -> Extents:
    return Extent(0, pixels.shape[0]), Extent(0, pixels.shape[1])


@dataclass(frozen=True, slots=True)
class Picture:
    pixels: NDArray[np.uint8]  # rows x columns, x 3 for colour; squashed, but never cropped
    extents: Extents
    aspect: float  # the original's width over its height
    frame: int = 1  # of its file
    frames: int = 1

    def square(self, framing: Framing) -> NDArray[np.uint8]:
        """A tower's input: side x side x RGB."""
        down, across = self.extents
        if framing.crop:
            down = down.middle(framing.crop * min(1, self.aspect))
            across = across.middle(framing.crop * min(1, 1 / self.aspect))
        resample = Image.Resampling[framing.resample.upper()]
        return np.asarray(self._resized((framing.side, framing.side), (down, across), resample).convert("RGB"))

    def thumbnail(self) -> bytes:
        """A JPEG of the whole picture in its true proportions."""
        long = min(THUMBNAIL_SIDE, max(self.pixels.shape[:2]))
        short = max(1, round(long * min(self.aspect, 1 / self.aspect)))
        size = (long, short) if self.aspect >= 1 else (short, long)
        file = BytesIO()
        self._resized(size, self.extents, Image.Resampling.BICUBIC).save(file, "JPEG", quality=88)
        return file.getvalue()

    def _resized(self, size: tuple[int, int], extents: Extents, resample: Image.Resampling) -> Image.Image:
        down, across = extents
        pixels, margin = self.pixels, 0
        if self.extents != whole(pixels):  # an extent may overhang the edge
            pixels, margin = np.pad(pixels, [(2, 2), (2, 2), (0, 0)][: pixels.ndim], "edge"), 2
        top, left = down.start + margin, across.start + margin
        box = (left, top, left + across.length, top + down.length)
        return Image.fromarray(pixels).resize(size, resample, box)


def draft(file: ImageFile, side: int) -> Extents:
    """Have a JPEG decoded at a half, a quarter or an eighth of its size, where that leaves enough."""
    drafted = file.draft(None, (2 * side, 2 * side))
    width, height = drafted[1][2:] if drafted else file.size
    return Extent(0, height), Extent(0, width)


def check_size(rows: int, columns: int) -> None:
    if rows * columns > MAX_PIXELS:
        raise TooLargeError(f"The image has {columns:,} x {rows:,} pixels; the limit is {MAX_PIXELS:,}.")


def shrink(pixels: Pixels, extents: Extents, side: int, *, peak: int | None = None) -> tuple[Pixels, Extents]:
    """Average blocks of pixels, leaving at least twice `side` on each axis that had as much.

    Twice, so that the last resize alone sets the sharpness, whatever size the file had.
    `peak`, the largest unsigned value, lets the first and costliest sum stay in 16 bits.
    """
    down, across = (max(1, length // (2 * side)) for length in pixels.shape[:2])
    narrow = peak is not None and peak * down < 2**16
    rows = _add_neighbours(pixels, down, np.uint16 if narrow else np.float32)
    blocks = _add_neighbours(rows.swapaxes(0, 1), across, np.float32).swapaxes(0, 1)
    blocks /= down * across
    return blocks, (extents[0].after_blocks(pixels.shape[0], down), extents[1].after_blocks(pixels.shape[1], across))


def _add_neighbours(pixels: Pixels, count: int, dtype: type[np.number]) -> Pixels:
    spare = len(pixels) % count
    kept = pixels[spare // 2 :][: len(pixels) - spare]
    if kept.flags.c_contiguous:  # in one pass over the memory
        return np.asarray(kept.reshape(-1, count, *kept.shape[1:]).sum(1, dtype=dtype))
    total = kept[::count].astype(dtype)
    for offset in range(1, count):
        np.add(total, kept[offset::count], out=total, casting="unsafe")
    return total


def auto_window(values: Pixels) -> tuple[float, float]:
    """The darkest and brightest values to show where a file names none; a marker or a dead pixel sets neither."""
    low, high = np.percentile(values, (0.1, 99.9))
    return (float(low), float(high)) if low < high else (float(values.min()), float(values.max()))


def ramp(values: Pixels, low: float, high: float) -> Pixels:
    """0 at `low` and 1 at `high`."""
    return (values - low) / (high - low) if high > low else (values > low).astype(np.float32)


def quantise(brightness: Pixels) -> NDArray[np.uint8]:
    if np.isnan(brightness).any():
        raise ValueError("its rescale or window gives values that are not numbers")
    return np.ascontiguousarray(np.clip(brightness * 255 + 0.5, 0, 255), dtype=np.uint8)
