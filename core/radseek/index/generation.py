"""A generation: the list of items that are served together, and their two vector indexes."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from radseek.corpus import Corpus
from radseek.digest import checksums, first_changed
from radseek.documents import read_document
from radseek.errors import RadseekError
from radseek.index.nearest import Neighbours

FORMAT = 1
Items = NDArray[np.int64]


class Manifest(BaseModel, frozen=True):
    format: int = FORMAT
    generation: str
    created: datetime
    model: str  # its fingerprint
    corpus: Corpus
    studies: int
    images: int
    reports: int
    skipped: dict[str, int]
    unpaired: dict[str, int]
    checksums: dict[str, str] = {}


def read_manifest(folder: Path) -> Manifest:
    return read_document(folder / "manifest.json", Manifest, FORMAT)


@dataclass(frozen=True)
class Generation:
    manifest: Manifest
    items: Items  # every study, ascending
    images: Neighbours  # a row for each study that has images
    image_items: Items
    reports: Neighbours  # a row for each distinct text
    report_items: Items  # the studies of row r are report_items[report_starts[r] : report_starts[r + 1]]
    report_starts: Items

    @classmethod
    def read(cls, folder: Path, *, gpu: bool) -> Self:
        manifest = read_manifest(folder)
        if name := first_changed(folder, manifest.checksums):
            raise RadseekError(f"{folder / name} is damaged or missing. Run radseek index again.")
        images, reports = (Neighbours.read(folder / name, gpu=gpu) for name in ("images.faiss", "reports.faiss"))
        with np.load(folder / "items.npz") as lists:
            return cls(manifest, images=images, reports=reports, **lists)

    def write(self, folder: Path) -> None:
        self.images.write(folder / "images.faiss")
        self.reports.write(folder / "reports.faiss")
        np.savez(
            folder / "items.npz",
            items=self.items,
            image_items=self.image_items,
            report_items=self.report_items,
            report_starts=self.report_starts,
        )
        manifest = self.manifest.model_copy(update={"checksums": checksums(folder)})
        (folder / "manifest.json").write_text(manifest.model_dump_json(indent=2), encoding="utf-8")

    def __contains__(self, item: int) -> bool:
        place = np.searchsorted(self.items, item)
        return bool(place < len(self.items) and self.items[place] == item)

    def studies_with_report(self, row: int) -> Items:
        return self.report_items[self.report_starts[row] : self.report_starts[row + 1]]
