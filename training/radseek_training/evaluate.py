"""Measure a model's retrieval on one split of a corpus."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from radseek.corpus import Corpus, Skipped, Study, split_name
from radseek.errors import InputError
from radseek.model import Model
from radseek.progress import Observer, batched, track, unobserved
from radseek_training.metrics import Direction, measure
from radseek_training.pairs import encode_pairs
from radseek_training.splits import read_pairs


class TooFewPairsError(InputError):
    """A split has nothing to rank."""


class Evaluation(BaseModel, frozen=True):
    split: str
    studies: int
    image_to_text: Direction  # from a study's first image, among the distinct reports
    study_to_text: Direction  # from all its images
    text_to_image: Direction  # from its report, among the studies

    def __str__(self) -> str:
        lines = [f"{self.studies:,} studies of the {self.split} split; in percent, with chance in brackets."]
        lines.append(f"{'':13}{'pool':>8}" + "".join(f"{name:>15}" for name in ("R@1", "R@5", "R@10", "MRR")))
        for name, direction in self:
            if isinstance(direction, Direction):
                pairs = zip(vars(direction.model).values(), vars(direction.chance).values(), strict=True)
                cells = "".join(f"{f'{value} ({chance})':>15}" for value, chance in pairs)
                lines.append(f"{name.replace('_', ' ')}{direction.pool:>8,}{cells}")
        return "\n".join(lines)


def evaluate(corpus: Corpus, model: Model, split: str, skipped: Skipped, observer: Observer = unobserved) -> Evaluation:
    split = split_name(split)
    return evaluate_studies(read_pairs(corpus, [split], skipped), model, split, skipped, observer)


def evaluate_studies(
    studies: Sequence[Study], model: Model, split: str, skipped: Skipped, observer: Observer
) -> Evaluation:
    pairs = encode_pairs(studies, model.encode_pictures, model.side, skipped, f"Encoding {split} images", observer)
    if len(pairs) < 2:
        raise TooFewPairsError(
            f"The {split} split has {len(pairs)} studies with a readable image and a report, too few to rank. "
            "Name another with --split."
        )
    examples, numbers = pairs.distinct_reports()
    batches = batched(track(examples, len(examples), f"Encoding {split} reports", observer), 256)
    texts = np.concatenate([model.encode_reports(batch) for batch in batches])
    by_study = np.split(pairs.pictures, np.flatnonzero(np.diff(pairs.owners)) + 1)
    firsts, pooled = (np.stack([model.pool(each[:count]) for each in by_study]) for count in (1, None))
    distinct = np.arange(len(texts))
    return Evaluation(
        split=split,
        studies=len(pairs),
        image_to_text=measure(firsts, numbers, texts, distinct),
        study_to_text=measure(pooled, numbers, texts, distinct),
        text_to_image=measure(texts[numbers], numbers, pooled, numbers),
    )
