"""Bring the store up to date with a corpus's images and reports, encoding only what it lacks."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import batched, tee

from radseek.corpus import Skipped
from radseek.digest import digest
from radseek.images.archives import ZipMember
from radseek.images.source import Source
from radseek.index.store import Store
from radseek.progress import Observer, Progress
from radseek_indexer.encoder import Encoder

_LOOKED_UP_TOGETHER = 4096
Bodies = dict[str, tuple[str, bool]]  # by a text's key: that of its body, and whether it is abnormal


def encode_images(
    files: Iterable[Source], model: str, encoder: Encoder, store: Store, skipped: Skipped, observer: Observer
) -> dict[Source, list[str]]:
    """The keys of each usable file's pictures. `model` is a fingerprint."""
    # Paths often hold patients' names, so the store sees only a digest.
    keys = {file: digest(file.locator, str(file.place) if isinstance(file, ZipMember) else "") for file in files}
    versions = {key: digest(file.stamp()) for file, key in keys.items()}
    known: dict[str, list[str]] = {}
    for some in batched(versions.items(), _LOOKED_UP_TOGETHER):
        known |= store.files(model, dict(some))
    if new := [file for file, key in keys.items() if key not in known]:
        observer(progress := Progress(stage="Encoding images", done=0, total=len(new)))
        for made in encoder.pictures(new, partial(store.vectors, model)):
            store.add_pictures(made.thumbnails)
            store.add_vectors(model, made.vectors)
            store.add_files(model, versions, done := {keys[file]: pictures for file, pictures in made.files.items()})
            known |= done
            for file, reason in made.unusable.items():
                skipped.add(file.locator, reason)
            count = progress.done + len(made.files) + len(made.unusable)
            observer(progress := progress.model_copy(update={"done": count}))
    return {file: known[key] for file, key in keys.items() if key in known}


def encode_reports(batches: Iterable[Sequence[str]], model: str, encoder: Encoder, store: Store) -> Iterator[Bodies]:
    """One for each batch."""

    def look_up(texts: Sequence[str]) -> tuple[Bodies, list[str]]:
        known = store.bodies(model, by_key := {digest(text): text for text in texts})
        return known, [text for key, text in by_key.items() if key not in known]

    ahead, behind = tee(map(look_up, batches))
    for made, (known, _) in zip(encoder.readings(new for _, new in ahead), behind, strict=True):
        if made.texts:
            store.add_vectors(model, made.bodies)
            store.add_reports(made.texts)
            store.add_readings(model, made.readings)
        yield known | {key: (reading.body, reading.abnormal) for key, reading in made.readings.items()}
