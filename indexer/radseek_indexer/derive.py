"""From the studies in the store to what a generation is made of."""

from collections.abc import Iterator
from functools import partial
from itertools import batched

import numpy as np

from radseek.index.appearances import SAMPLE, Appearances
from radseek.index.arrays import Rows, some_rows
from radseek.index.columns import Columns
from radseek.index.generation import Contents
from radseek.index.nearest import Neighbours, Tuning
from radseek.index.store import Store, StudyRecord
from radseek.index.tuning import tune
from radseek.model import Model
from radseek.model.model import APPEARANCE
from radseek.progress import Observer, track
from radseek.reports.terms import TERM, Terms
from radseek.vectors import Vectors

_READ_TOGETHER = 2048
_QUERIES = 256  # of each kind


def derive(columns: Columns, model: Model, store: Store, observer: Observer) -> Contents:
    with_images = np.arange(np.count_nonzero(columns.pictures))
    by_report, starts = columns.by_report
    of_each_report = by_report[starts[:-1]]

    def records(rows: Rows, stage: str) -> Iterator[list[StudyRecord]]:
        for items in batched(track(map(int, columns.items[rows]), len(rows), stage, observer), _READ_TOGETHER):
            yield store.studies(items)

    def images(batch: list[StudyRecord]) -> Vectors:
        found = store.vectors(model.fingerprint, (key for record in batch for key in record.pictures))
        return model.pool_each([[found[key][: model.dimension] for key in record.pictures] for record in batch])

    def reports(batch: list[StudyRecord]) -> Vectors:
        found = store.vectors(model.fingerprint, keys := [str(record.body) for record in batch])
        return np.stack([found[key] for key in keys])

    def terms(batch: list[StudyRecord]) -> tuple[Terms, Rows]:
        found = store.terms(model.fingerprint, keys := [str(record.report) for record in batch])
        lengths = np.array([len(found[key]) for key in keys]) // TERM.itemsize
        return np.frombuffer(b"".join(found[key] for key in keys), TERM), lengths

    return Contents(
        columns,
        model.dimension,
        map(images, records(with_images, "Writing the image index")),
        map(reports, records(of_each_report, "Writing the report index")),
        map(terms, records(of_each_report, "Writing the full text")),
        _appearances(columns, some_rows(len(with_images), SAMPLE), model, store),
        partial(tune_both, model, store=store, columns=columns),
    )


def tune_both(
    model: Model, images: Neighbours, reports: Neighbours, *, store: Store, columns: Columns
) -> tuple[Tuning, Tuning]:
    """On every kind of query that each will meet: images, reports, and single findings."""
    if not images.tuning.probes and not reports.tuning.probes:
        return images.tuning, reports.tuning
    studies, texts = (each.vectors[some_rows(len(each), _QUERIES)] for each in (images, reports))
    abnormal = columns.items[columns.abnormal > 0]
    sample = store.studies(abnormal[some_rows(len(abnormal), _QUERIES)].tolist())
    readings = store.readings(model.fingerprint, (str(record.report) for record in sample)).values()
    findings = np.array([reading.vectors[-1] for reading in readings if len(reading.vectors)])
    alike = model.like_study(studies).vector
    return tune(images, [texts, findings, alike]), tune(reports, [studies, findings, texts])


def _appearances(columns: Columns, rows: Rows, model: Model, store: Store) -> Appearances:
    """One picture of each study, and not always its first."""
    records = store.studies(columns.items[rows].tolist())
    keys = [record.pictures[turn % len(record.pictures)] for turn, record in enumerate(records)]
    found = store.vectors(model.fingerprint, keys)
    vectors = np.array([found[key][model.dimension :] for key in keys], np.float32).reshape(-1, APPEARANCE)
    return Appearances(vectors, columns.items[rows], columns.patients[rows])
