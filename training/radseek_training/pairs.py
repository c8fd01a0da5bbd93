"""Decode studies, and pass their pictures through a function in batches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import batched

import numpy as np
from numpy.typing import NDArray

from radseek.corpus import Skipped, Study
from radseek.errors import InputError
from radseek.images.decoders import Decoders
from radseek.images.framing import Framing
from radseek.images.picture import Pixels
from radseek.images.render import render_squares
from radseek.images.series import key_files
from radseek.progress import Observer, track, unobserved
from radseek.reports import Report
from radseek.vectors import Vectors

FOLDS = 5
MIN_PAIRS = 20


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


@dataclass(frozen=True)
class TrainingSet:
    """Studies in random order, so that any beginning of them is a fair sample."""

    studies: Sequence[Study]
    skipped: Skipped
    seed: int
    observer: Observer

    @property
    def texts(self) -> list[str]:
        return [study.text or "" for study in self.studies]

    def first(self, count: int | None) -> TrainingSet:
        return replace(self, studies=self.studies[:count])

    def preview(self, framing: Framing) -> Iterator[tuple[int, Pixels]]:
        """For a look at the first pictures, with nothing counted."""
        return squares(self.studies[:1000], framing, Skipped(), "", unobserved)

    def encode(self, encode: Callable[[Sequence[Pixels]], Vectors], framing: Framing, max_pictures: int) -> Pairs:
        pairs = encode_pairs(
            self.studies, encode, framing, self.skipped, "Encoding images", self.observer, max_pictures
        )
        check_enough(pairs.studies, "a readable image")
        return pairs


def check_enough(studies: Sequence[Study], having: str) -> None:
    if len(studies) < MIN_PAIRS:
        raise InputError(
            f"The corpus is too small to learn from: {len(studies)} training studies have both {having} and a "
            f"report. The least is {MIN_PAIRS}, and useful rankings take a thousand or more."
        )
    if (patients := len({study.patient_id for study in studies})) < FOLDS:
        raise InputError(
            f"The corpus is too small to learn from: its training studies are of {patients} patients, "
            f"and the least is {FOLDS}. If anonymising gave them all one id, add a patient_id column."
        )
    first = Report(studies[0].text or "").body
    if all(Report(study.text or "").body == first for study in studies):
        raise InputError("The corpus is too uniform to learn from: every training report says the same.")


def encode_pairs(
    studies: Sequence[Study],
    encode: Callable[[Sequence[Pixels]], Vectors],
    framing: Framing,
    skipped: Skipped,
    stage: str,
    observer: Observer,
    max_pictures: int | None = None,
) -> Pairs:
    owners: list[int] = []
    rows = []
    for batch in batched(squares(studies, framing, skipped, stage, observer), 64):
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


def squares(
    studies: Sequence[Study], framing: Framing, skipped: Skipped, stage: str, observer: Observer
) -> Iterator[tuple[int, Pixels]]:
    """Each picture, with the place of its study."""
    files = [(owner, file) for owner, study in enumerate(studies) for file in key_files(study.images, framing.frames)]
    study, seen = -1, set[bytes]()
    with Decoders.for_files(len(files)) as decoders:
        outcomes = track(
            decoders.map(render_squares, (file for _, file in files), framing), len(files), stage, observer
        )
        for outcome, (owner, file) in zip(outcomes, files, strict=True):
            if isinstance(outcome, InputError):
                skipped.add(file.locator, str(outcome))
                continue
            study, seen = owner, seen if owner == study else set[bytes]()
            for square in outcome:
                if (pixels := square.tobytes()) not in seen:  # a picture that a study has twice counts once
                    seen.add(pixels)
                    yield owner, square
