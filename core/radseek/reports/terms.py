"""A report's body as hashed terms, each with the statement, the stance and the side that it has there."""

import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from radseek.reports.report import Report
from radseek.reports.sides import Part, parts
from radseek.reports.statements import Stance
from radseek.reports.words import units

# Indexes hold these. A change to them, or to how words become terms, needs a new format of index.
TERM = np.dtype([("term", "<u4"), ("statement", "<u2"), ("stance", "u1"), ("side", "u1")])
STANCES = {Stance.AFFIRMED: 0, Stance.DOUBTED: 1, Stance.NORMAL: 2, Stance.DENIED: 3, Stance.CONTEXT: 4}
Terms = NDArray[Any]


def hashed(term: str) -> int:
    return zlib.crc32(term.encode())


def on_side(terms: Any, side: int) -> Any:
    """The term under which postings list a term's uses on the left, or on the right."""
    return terms ^ (0x3C6EF372 * side)


def body_parts(report: Report) -> Iterator[Part]:
    """Their statements are counted through the whole body."""
    before = 0
    for sentence in report.body_sentences:
        yield from (part._replace(statement=before + part.statement) for part in parts(sentence.statements))
        before += len(sentence.statements)


def terms_of(report: Report) -> Terms:
    found = (
        (hashed(term), part.statement, STANCES[report.statements[part.statement].stance], part.side)
        for part in body_parts(report)
        for name, signs in units(part.text)
        for term in (name, *signs)
    )
    return np.array(list(dict.fromkeys(found)), TERM)
