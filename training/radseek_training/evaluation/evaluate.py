"""Measure a model on one split of a corpus."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import batched

import numpy as np

from radseek.corpus import Corpus, Skipped, Study, split_name
from radseek.errors import InputError
from radseek.images.picture import Pixels
from radseek.model import Model
from radseek.progress import Observer, track, unobserved
from radseek.reports import is_abnormal
from radseek.vectors import Vectors
from radseek_training.evaluation.labels import label_precision
from radseek_training.evaluation.pool import Pool, PoolRanks, pool_pictures
from radseek_training.evaluation.results import Evaluation, Retrieval
from radseek_training.pairs import Pairs, encode_pairs
from radseek_training.patients import check_unseen
from radseek_training.splits import read_pairs

_MARGIN = 1 / 8
_MIN_GROUP = 10


class TooFewPairsError(InputError):
    """A split has nothing to rank."""


@dataclass(frozen=True)
class Outcome:
    """The figures, and what they were computed from."""

    figures: Evaluation
    pairs: Pairs
    pool: Pool
    ranks: PoolRanks


def evaluate(
    corpus: Corpus,
    model: Model,
    split: str,
    skipped: Skipped,
    observer: Observer = unobserved,
    *,
    allow_overlap: bool = False,
) -> Outcome:
    def plain_and_masked(squares: Sequence[Pixels]) -> Vectors:
        return np.stack([model.encode_pictures(squares), model.encode_pictures(list(map(mask_margins, squares)))], 1)

    split = split_name(split)
    studies = read_pairs(corpus, [split], skipped)
    if not allow_overlap:
        check_unseen(studies, model.folder, split)
    pairs = encode_pairs(studies, plain_and_masked, model.framing, skipped, f"Encoding {split} images", observer)
    _check_enough(pairs, split)
    plain, painted = pairs.pictures.swapaxes(0, 1)
    pool = _pool(replace(pairs, pictures=plain), model, split, observer)
    # The paint moves every picture the same way, which says nothing about shortcuts.
    first_masked, masked = pool_pictures(model, painted - painted.mean(0) + plain.mean(0), pairs.owners)
    ranks, abnormal = pool.ranks(), np.array([is_abnormal(report) for report in pairs.reports])
    reads_history = bool((pool.queries * pool.texts).sum(1).min() < 0.99)
    figures = Evaluation(
        **vars(ranks.summary()),
        split=split,
        normal=ranks.summary(~abnormal) if not abnormal.all() else None,
        abnormal=ranks.summary(abnormal) if abnormal.any() else None,
        within=_within_kinds(pairs.studies, pool),
        margins_masked=replace(pool, first_images=first_masked, images=masked).ranks().summary(),
        without_history=replace(pool, queries=pool.texts).ranks().summary() if reads_history else None,
        labels=label_precision([study.labels for study in pairs.studies], pool.images, model),
    )
    return Outcome(figures, pairs, pool, ranks)


def validate(studies: Sequence[Study], model: Model, skipped: Skipped, observer: Observer) -> Retrieval:
    """The main figures alone, which read no label."""
    pairs = encode_pairs(studies, model.encode_pictures, model.framing, skipped, "Encoding val images", observer)
    _check_enough(pairs, "val")
    return _pool(pairs, model, "val", observer).ranks().summary()


def mask_margins(square: Pixels) -> Pixels:
    """The border, where scanners burn in their marks, painted over with the pixels just inside it.

    A black frame would be strange to any model, and would cost an honest one recall too.
    """
    margin = max(1, round(len(square) * _MARGIN))
    return np.pad(square[margin:-margin, margin:-margin], [(margin, margin), (margin, margin), (0, 0)], "edge")


def _check_enough(pairs: Pairs, split: str) -> None:
    if len(pairs) < 2:
        raise TooFewPairsError(
            f"The {split} split has {len(pairs)} studies with a readable image and a report, too few to rank. "
            "Name another with --split."
        )


def _pool(pairs: Pairs, model: Model, split: str, observer: Observer) -> Pool:
    examples, reports = pairs.distinct_reports()
    batches = batched(track(examples, len(examples), f"Encoding {split} reports", observer), 256)
    texts = np.concatenate([model.encode_reports(batch) for batch in batches])[reports]
    queries = texts.copy()
    if model.config.frozen_tower:
        for rows in batched((row for row, report in enumerate(pairs.reports) if report.history), 256):
            queries[list(rows)] = model.encode_reports([pairs.reports[row] for row in rows], with_history=True)
    patients = np.unique(pairs.patients, return_inverse=True)[1]
    return Pool(*pool_pictures(model, pairs.pictures, pairs.owners), texts, queries, reports, patients)


def _within_kinds(studies: Sequence[Study], pool: Pool) -> dict[str, Retrieval]:
    kinds = [" ".join(study.facts.modalities + study.facts.body_parts) or "unknown" for study in studies]
    counts = Counter(kinds)
    large = [kind for kind, count in counts.most_common() if _MIN_GROUP <= count < len(studies)]
    return {kind: pool.of(np.array(kinds) == kind).ranks().summary() for kind in large}
