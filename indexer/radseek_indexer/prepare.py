"""The decoder processes' part of indexing. It imports no more than they need."""

from dataclasses import dataclass

from radseek.digest import digest
from radseek.images.framing import Framing
from radseek.images.picture import Pixels
from radseek.images.render import render
from radseek.images.source import Source


@dataclass(frozen=True, slots=True)
class Prepared:
    key: str
    square: Pixels
    thumbnail: bytes


def prepare(source: Source, framing: Framing) -> list[Prepared]:
    return [
        Prepared(
            digest(repr((each.pixels.shape, each.extents, each.aspect)), each.pixels.tobytes()),
            each.square(framing),
            each.thumbnail(),
        )
        for each in render(source.read(), framing.side, framing.frames)
    ]
