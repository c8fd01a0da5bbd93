"""Decode studies, and pass their pictures through a function in batches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from radseek.corpus import Skipped, Study
from radseek.errors import InputError
from radseek.images.decoders import Decoders
from radseek.images.picture import Pixels
from radseek.images.render import render_squares
from radseek.images.series import key_files
from radseek.progress import Observer, batched, track
from radseek.reports import Report
from radseek.vectors import Vectors


@dataclass(frozen=True)
class Pairs:
    """The studies that have a readable image."""

    studies: list[Study]
    pictures: Vectors  # a row for each picture, study by study
    owners: NDArray[np.int64]  # each picture's study

    def __len__(self) -> int:
        return len(self.studies)

    @cached_property
    def reports(self) -> list[Report]:
        return [Report(study.text or "") for study in self.studies]

    @property
    def patients(self) -> list[str]:
        return [study.patient_id for study in self.studies]

    def distinct_reports(self) -> tuple[list[Report], NDArray[np.int64]]:
        """One report for each body, and each study's place in that list."""
        examples = {report.body: report for report in self.reports}
        places = {body: place for place, body in enumerate(examples)}
        return list(examples.values()), np.array([places[report.body] for report in self.reports], np.int64)


def encode_pairs(
    studies: Sequence[Study],
    encode: Callable[[Sequence[Pixels]], Vectors],
    side: int,
    skipped: Skipped,
    stage: str,
    observer: Observer,
    max_pictures: int | None = None,
) -> Pairs:
    owners: list[int] = []
    rows = []
    for batch in batched(_squares(studies, side, skipped, stage, observer), 64):
        owners += [owner for owner, _ in batch]
        rows.append(encode([square for _, square in batch]))
        if max_pictures and len(owners) >= max_pictures:
            break
    kept, places = np.unique(np.array(owners, np.int64), return_inverse=True)
    return Pairs(
        studies=[studies[index] for index in kept],
        pictures=np.concatenate(rows) if rows else np.empty((0, 0), np.float32),
        owners=places,
    )


def _squares(
    studies: Sequence[Study], side: int, skipped: Skipped, stage: str, observer: Observer
) -> Iterator[tuple[int, Pixels]]:
    files = [(owner, file) for owner, study in enumerate(studies) for file in key_files(study.images)]
    with Decoders.for_files(len(files)) as decoders:
        outcomes = track(decoders.map(render_squares, (file for _, file in files), side), len(files), stage, observer)
        for outcome, (owner, file) in zip(outcomes, files, strict=True):
            if isinstance(outcome, InputError):
                skipped.add(file.locator, str(outcome))
            else:
                yield from ((owner, square) for square in outcome)
