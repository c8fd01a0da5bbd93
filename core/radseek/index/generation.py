"""A generation: the studies that are served together, their two vector indexes, and their full text."""

import secrets
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel, Field

from radseek.corpus import Corpus
from radseek.digest import checksums, first_changed
from radseek.documents import read_document
from radseek.errors import DamagedError
from radseek.index.appearances import Appearances
from radseek.index.arrays import Mask, Rows, pieces
from radseek.index.columns import Columns
from radseek.index.fulltext import FullText, write_full_text
from radseek.index.nearest import Neighbours, Tuning, write_neighbours
from radseek.reports.terms import Terms
from radseek.vectors import Vectors

FORMAT = 1
_MANIFEST, _IMAGES, _REPORTS = "manifest.json", "images", "reports"
_CHECKSUMS = "SHA256SUMS"  # as sha256sum writes it


def new_name() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{secrets.token_hex(3)}"


def count(columns: Columns, rows: Mask | slice = slice(None)) -> dict[str, int]:
    return {
        "studies": len(columns.items[rows]),
        "images": int(columns.pictures[rows].sum()),
        "reports": int(np.count_nonzero(columns.reports[rows] >= 0)),
    }


class Manifest(BaseModel, frozen=True):
    format: int = FORMAT
    generation: str = Field(default_factory=new_name)
    created: datetime = Field(default_factory=lambda: datetime.now(UTC))
    job: str | None = None  # the service's, that built it
    model: str  # its fingerprint
    corpus: Corpus
    skipped: dict[str, int]
    unpaired: dict[str, int]
    # These are filled in as it is written.
    studies: int = 0
    images: int = 0
    reports: int = 0
    image_index: Tuning = Tuning()
    report_index: Tuning = Tuning()
    least_likeness: float | None = None  # of a query that is not flagged as unlike the archive


def read_manifest(folder: Path) -> Manifest:
    try:
        return read_document(folder / _MANIFEST, Manifest, FORMAT)
    except FileNotFoundError as error:
        raise _damaged(folder / _MANIFEST) from error


def _damaged(path: Path) -> DamagedError:
    return DamagedError(f"{path} is damaged or missing. Run radseek index again.")


@dataclass(frozen=True)
class Listing:
    """Which studies a generation has."""

    manifest: Manifest
    columns: Columns

    @classmethod
    def read(cls, folder: Path) -> Self:
        """It checks every file of the generation."""
        manifest, listed = read_manifest(folder), folder / _CHECKSUMS
        lines = listed.read_text("ascii", "replace").splitlines() if listed.exists() else []
        expected = {name: checksum for checksum, _, name in (line.partition("  ") for line in lines)}
        present = {file.name for file in folder.glob("[!.]*")} - {_CHECKSUMS}
        if name := first_changed(folder, {name: expected.get(name, "") for name in sorted({*present, *expected})}):
            raise _damaged(folder / name)
        return cls(manifest, Columns.read(folder))

    def holding(self, items: Iterable[int]) -> list[int]:
        """Those of the items that it has."""
        held: list[int] = self.columns.items[self.columns.rows_of(items)].tolist()
        return held


@dataclass(frozen=True)
class Contents:
    """What a generation is made of. The vectors and the terms come in batches, and are read once."""

    columns: Columns
    dimension: int
    images: Iterable[Vectors]
    reports: Iterable[Vectors]
    terms: Iterable[tuple[Terms, Rows]]
    appearances: Appearances
    tune: Callable[[Neighbours, Neighbours], tuple[Tuning, Tuning]]

    def write(self, folder: Path, manifest: Manifest) -> Listing:
        self.columns.write(folder)
        self.appearances.write(folder)
        write_full_text(folder, self.terms)
        sides = ((_IMAGES, self.images), (_REPORTS, self.reports))
        images, reports = self.tune(*(write_neighbours(folder / name, self.dimension, each) for name, each in sides))
        found = {"image_index": images, "report_index": reports, "least_likeness": self.appearances.least_likeness}
        manifest = manifest.model_copy(update=found | count(self.columns))
        (folder / _MANIFEST).write_text(manifest.model_dump_json(indent=2), encoding="utf-8")
        lines = (f"{checksum}  {name}\n" for name, checksum in checksums(folder).items())
        (folder / _CHECKSUMS).write_text("".join(lines), encoding="ascii")
        return Listing(manifest, self.columns)


@dataclass(frozen=True)
class Generation(Listing):
    images: Neighbours  # a row for each study that has images: the same as in the columns
    reports: Neighbours  # a row for each distinct text
    full_text: FullText  # likewise
    appearances: Appearances

    @classmethod
    def open(cls, folder: Path, *, gpu: bool) -> Self:
        manifest = (listing := Listing.read(folder)).manifest
        sides = ((_IMAGES, manifest.image_index), (_REPORTS, manifest.report_index))
        images, reports = (Neighbours.read(folder / name, tuning, gpu=gpu) for name, tuning in sides)
        return cls(manifest, listing.columns, images, reports, FullText.read(folder), Appearances.read(folder))

    def without(self, items: Iterable[int]) -> Contents:
        """It needs no model. The FAISS indexes are made anew, since a list's centre may be one study's vector."""
        rows = np.delete(np.arange(len(self.columns)), gone := self.columns.rows_of(items))
        reports, starts = self.columns.reports_of(rows), self.full_text.term_starts

        def as_before(*sides: Neighbours) -> tuple[Tuning, Tuning]:
            pairs = zip(sides, (self.images, self.reports), strict=True)
            images, reports = (old.tuning if old.tuning.kind == new.tuning.kind else new.tuning for new, old in pairs)
            return images, reports

        return Contents(
            self.columns.only(rows),
            self.images.vectors.shape[1],
            (self.images.vectors[some] for some in pieces(rows[rows < len(self.images)])),
            (self.reports.vectors[some] for some in pieces(reports)),
            (
                (self.full_text.of(some)[0], starts[some + 1] - starts[some])
                for some in pieces(reports.astype(np.int64))
            ),
            self.appearances.without(self.columns.items[gone]),
            as_before,
        )
