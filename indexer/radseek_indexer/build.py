"""Build an index's next generation from a corpus."""

import logging
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched

import numpy as np

from radseek.corpus import Corpus, Skipped, Study
from radseek.corpus.texts import spooling
from radseek.deletions import Deletions
from radseek.digest import digest
from radseek.errors import InputError, RadseekError
from radseek.images.series import key_files
from radseek.index.columns import Columns
from radseek.index.folder import IndexFolder
from radseek.index.generation import Listing, Manifest, read_manifest
from radseek.index.store import Store, StudyRecord
from radseek.index.upkeep import tidy
from radseek.marks import Marks
from radseek.model import Model
from radseek.progress import Observer, track, unobserved
from radseek_indexer.derive import derive
from radseek_indexer.encode import encode_images, encode_reports
from radseek_indexer.encoder import Encoder, LocalEncoder
from radseek_indexer.loss import check_loss, reasons

log = logging.getLogger("radseek.indexer")
_WRITTEN_TOGETHER = 1024


@dataclass(frozen=True)
class _Order:
    corpus: Corpus
    model: Model
    previous: Listing | None
    allow_loss: bool
    job: str | None = None
    encoder: Encoder | None = None


def build_index(
    corpus: Corpus,
    model: Model,
    folder: IndexFolder,
    skipped: Skipped,
    observer: Observer = unobserved,
    *,
    allow_loss: bool = False,
    encoder: Encoder | None = None,
) -> Manifest:
    """Publish a generation that holds the corpus. On any failure, the current one stays current."""
    fresh = not folder.path.exists()
    with folder.building(), folder.writing():
        try:
            order = _Order(corpus, model, folder.newest_listing(), allow_loss, encoder=encoder)
            return _build(order, folder, skipped, observer)
        except InputError:
            if fresh:
                shutil.rmtree(folder.path, ignore_errors=True)
            raise


def rebuild_index(
    folder: IndexFolder, model: Model | None, observer: Observer, *, allow_loss: bool, job: str | None
) -> Manifest:
    """From the current generation's corpus, and by default with its model. The caller holds `folder.building()`."""
    with folder.writing():
        manifest = previous.manifest if (previous := folder.newest_listing()) else next(folder.sound(read_manifest))
        order = _Order(manifest.corpus, model or folder.open_model(manifest), previous, allow_loss, job)
        return _build(order, folder, Skipped(), observer)


def _build(order: _Order, folder: IndexFolder, skipped: Skipped, observer: Observer) -> Manifest:
    previous, model = order.previous, order.model
    with Store(folder.store, create=True) as store:
        studies = _read(order, folder, store, skipped, observer)
        if previous and not np.isin(previous.columns.items, store.items()).all():
            # New items would take the numbers of the lost ones, and with them the old generations' vectors.
            log.warning("The store lacks studies of the index, as after its loss. The index is built anew.")
            previous = None
            folder.withdraw()
        # Where every generation is damaged, the store still knows what the index had.
        had = previous.columns.items if previous else np.array(store.items() if folder.exists() else [], np.int64)
        if not (columns := Columns.of(_store(studies, order, store, skipped, observer))):
            raise InputError(
                f"The corpus {order.corpus.path} has no usable image or report (skipped: {reasons(skipped)}). "
                "Nothing was changed."
            )
        studies.clear()
        if not order.allow_loss:
            check_loss(had[~np.isin(had, store.deleted(Deletions.read(folder.deletions)))], columns, store, skipped)
        counts = {"skipped": skipped.counts, "unpaired": skipped.unpaired.counts}
        manifest = Manifest(job=order.job, model=model.fingerprint, corpus=order.corpus, **counts)
        folder.add_model(model)
        manifest = folder.add(derive(columns, model, store, observer), manifest).manifest
    folder.keep(manifest, *([previous.manifest] if previous else []))
    try:
        tidy(folder)  # also of the studies that were deleted meanwhile, which searches hide until then
    except (RadseekError, OSError) as error:
        log.warning("The new generation is current, but older ones could not be cleared: %s", error)
    return manifest


def _read(order: _Order, folder: IndexFolder, store: Store, skipped: Skipped, observer: Observer) -> list[Study]:
    with spooling(folder.path):
        corpus = order.corpus.model_copy(update={"deletions": folder.deletions})
        studies = corpus.read(skipped, observer=observer, recall=store.notes)
    return [replace(study, images=tuple(key_files(study.images, order.model.framing.frames))) for study in studies]


def _store(
    studies: Sequence[Study], order: _Order, store: Store, skipped: Skipped, observer: Observer
) -> Iterator[tuple[int, StudyRecord]]:
    """Each usable study's item and record; first those that have pictures."""
    model, encoder = order.model.fingerprint, order.encoder or LocalEncoder(order.model)
    files = (file for study in studies for file in study.images)
    pictures = encode_images(files, model, encoder, store, skipped, observer)
    marks = Marks(mark for study in studies for mark in study.marks())
    shown = [study for study in studies if any(file in pictures for file in study.images)]
    shown += [study for study in studies if study.words and not any(file in pictures for file in study.images)]
    texts = ([text for study in batch if (text := study.text)] for batch in batched(shown, _WRITTEN_TOGETHER))
    batches = batched(track(shown, len(shown), "Encoding reports", observer), _WRITTEN_TOGETHER)
    for batch, bodies in zip(batches, encode_reports(texts, model, encoder, store), strict=True):
        records = []
        for study in batch:
            report = digest(text) if (text := study.text) else None
            body, abnormal = bodies[report] if report else (None, False)
            records.append(
                StudyRecord(
                    study_id=study.id,
                    patient_id=study.patient_id,
                    pictures=tuple(dict.fromkeys(key for file in study.images for key in pictures.get(file, ()))),
                    report=report,
                    body=body,
                    marks=tuple(sorted(mark for mark in study.marks() if marks.agreeing(mark) == 1)),
                    abnormal=abnormal,
                    facts=study.facts,
                )
            )
        items = store.add_studies(records)
        store.add_notes({item: study.notes for item, study in zip(items, batch, strict=True) if study.notes})
        yield from zip(items, records, strict=True)
