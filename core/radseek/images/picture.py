"""What every image file becomes: a small picture, ready to be shown or encoded."""

from dataclasses import dataclass
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from radseek.errors import TooLargeError

Pixels = NDArray[Any]

MAX_PIXELS = 120_000_000
THUMBNAIL_SIDE = 512


@dataclass(frozen=True, slots=True)
class Picture:
    pixels: NDArray[np.uint8]  # rows x columns, x 3 for colour; squashed, but never cropped
    aspect: float  # the original's width over its height

    def square(self, side: int) -> NDArray[np.uint8]:
        """The whole picture as a tower's input: side x side x RGB."""
        resized = Image.fromarray(self.pixels).resize((side, side), Image.Resampling.BICUBIC)
        return np.asarray(resized.convert("RGB"))

    def thumbnail(self) -> bytes:
        """A JPEG of the whole picture in its true proportions."""
        long = min(THUMBNAIL_SIDE, max(self.pixels.shape[:2]))
        short = max(1, round(long * min(self.aspect, 1 / self.aspect)))
        size = (long, short) if self.aspect >= 1 else (short, long)
        file = BytesIO()
        Image.fromarray(self.pixels).resize(size, Image.Resampling.BICUBIC).save(file, "JPEG", quality=88)
        return file.getvalue()


def check_size(rows: int, columns: int) -> None:
    if rows * columns > MAX_PIXELS:
        raise TooLargeError(f"The image has {columns:,} x {rows:,} pixels; the limit is {MAX_PIXELS:,}.")


def shrink(pixels: Pixels, side: int, *, peak: int | None = None) -> NDArray[np.float32]:
    """Average blocks of pixels, leaving at least twice `side` on each axis that had as much.

    Twice, so that the last resize alone sets the sharpness, whatever size the file had.
    `peak`, the largest unsigned value, lets the first and costliest sum stay in 16 bits.
    """
    down, across = (max(1, length // (2 * side)) for length in pixels.shape[:2])
    narrow = peak is not None and peak * down < 2**16
    rows = _add_neighbours(pixels, down, np.uint16 if narrow else np.float32)
    blocks = _add_neighbours(rows.swapaxes(0, 1), across, np.float32).swapaxes(0, 1)
    blocks /= down * across
    return blocks


def _add_neighbours(pixels: Pixels, count: int, dtype: type[np.number]) -> Pixels:
    spare = len(pixels) % count
    whole = pixels[spare // 2 :][: len(pixels) - spare]
    total = whole[::count].astype(dtype)
    for offset in range(1, count):
        np.add(total, whole[offset::count], out=total, casting="unsafe")
    return total


def auto_window(values: Pixels) -> tuple[float, float]:
    """The darkest and brightest values to show where a file names none; a marker or a dead pixel sets neither."""
    low, high = np.percentile(values, (0.1, 99.9))
    return (float(low), float(high)) if low < high else (float(values.min()), float(values.max()))


def ramp(values: Pixels, low: float, high: float) -> Pixels:
    """0 at `low` and 1 at `high`."""
    return (values - low) / (high - low) if high > low else (values > low).astype(np.float32)


def quantise(brightness: Pixels) -> NDArray[np.uint8]:
    return np.ascontiguousarray(np.clip(brightness * 255 + 0.5, 0, 255), dtype=np.uint8)
