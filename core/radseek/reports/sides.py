"""Which side of the body each part of a sentence speaks of."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from radseek.reports.statements import Stance, Statement

LEFT, RIGHT, BOTH = 1, 2, 3
_SIDE = re.compile(
    r"(?P<left>\b(?:left|lt|l[ul][lq])\b|\b(?-i:L)(?=\s+[a-z])|左(?!右))"
    r"|(?P<right>\b(?:right|rt|r[uml][lq])\b|\b(?-i:R)(?=\s+[a-z])|(?<!左)右)"
    r"|(?P<both>\b(?:bilateral(?:ly)?|both|bibas(?:al|ilar)|biapical)\b|双|两[侧肺叶肾下上]|左右[侧叶两肺])",
    re.IGNORECASE,
)
_CODES = {"left": LEFT, "right": RIGHT, "both": BOTH}
_JOINT = re.compile(r"[,，、]|\b(?:and|or|nor|with)\b|伴有?|及|和|或|合?并", re.IGNORECASE)
_COMPARED = re.compile(r"\bthan\b|[>/]|[大多]于|较|为著", re.IGNORECASE)
_AFTER_ITS_FINDING = re.compile(r"\b(?:in|on|at|of|within|over|along|involving)\b|bilaterally", re.IGNORECASE)
# "Left and right effusions", and "effusions, left greater than right", have parts that name no finding.
_SIDE_ALONE = re.compile(
    r"(?:[\W侧叶]|[左右]|left|right|rt|lt|sided?|the|on|greater|larger|worse|more|than|small|large|trace|moderate)*+",
    re.IGNORECASE,
)


class Part(NamedTuple):
    statement: int  # its place in the sentence
    text: str
    side: int  # 0 where none is named


def parts(sentence: Sequence[Statement]) -> Iterator[Part]:
    """The items of each statement. One that names no side has that of the item before it."""
    carried = 0
    for place, statement in enumerate(sentence):
        items = _items(statement.text)
        # "Effusion and atelectasis on the left" says it of both; "cardiomegaly and left effusion" does not.
        first = next((item for item in items if item[1]), None)
        if first and _AFTER_ITS_FINDING.search(first[0]):
            carried = first[1]
        # "... concerning for pneumonia" goes on about the same place, and so do several clauses in Chinese.
        elif statement.text.isascii() and statement.stance is not Stance.DOUBTED:
            carried = 0
        for text, side in items:
            yield Part(place, text, carried := side or carried)


def _items(text: str) -> list[tuple[str, int]]:
    items, waiting = list[tuple[str, int]](), 0
    for item in _JOINT.split(text):
        side, words = waiting, list(_SIDE.finditer(item))
        # In "right effusion shifting the heart to the left", the second side is not the finding's.
        for word in words if _COMPARED.search(item) else words[:1]:
            side |= _CODES[str(word.lastgroup)]
        if side and _SIDE_ALONE.fullmatch(item):
            waiting = side
        else:
            items.append((item, side))
            waiting = 0
    if waiting:
        last, side = items.pop() if items else ("", 0)
        items.append((last, side | waiting))
    return items
