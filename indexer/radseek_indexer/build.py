"""Build an index's next generation from a corpus."""

import logging
import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from radseek.corpus import Corpus, Skipped, Study
from radseek.deletions import Deletions
from radseek.digest import digest
from radseek.errors import InputError, RadseekError
from radseek.images.series import key_files
from radseek.index.folder import IndexFolder
from radseek.index.generation import Generation, Listing, Manifest, count, read_manifest
from radseek.index.nearest import Neighbours
from radseek.index.store import Store, StudyRecord
from radseek.index.upkeep import tidy
from radseek.marks import Marks
from radseek.model import Model
from radseek.progress import Observer, batched, track, unobserved
from radseek_indexer.encode import encode_images, encode_reports
from radseek_indexer.loss import check_loss, reasons

log = logging.getLogger("radseek.indexer")
_READ_TOGETHER = 2048


@dataclass(frozen=True)
class _Order:
    corpus: Corpus
    model: Model
    allow_loss: bool
    job: str | None = None


def build_index(
    corpus: Corpus,
    model: Model,
    folder: IndexFolder,
    skipped: Skipped,
    observer: Observer = unobserved,
    *,
    allow_loss: bool = False,
) -> Manifest:
    """Publish a generation that holds the corpus. On any failure, the current one stays current."""
    fresh = not folder.path.exists()
    with folder.building(), folder.writing():
        try:
            return _build(_Order(corpus, model, allow_loss), folder, skipped, observer)
        except InputError:
            if fresh:
                shutil.rmtree(folder.path, ignore_errors=True)
            raise


def rebuild_index(
    folder: IndexFolder, model: Model | None, observer: Observer, *, allow_loss: bool, job: str | None
) -> Manifest:
    """From the current generation's corpus, and by default with its model. The caller holds `folder.building()`."""
    with folder.writing():
        manifest = listing.manifest if (listing := folder.newest_listing()) else next(folder.sound(read_manifest))
        order = _Order(manifest.corpus, model or folder.open_model(manifest), allow_loss, job)
        return _build(order, folder, Skipped(), observer)


def _build(order: _Order, folder: IndexFolder, skipped: Skipped, observer: Observer) -> Manifest:
    previous, model = folder.newest_listing(), order.model
    corpus = order.corpus.model_copy(update={"deletions": folder.deletions})
    studies = [
        replace(study, images=tuple(key_files(study.images, model.framing.frames)))
        for study in corpus.read(skipped, observer=observer)
    ]
    with Store(folder.store, create=True) as store:
        # Where every generation is damaged, the store still knows what the index had.
        had = previous.items if previous else np.array(store.items() if folder.exists() else [], np.int64)
        if not (records := _encode(studies, model, store, skipped, observer)):
            raise InputError(
                f"The corpus {corpus.path} has no usable image or report (skipped: {reasons(skipped)}). "
                "Nothing was changed."
            )
        generation = _derive(_describe(records, order, skipped), records, model, store, observer)
        if not order.allow_loss:
            had = had[~np.isin(had, store.deleted(Deletions.read(folder.deletions)))]
            check_loss(had, generation.listing, records, store, skipped)
    folder.add_model(model)
    folder.add(generation)
    folder.keep(generation.manifest, *([previous.manifest] if previous else []))
    try:
        tidy(folder)  # also of the studies that were deleted meanwhile, which searches hide until then
    except (RadseekError, OSError) as error:
        log.warning("The new generation is current, but older ones could not be cleared: %s", error)
    return generation.manifest


def _encode(
    studies: Sequence[Study], model: Model, store: Store, skipped: Skipped, observer: Observer
) -> list[StudyRecord]:
    pictures = encode_images((file for study in studies for file in study.images), model, store, skipped, observer)
    bodies = encode_reports(studies, model, store, observer)
    marks = Marks(mark for study in studies for mark in study.marks())
    records = (
        StudyRecord(
            study_id=study.id,
            patient_id=study.patient_id,
            pictures=tuple(dict.fromkeys(key for file in study.images for key in pictures.get(file, ()))),
            report=digest(study.text) if study.text else None,
            body=bodies[study.text] if study.text else None,
            marks=tuple(sorted(mark for mark in study.marks() if marks.agreeing(mark) == 1)),
        )
        for study in studies
    )
    return [record for record in records if record.pictures or record.report]


def _describe(records: Sequence[StudyRecord], order: _Order, skipped: Skipped) -> Manifest:
    facts: dict[str, object] = {"job": order.job, "model": order.model.fingerprint, "corpus": order.corpus}
    facts |= {"skipped": skipped.counts, "unpaired": skipped.unpaired.counts}
    return Manifest.model_validate(facts | count(records))


def _derive(
    manifest: Manifest, records: Sequence[StudyRecord], model: Model, store: Store, observer: Observer
) -> Generation:
    """The two vector indexes: a row for each study with images, and one for each distinct report."""
    images, reports = Neighbours.empty(model.dimension), Neighbours.empty(model.dimension)
    items: list[int] = []
    for batch in batched(track(records, len(records), "Writing the index", observer), _READ_TOGETHER):
        items += store.add_studies(batch)
        vectors = store.vectors(model.fingerprint, (key for record in batch for key in record.pictures))
        if pooled := [model.pool(np.stack([vectors[key] for key in each.pictures])) for each in batch if each.pictures]:
            images.add(np.stack(pooled))
    folded: dict[str, list[int]] = defaultdict(list)
    for item, record in zip(items, records, strict=True):
        if record.body:
            folded[record.body].append(item)
    for bodies in batched(folded, _READ_TOGETHER):
        vectors = store.vectors(model.fingerprint, bodies)
        reports.add(np.stack([vectors[body] for body in bodies]))
    listing = Listing(
        manifest,
        items=np.array(sorted(items), np.int64),
        image_items=np.array([item for item, record in zip(items, records, strict=True) if record.pictures], np.int64),
        report_items=np.array([item for group in folded.values() for item in group], np.int64),
        report_starts=np.cumsum([0, *map(len, folded.values())], dtype=np.int64),
    )
    return Generation(listing, images, reports)
