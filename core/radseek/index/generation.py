"""A generation: the list of items that are served together, and their two vector indexes."""

import secrets
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from radseek.corpus import Corpus
from radseek.digest import checksums, first_changed
from radseek.documents import read_document
from radseek.errors import DamagedError
from radseek.index.nearest import Neighbours
from radseek.index.store import StudyRecord

FORMAT = 1
Items = NDArray[np.int64]
Mask = NDArray[np.bool_]
_MANIFEST, _IMAGES, _REPORTS, _LISTS = _FILES = ("manifest.json", "images.faiss", "reports.faiss", "items.npz")
_CHECKSUMS = "SHA256SUMS"  # as sha256sum writes it


def new_name() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{secrets.token_hex(3)}"


def count(records: Collection[StudyRecord]) -> dict[str, int]:
    return {
        "studies": len(records),
        "images": sum(len(record.pictures) for record in records),
        "reports": sum(record.report is not None for record in records),
    }


class Manifest(BaseModel, frozen=True):
    format: int = FORMAT
    generation: str = Field(default_factory=new_name)
    created: datetime = Field(default_factory=lambda: datetime.now(UTC))
    job: str | None = None  # the service's, that built it
    model: str  # its fingerprint
    corpus: Corpus
    studies: int
    images: int
    reports: int
    skipped: dict[str, int]
    unpaired: dict[str, int]

    def less(self, records: Collection[StudyRecord]) -> Self:
        return self.model_copy(update={name: getattr(self, name) - gone for name, gone in count(records).items()})


def read_manifest(folder: Path) -> Manifest:
    try:
        return read_document(folder / _MANIFEST, Manifest, FORMAT)
    except FileNotFoundError as error:
        raise _damaged(folder / _MANIFEST) from error


def _damaged(path: Path) -> DamagedError:
    return DamagedError(f"{path} is damaged or missing. Run radseek index again.")


@dataclass(frozen=True)
class Listing:
    """Which studies a generation has, and in which rows."""

    manifest: Manifest
    items: Items  # every study, ascending
    image_items: Items  # of each row of the image index
    report_items: Items  # the studies of row r are report_items[report_starts[r] : report_starts[r + 1]]
    report_starts: Items

    @classmethod
    def read(cls, folder: Path) -> Self:
        """It checks every file of the generation."""
        manifest, listed = read_manifest(folder), folder / _CHECKSUMS
        lines = listed.read_text("ascii", "replace").splitlines() if listed.exists() else []
        expected = {name: checksum for checksum, _, name in (line.partition("  ") for line in lines)}
        if name := first_changed(folder, {name: expected.get(name, "") for name in _FILES}):
            raise _damaged(folder / name)
        with np.load(folder / _LISTS) as lists:
            return cls(manifest, **lists)

    def __contains__(self, item: int) -> bool:
        place = np.searchsorted(self.items, item)
        return bool(place < len(self.items) and self.items[place] == item)

    def studies_with_report(self, row: int) -> Items:
        return self.report_items[self.report_starts[row] : self.report_starts[row + 1]]

    def rows_without(self, items: Collection[int]) -> tuple[Mask, Mask]:
        """The rows of the image index and of the report index that stand for any other study."""
        return ~np.isin(self.image_items, list(items)), self._others_with_each_report(items) > 0

    def without(self, records: dict[int, StudyRecord]) -> Self:
        gone, counts = list(records), self._others_with_each_report(records)
        lists = (self.items, self.image_items, self.report_items)
        items, images, reports = (each[~np.isin(each, gone)] for each in lists)
        return type(self)(
            self.manifest.less(records.values()).model_copy(update={"generation": new_name()}),
            items,
            images,
            reports,
            np.concatenate([[0], counts[counts > 0].cumsum()]),
        )

    def _others_with_each_report(self, items: Collection[int]) -> Items:
        before = np.concatenate([[0], (~np.isin(self.report_items, list(items))).cumsum()])
        return np.diff(before[self.report_starts])


@dataclass(frozen=True)
class Generation:
    listing: Listing
    images: Neighbours  # a row for each study that has images
    reports: Neighbours  # a row for each distinct text

    @classmethod
    def read(cls, folder: Path, *, gpu: bool) -> Self:
        return cls(Listing.read(folder), *(Neighbours.read(folder / name, gpu=gpu) for name in (_IMAGES, _REPORTS)))

    @property
    def manifest(self) -> Manifest:
        return self.listing.manifest

    def write(self, folder: Path) -> None:
        self.images.write(folder / _IMAGES)
        self.reports.write(folder / _REPORTS)
        np.savez(folder / _LISTS, **{name: each for name, each in vars(self.listing).items() if name != "manifest"})
        (folder / _MANIFEST).write_text(self.manifest.model_dump_json(indent=2), encoding="utf-8")
        lines = (f"{checksum}  {name}\n" for name, checksum in checksums(folder).items())
        (folder / _CHECKSUMS).write_text("".join(lines), encoding="ascii")

    def without(self, records: dict[int, StudyRecord]) -> Self:
        """A generation of another name. It needs no model."""
        images, reports = self.listing.rows_without(records)
        listing = self.listing.without(records)
        return replace(self, listing=listing, images=self.images.only(images), reports=self.reports.only(reports))
