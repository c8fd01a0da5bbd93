"""Precision by a corpus's own labels, which serve evaluation alone."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from radseek.model import Model
from radseek.reports import Report
from radseek.vectors import Vectors
from radseek_training.evaluation.metrics import best, chunks, percent
from radseek_training.evaluation.results import Labelled, Precision

_MIN_STUDIES = 5
_NO_FINDING = {"normal", "no finding", "正常"}


def label_precision(labels: Sequence[frozenset[str]], images: Vectors, model: Model) -> Labelled | None:
    """For the labels that enough studies have. `labels` and `images` have a row for each study."""
    counts = Counter(label for each in labels for label in each if any(map(str.isalnum, label)))
    names = sorted(name for name, count in counts.items() if count >= _MIN_STUDIES and name.lower() not in _NO_FINDING)
    if not names:
        return None
    has = np.array([[name in each for name in names] for each in labels])
    shown, relevant = min(10, len(labels)), has.sum(0)

    # A label as the query: the share of the top 10 that has it, of those that could.
    top = best(model.encode_reports([Report(name) for name in names]) @ images.T, 10)
    found = np.take_along_axis(has.T, top, 1).sum(1) / np.minimum(10, relevant)
    by_chance = shown * relevant / len(labels) / np.minimum(10, relevant)

    # A labelled study as the query: the share of the 10 nearest others that has a label in common.
    asking, similar, usual = np.flatnonzero(has.any(1)), [], []
    for rows in chunks(len(asking), len(images)):
        scores = model.like_study(images[asking[rows]]).scores(images)
        scores[np.arange(len(scores)), asking[rows]] = -np.inf
        shared = has[asking[rows]].astype(np.float32) @ has.T.astype(np.float32) > 0
        similar.append(np.take_along_axis(shared, best(scores, min(10, len(labels) - 1)), 1).mean(1))
        usual.append((shared.sum(1) - 1) / (len(labels) - 1))

    return Labelled(
        finding=_precision(found.mean(), by_chance.mean()),
        similar_case=_precision(np.concatenate(similar).mean(), np.concatenate(usual).mean()),
        by_label=dict(zip(names, map(_precision, found, by_chance, strict=True), strict=True)),
    )


def _precision(share: float, chance: float) -> Precision:
    return Precision(at_10=percent(share), chance=percent(chance))
