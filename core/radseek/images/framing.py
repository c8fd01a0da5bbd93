"""How a model wants its pictures, and how a query does."""

from dataclasses import dataclass
from typing import Literal

KEY_FRAMES = 8
# Up to this many pictures are taken for views, which have no order.
MAX_VIEWS = 3


@dataclass(frozen=True, slots=True)
class Framing:
    side: int
    frames: int = KEY_FRAMES  # that are decoded of a series or a cine loop
    # The share of the shorter side that a centre crop keeps. Without it, the whole picture is squashed to a square.
    crop: float | None = None
    resample: Literal["nearest", "lanczos", "bilinear", "bicubic", "box", "hamming"] = "bicubic"


@dataclass(frozen=True, slots=True)
class Viewing:
    """What a query may choose, as a viewer's user does."""

    frame: int | None = None  # from 1
    window: tuple[float, float] | None = None  # centre and width
