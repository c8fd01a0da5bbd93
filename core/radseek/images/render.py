"""The one path from a file's bytes to pictures, for training, indexing and queries."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from radseek.errors import InputError, RadseekError
from radseek.images.dicom import is_dicom, is_uncompressed, open_image
from radseek.images.display import render_frame
from radseek.images.framing import KEY_FRAMES, Framing
from radseek.images.header import why_no_image
from radseek.images.picture import Picture, Pixels
from radseek.images.raster import JPEG, PNG, render_raster
from radseek.images.series import key_frames
from radseek.images.source import Source

# pydicom quotes header values, patients' names among them, when it warns about them.
warnings.filterwarnings("ignore", module="pydicom")
logging.getLogger("pydicom").disabled = True
_LARGE_BYTES = 2**25


def render(data: bytes, side: int, frames: int = KEY_FRAMES) -> list[Picture]:
    """The file's picture, or its key frames, with enough pixels for a tower whose input is `side` wide."""
    if is_dicom(data):
        with _blaming("DICOM"):
            image = open_image(data)
            return [render_frame(image, index, side) for index in key_frames(image.frames, frames)]
    if data.startswith((PNG, JPEG)):
        with _blaming("PNG" if data.startswith(PNG) else "JPEG"):
            return [render_raster(data, side)]
    raise InputError(why_no_image(data[:256]))


def render_squares(source: Source, framing: Framing) -> list[Pixels]:
    """The file as a tower's input."""
    return [picture.square(framing) for picture in render(source.read(), framing.side, framing.frames)]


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
