"""Build an index's next generation from a corpus."""

import secrets
import shutil
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from radseek.corpus import Corpus, Skipped, Study
from radseek.digest import digest
from radseek.errors import InputError
from radseek.images.series import key_files
from radseek.index.folder import IndexFolder
from radseek.index.generation import Generation, Manifest
from radseek.index.nearest import Neighbours
from radseek.index.store import Store, StudyRecord
from radseek.model import Model
from radseek.progress import Observer, batched, track, unobserved
from radseek_indexer.encode import encode_images, encode_reports

_READ_TOGETHER = 2048


def build_index(
    corpus: Corpus, model: Model, folder: IndexFolder, skipped: Skipped, observer: Observer = unobserved
) -> Manifest:
    """Publish a generation that holds the corpus. On any failure, the current one stays current."""
    folder.check_writable()
    fresh = not folder.path.exists()
    with folder.writing():
        try:
            return _build(corpus, model, folder, skipped, observer)
        except InputError:
            if fresh:
                shutil.rmtree(folder.path, ignore_errors=True)
            raise


def rebuild_index(folder: IndexFolder, observer: Observer = unobserved) -> Manifest:
    """Build again, from the corpus and with the model of the current generation."""
    folder.current()  # refuses what is no index, before a lock file is left there
    with folder.writing():
        manifest = folder.manifest()
        return _build(manifest.corpus, folder.open_model(manifest), folder, Skipped(), observer)


def _build(corpus: Corpus, model: Model, folder: IndexFolder, skipped: Skipped, observer: Observer) -> Manifest:
    previous = folder.readable_manifest()
    frames = model.framing.frames
    studies = [
        replace(study, images=tuple(key_files(study.images, frames)))
        for study in corpus.read(skipped, observer=observer)
    ]
    with closing(Store(folder.store, create=True)) as store:
        records = _encode(studies, model, store, skipped, observer)
        manifest = _describe(records, corpus, model, skipped)
        _check_fit_to_serve(manifest, previous, skipped)
        folder.publish(_derive(manifest, records, model, store, observer), model)
    return manifest


def _check_fit_to_serve(manifest: Manifest, previous: Manifest | None, skipped: Skipped) -> None:
    reasons = "; ".join(f"{count:,} x {reason}" for reason, count in skipped.counts.most_common()) or "it is empty"
    if not manifest.studies:
        raise InputError(
            f"The corpus {manifest.corpus.path} has no usable image or report ({reasons}). Nothing was changed."
        )
    if previous and 2 * manifest.images < previous.images and skipped.counts.total() > manifest.images:
        raise InputError(
            f"Most images cannot be read ({reasons}): the index would go from {previous.images:,} to "
            f"{manifest.images:,}. The current generation stays. Check that the archive is mounted; "
            "to drop those images, take them out of the corpus."
        )


def _encode(
    studies: Sequence[Study], model: Model, store: Store, skipped: Skipped, observer: Observer
) -> list[StudyRecord]:
    pictures = encode_images((file for study in studies for file in study.images), model, store, skipped, observer)
    bodies = encode_reports(studies, model, store, observer)
    records = (
        StudyRecord(
            study_id=study.id,
            patient_id=study.patient_id,
            pictures=tuple(dict.fromkeys(key for file in study.images for key in pictures.get(file, ()))),
            report=digest(study.text) if study.text else None,
            body=bodies[study.text] if study.text else None,
        )
        for study in studies
    )
    return [record for record in records if record.pictures or record.report]


def _describe(records: Sequence[StudyRecord], corpus: Corpus, model: Model, skipped: Skipped) -> Manifest:
    now = datetime.now(UTC)
    return Manifest(
        generation=f"{now:%Y%m%dT%H%M%S}-{secrets.token_hex(3)}",
        created=now,
        model=model.fingerprint,
        corpus=corpus,
        studies=len(records),
        images=sum(len(record.pictures) for record in records),
        reports=sum(record.report is not None for record in records),
        skipped=skipped.counts,
        unpaired=skipped.unpaired.counts,
    )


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
    return Generation(
        manifest,
        items=np.array(sorted(items), np.int64),
        images=images,
        image_items=np.array([item for item, record in zip(items, records, strict=True) if record.pictures], np.int64),
        reports=reports,
        report_items=np.array([item for group in folded.values() for item in group], np.int64),
        report_starts=np.cumsum([0, *map(len, folded.values())], dtype=np.int64),
    )
