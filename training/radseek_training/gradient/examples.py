"""The studies of a training run. Their pictures are decoded once, and stay on disk."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from radseek.digest import digest
from radseek.durable import staging
from radseek.images.picture import Pixels
from radseek.progress import Observer, track, unobserved
from radseek.reports import Report, is_abnormal
from radseek_training.evaluation.metrics import Numbers


def cache_pictures(squares: Iterable[tuple[int, Pixels]], folder: Path) -> None:
    """Unless an earlier run did. Each square comes with the place of its study."""
    if folder.exists():
        return
    with staging(folder) as draft, (draft / "pixels").open("wb") as file:
        studies, offsets = [], [0]
        for place, group in groupby(squares, lambda each: each[0]):
            # A grey picture takes one channel.
            pictures = [(each[..., :1] if (each == each[..., :1]).all() else each).tobytes() for _, each in group]
            studies.append((place, len(pictures), int(digest(*pictures)[:15], 16)))
            offsets += [*(offsets[-1] + np.cumsum([file.write(each) for each in pictures])).tolist()]
        np.savez(draft / "index", studies=np.array(studies, np.int64).reshape(-1, 3), offsets=offsets)


@dataclass(frozen=True)
class Examples:
    """Every array has a row for each study with a readable image. Equal numbers mean the same thing."""

    places: Numbers  # among the studies that were offered
    texts: list[str]
    patients: Numbers
    reports: Numbers
    images: Numbers  # one image may be listed in several studies, each with another text
    abnormal: NDArray[np.bool_]
    counts: Numbers  # of pictures
    _first: Numbers
    _offsets: Numbers
    _pixels: Path
    _side: int

    @classmethod
    def read(
        cls, folder: Path, side: int, texts: Sequence[str], patients: Sequence[str], observer: Observer = unobserved
    ) -> Examples:
        with np.load(folder / "index.npz") as index:
            (places, counts, images), offsets = index["studies"].T, index["offsets"]
        kept = [texts[place] for place in places]
        reports = track(map(Report, kept), len(kept), f"Reading {folder.name} reports", observer)
        parsed = [(digest(report.body), is_abnormal(report)) for report in reports]
        return cls(
            places,
            kept,
            _numbered(patients[place] for place in places),
            _numbered(body for body, _ in parsed),
            images,
            np.array([abnormal for _, abnormal in parsed], np.bool_),
            counts,
            np.cumsum(counts) - counts,
            offsets,
            folder / "pixels",
            side,
        )

    def __len__(self) -> int:
        return len(self.texts)

    def pictures(self, study: int, which: Iterable[int] | None = None) -> Tensor:
        """Pictures x side x side x RGB."""
        squares = []
        for picture in range(self.counts[study]) if which is None else which:
            start, end = self._offsets[self._first[study] + picture :][:2]
            pixels = np.fromfile(self._pixels, np.uint8, end - start, offset=start)
            squares.append(torch.from_numpy(pixels).view(self._side, self._side, -1).expand(-1, -1, 3))
        return torch.stack(squares)


def _numbered(values: Iterable[Hashable]) -> Numbers:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], np.int64)
