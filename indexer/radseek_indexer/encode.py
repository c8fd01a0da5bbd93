"""Bring the store up to date with a corpus's images and reports, encoding only what it lacks."""

from collections.abc import Iterable, Iterator, Sequence

from radseek.corpus import Skipped, Study
from radseek.digest import digest
from radseek.errors import InputError
from radseek.images.archives import ZipMember
from radseek.images.decoders import Decoders
from radseek.images.framing import Framing
from radseek.images.source import Source
from radseek.index.store import Store
from radseek.model import Model
from radseek.progress import Observer, batched, track
from radseek.reports import Report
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
        vectors = model.encode_pictures([picture.square for picture in new.values()])
        store.add_pictures({key: picture.thumbnail for key, picture in new.items()})
        store.add_vectors(model.fingerprint, dict(zip(new, vectors, strict=True)))


def encode_reports(studies: Sequence[Study], model: Model, store: Store, observer: Observer) -> dict[str, str]:
    """For each report's text, the key of its body's vector."""
    texts = list(dict.fromkeys(study.text for study in studies if study.text))
    bodies: dict[str, str] = {}
    for batch in batched(track(map(Report, texts), len(texts), "Encoding reports", observer), 4 * _SAVED_TOGETHER):
        keys = [digest("body", report.body) for report in batch]
        known = store.vectors(model.fingerprint, keys)
        if new := {key: report for key, report in zip(keys, batch, strict=True) if key not in known}:
            vectors = model.encode_reports(list(new.values()))
            store.add_vectors(model.fingerprint, dict(zip(new, vectors, strict=True)))
        store.add_reports({digest(report.text): report.text for report in batch})
        bodies |= {report.text: key for key, report in zip(keys, batch, strict=True)}
    return bodies
