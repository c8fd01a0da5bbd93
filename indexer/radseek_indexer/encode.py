"""Bring the store up to date with a corpus's images and reports, encoding only what it lacks."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from radseek.corpus import Skipped
from radseek.digest import digest
from radseek.errors import InputError
from radseek.images.archives import ZipMember
from radseek.images.decoders import Decoders
from radseek.images.framing import Framing
from radseek.images.source import Source
from radseek.index.reading import Reading
from radseek.index.store import Store
from radseek.model import Model
from radseek.progress import Observer, batched, track
from radseek.reports import Report
from radseek.vectors import Vectors
from radseek_indexer.prepare import Prepared, prepare

# Work is saved in batches of this many, which is also the most that a killed run loses.
_SAVED_TOGETHER = 64
_LOOKED_UP_TOGETHER = 4096


def encode_images(
    files: Iterable[Source], model: Model, store: Store, skipped: Skipped, observer: Observer
) -> dict[Source, list[str]]:
    """The keys of each usable file's pictures."""
    # Paths often hold patients' names, so the store sees only a digest.
    keys = {file: digest(file.locator, str(file.place) if isinstance(file, ZipMember) else "") for file in files}
    versions = {key: digest(file.stamp()) for file, key in keys.items()}
    known: dict[str, list[str]] = {}
    for some in batched(versions.items(), _LOOKED_UP_TOGETHER):
        known |= store.files(model.fingerprint, dict(some))
    new = [file for file, key in keys.items() if key not in known]
    for batch in batched(_decode(new, model.framing, skipped, observer), _SAVED_TOGETHER):
        _save_pictures([picture for _, pictures in batch for picture in pictures], model, store)
        done = {keys[file]: [picture.key for picture in pictures] for file, pictures in batch}
        store.add_files(model.fingerprint, versions, done)
        known |= done
    return {file: known[key] for file, key in keys.items() if key in known}


def _decode(
    files: Sequence[Source], framing: Framing, skipped: Skipped, observer: Observer
) -> Iterator[tuple[Source, list[Prepared]]]:
    with Decoders.for_files(len(files)) as decoders:
        outcomes = track(decoders.map(prepare, files, framing), len(files), "Encoding images", observer)
        for outcome, file in zip(outcomes, files, strict=True):
            if isinstance(outcome, InputError):
                skipped.add(file.locator, str(outcome))
            else:
                yield file, outcome


def _save_pictures(pictures: Sequence[Prepared], model: Model, store: Store) -> None:
    known = store.vectors(model.fingerprint, (picture.key for picture in pictures))
    if new := {picture.key: picture for picture in pictures if picture.key not in known}:
        vectors = model.describe_pictures([picture.square for picture in new.values()])
        store.add_pictures({key: picture.thumbnail for key, picture in new.items()})
        store.add_vectors(model.fingerprint, dict(zip(new, vectors, strict=True)))


def encode_reports(texts: Iterable[str], model: Model, store: Store) -> dict[str, tuple[str, bool]]:
    """By each text's key: that of its body, and whether it is abnormal."""
    by_key = {digest(text): text for text in texts}
    known = store.bodies(model.fingerprint, by_key)
    for keys in batched((key for key in by_key if key not in known), 4 * _SAVED_TOGETHER):
        reports = {key: Report(by_key[key]) for key in keys}
        findings = _vectors({text: Report(text) for each in reports.values() for text in each.findings}, model)
        readings = {
            key: Reading.of(report, np.array([findings[text] for text in report.findings], np.float32))
            for key, report in reports.items()
        }
        bodies = {readings[key].body: report for key, report in reports.items()}
        new = bodies.keys() - store.vectors(model.fingerprint, bodies).keys()
        store.add_vectors(model.fingerprint, _vectors({key: bodies[key] for key in bodies if key in new}, model))
        store.add_reports({key: report.text for key, report in reports.items()})
        store.add_readings(model.fingerprint, readings)
        known |= {key: (reading.body, reading.abnormal) for key, reading in readings.items()}
    return known


def _vectors(reports: dict[str, Report], model: Model) -> dict[str, Vectors]:
    return dict(zip(reports, model.encode_reports(list(reports.values())), strict=True)) if reports else {}
