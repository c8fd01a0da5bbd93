"""Refuse a build that would lose much of the index, as when a share is unmounted or a table half written."""

from collections.abc import Sequence

import numpy as np

from radseek.corpus import Skipped
from radseek.deletions import Deletions
from radseek.errors import InputError
from radseek.index.generation import Listing
from radseek.index.store import Store, StudyRecord
from radseek.progress import batched


def check_loss(
    old: Listing, new: Listing, records: Sequence[StudyRecord], store: Store, deletions: Deletions, skipped: Skipped
) -> None:
    """Deleted studies are no loss, nor is a study that goes on under another id."""
    deleted = store.deleted(deletions)
    present = {name for record in records for name in (record.study_id, *record.marks)}
    changed = batched(np.setdiff1d(old.items, np.union1d(new.items, np.array(deleted, np.int64))).tolist(), 2048)
    gone = sum(present.isdisjoint((r.study_id, *r.marks)) for batch in changed for r in store.studies(batch).values())
    studies, with_images, with_report = (
        int((~np.isin(each, deleted)).sum()) for each in (old.items, old.image_items, old.report_items)
    )
    for lost, had, what in (
        (gone, studies, "{}"),
        (with_images - len(new.image_items), with_images, "the images of {}"),
        (with_report - len(new.report_items), with_report, "the reports of {}"),
    ):
        if lost > max(1, had / 10, min(had / 3, 100)):
            raise InputError(
                f"The index would lose {what.format(f'{lost:,} of {had:,} studies')} (skipped: {reasons(skipped)}), so "
                "it stays as it is. Check that the archive is mounted and the table whole. If the loss is meant, "
                'pass --allow-loss, or send {"allow_loss": true} to the rebuild route.'
            )


def reasons(skipped: Skipped) -> str:
    return "; ".join(f"{count:,} x {reason}" for reason, count in skipped.counts.most_common(5)) or "nothing"
