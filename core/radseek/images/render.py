"""The one path from a file's bytes to pictures, for training, indexing and queries."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from radseek.errors import InputError, RadseekError
from radseek.images.dicom import is_dicom, is_uncompressed, open_image
from radseek.images.display import NO_WINDOW, render_frame
from radseek.images.framing import KEY_FRAMES, Framing, Viewing
from radseek.images.header import why_no_image
from radseek.images.picture import Picture, Pixels
from radseek.images.raster import JPEG, PNG, render_raster
from radseek.images.series import chosen_frame, key_frames
from radseek.images.source import Source

# pydicom quotes header values, patients' names among them, when it warns about them.
warnings.filterwarnings("ignore", module="pydicom")
logging.getLogger("pydicom").disabled = True
_LARGE_BYTES = 2**25
_AS_STORED = Viewing()


def render(data: bytes, side: int, frames: int = KEY_FRAMES, viewing: Viewing = _AS_STORED) -> list[Picture]:
    """The file's picture, or its key frames, with enough pixels for a tower whose input is `side` wide."""
    if is_dicom(data):
        with _blaming("DICOM"):
            image = open_image(data)
            chosen = [chosen_frame(viewing.frame, image.frames)] if viewing.frame else key_frames(image.frames, frames)
            return [render_frame(image, index, side, viewing.window) for index in chosen]
    if data.startswith((PNG, JPEG)):
        chosen_frame(viewing.frame or 1, 1)
        if viewing.window:
            raise InputError(NO_WINDOW)
        with _blaming("PNG" if data.startswith(PNG) else "JPEG"):
            return [render_raster(data, side)]
    raise InputError(why_no_image(data[:256]))


def render_squares(source: Source, framing: Framing) -> list[Pixels]:
    """The file as a tower's input."""
    return [square.pixels for square in render_query(source, framing, _AS_STORED)]


class Square(NamedTuple):
    pixels: Pixels
    frame: int
    frames: int


def render_query(source: Source, framing: Framing, viewing: Viewing) -> list[Square]:
    pictures = render(source.read(), framing.side, framing.frames, viewing)
    return [Square(picture.square(framing), picture.frame, picture.frames) for picture in pictures]


def needs_worker(data: bytes) -> bool:
    """Whether rendering runs a native decoder, which bad data can crash or hang; or may take much memory."""
    if not is_dicom(data):
        return data.startswith((PNG, JPEG))
    with _blaming("DICOM"):
        return len(data) > _LARGE_BYTES or not is_uncompressed(data)


@contextmanager
def _blaming(kind: str) -> Iterator[None]:
    """Parsers and codecs raise nearly every type of exception on damaged data."""
    try:
        yield
    except RadseekError:
        raise
    except Exception as error:
        raise InputError(f"The {kind} file is damaged or cut off ({str(error)[:200]}). Export it again.") from error
