"""Refuse a build that would lose much of the index, as when a share is unmounted or a table half written."""

from collections.abc import Callable

import numpy as np

from radseek.corpus import Skipped
from radseek.errors import InputError
from radseek.index.arrays import Rows, pieces
from radseek.index.columns import Columns
from radseek.index.store import Store, StudyRecord
from radseek.marks import identity


def check_loss(old: Rows, new: Columns, store: Store, skipped: Skipped) -> None:
    """`old` is without the deleted studies. One that goes on under another id is no loss."""
    earlier = _records(old[~np.isin(old, new.items)], store)
    records = _records(new.items[~np.isin(new.items, old)], store) if earlier else []
    sides: list[tuple[str, Rows, Callable[[StudyRecord], object]]] = [
        ("", new.items, lambda record: True),
        ("the images of ", new.items[new.pictures > 0], lambda record: record.pictures),
        ("the reports of ", new.items[new.reports >= 0], lambda record: record.report),
    ]
    for what, items, has in sides if earlier else []:
        present = {name for record in records if has(record) for name in _names(record)}
        gone = [present.isdisjoint(_names(record)) for record in earlier if has(record)]
        lost, had = sum(gone), len(gone) + int(np.isin(items, old).sum())
        if lost > max(1, had / 10, min(had / 3, 100)):
            raise InputError(
                f"The index would lose {what}{lost:,} of {had:,} studies (skipped: {reasons(skipped)}), so it stays "
                "as it is. Check that the archive is mounted and the table whole. If the loss is meant, pass "
                '--allow-loss, or send {"allow_loss": true} to the rebuild route.'
            )


def reasons(skipped: Skipped) -> str:
    return "; ".join(f"{count:,} x {reason}" for reason, count in skipped.counts.most_common(5)) or "nothing"


def _records(items: Rows, store: Store) -> list[StudyRecord]:
    return [record for some in pieces(items) for record in store.studies(some.tolist())]


def _names(record: StudyRecord) -> tuple[str, ...]:
    return record.study_id, *map(identity, record.marks)
