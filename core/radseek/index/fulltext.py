"""The full-text index: each distinct report's terms, and for each term the reports that do not deny it.

It is not FTS5, which knows neither stance nor side, and keeps the words of what is deleted.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np

from radseek.index import arrays
from radseek.index.arrays import Rows
from radseek.index.selection import Selection
from radseek.reports import Stance
from radseek.reports.sides import LEFT, RIGHT
from radseek.reports.terms import STANCES, TERM, Terms, on_side

_MAX_TOGETHER = 2**13


@dataclass(frozen=True)
class FullText:
    terms: Terms  # those of row r are terms[term_starts[r] : term_starts[r + 1]]
    term_starts: Rows
    vocabulary: Rows  # ascending
    postings: Rows  # the rows that have vocabulary[v] are postings[posting_starts[v] : posting_starts[v + 1]]
    posting_starts: Rows

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls(*(arrays.load(folder / f"{field.name}.npy") for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.term_starts) - 1

    def of(self, rows: Rows) -> tuple[Terms, Rows]:
        """These rows' terms, and for each the place of its row in `rows`."""
        return _of(self.terms, self.term_starts, rows)

    def having(self, term: int) -> Rows:
        place = int(self.vocabulary.searchsorted(np.uint32(term)))
        if place == len(self.vocabulary) or self.vocabulary[place] != term:
            return self.postings[:0]
        return self.postings[self.posting_starts[place] : self.posting_starts[place + 1]]

    def having_all(self, terms: Sequence[int], allowed: Selection | None, size: int) -> Iterator[Rows]:
        """In growing pieces, from the last row back, so that a common word costs only what is taken."""
        rarest, *others = sorted(map(self.having, terms), key=len)
        end = len(rarest)
        while end > 0:
            rows, end, size = rarest[max(0, end - size) : end], end - size, min(4 * size, _MAX_TOGETHER)
            for other in others:
                rows = rows[arrays.is_in(rows, other)]
            yield (rows[allowed.has(rows)] if allowed else rows)[::-1]


def write_full_text(folder: Path, batches: Iterable[tuple[Terms, Rows]]) -> None:
    """A batch has the terms of some rows, and how many each has. Memory holds one batch, and the vocabulary."""
    counts: list[Rows] = [np.zeros(1, np.int64)]
    with arrays.appending(folder / "terms.npy", TERM) as append:
        for terms, lengths in batches:
            append(terms)
            counts.append(lengths)
    arrays.save(folder / "term_starts.npy", starts := np.concatenate(counts).cumsum())

    def uses() -> Iterator[tuple[Rows, Rows, Rows]]:
        """Terms, how many rows have each, and those rows."""
        for rows in arrays.pieces(np.arange(len(starts) - 1)):
            terms, owners = _of(arrays.load(folder / "terms.npy"), starts, rows)
            stated = terms["stance"] < STANCES[Stance.DENIED]
            names, sides, rows = terms["term"][stated].astype(np.int64), terms["side"][stated], rows[owners[stated]]
            sided = ((on_side(names, side) << 31 | rows)[sides & side > 0] for side in (LEFT, RIGHT))
            pairs = arrays.distinct(np.concatenate([names << 31 | rows, *sided]))
            firsts = np.flatnonzero(np.diff(pairs >> 31, prepend=-1))
            yield pairs[firsts] >> 31, np.diff(firsts, append=len(pairs)), pairs & (2**31 - 1)

    vocabulary, totals = np.zeros(0, np.int64), np.zeros(0, np.int64)
    for some, lengths, _ in uses():
        vocabulary, places = np.unique(np.concatenate([vocabulary, some]), return_inverse=True)
        totals = np.bincount(places, np.concatenate([totals, lengths])).astype(np.int64)
    ends = np.concatenate([[0], totals.cumsum()])
    arrays.save(folder / "vocabulary.npy", vocabulary.astype(np.uint32))
    arrays.save(folder / "posting_starts.npy", ends)
    # Written out first: through a mapping, a full disk would be a crash and not an error.
    arrays.save(folder / "postings.npy", np.zeros(ends[-1], np.int32))
    for some, lengths, rows in uses() if ends[-1] else []:
        places = vocabulary.searchsorted(some)
        np.load(folder / "postings.npy", "r+")[arrays.spans(ends[places], lengths)[0]] = rows
        ends[places] += lengths


def _of(terms: Terms, starts: Rows, rows: Rows) -> tuple[Terms, Rows]:
    places, owners = arrays.spans(first := starts[rows], starts[rows + 1] - first)
    return terms.take(places), owners
