"""Changes to an index that need no corpus: deleting a study, erasing it, and rolling back."""

import shutil
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
from pydantic import BaseModel, Field

from radseek.deletions import Deletions, Tombstone
from radseek.errors import BusyError, ConflictError, DamagedError, NotFoundError
from radseek.index.arrays import distinct
from radseek.index.clearing import keep_only
from radseek.index.folder import IndexFolder
from radseek.index.generation import Generation, Listing, Manifest, new_name
from radseek.index.store import ClearedError, Store


class Deletion(BaseModel, frozen=True):
    study_id: str
    deleted: datetime
    erased: bool = Field(description="Whether its text, pictures and vectors have left the disk.")


def delete(folder: IndexFolder, study_id: str) -> Deletion:
    """Take a study out of every answer and every later build. It waits for no build, and erases nothing yet."""
    folder.check_changeable()
    with Store(folder.store) as store, Deletions.changing(folder.deletions) as deletions:
        if study_id not in deletions.studies:
            marks = _marks(folder, store, study_id)
            deletions.studies[study_id] = Tombstone(deleted=datetime.now(UTC), marks=tuple(sorted(marks)))
        return _describe(store, study_id, deletions.studies[study_id])


def lift(folder: IndexFolder, study_id: str) -> None:
    """Let the next build take the study in again."""
    folder.check_changeable()
    with Deletions.changing(folder.deletions) as deletions:
        if not deletions.studies.pop(study_id, None):
            raise NotFoundError("No study with that id has been deleted.")


def list_deletions(folder: IndexFolder) -> list[Deletion]:
    with Store(folder.store) as store:
        return [_describe(store, *each) for each in Deletions.read(folder.deletions).studies.items()]


def needs_erasure(folder: IndexFolder) -> bool:
    if not (deletions := Deletions.read(folder.deletions)).studies:
        return False
    with Store(folder.store) as store:
        return bool(store.deleted(deletions))


def erase(folder: IndexFolder) -> bool:
    """Erase what deleted studies have left on the disk. False where that must wait for a writer."""
    if not needs_erasure(folder):
        return True
    with suppress(BusyError), folder.writing(wait=False):
        tidy(folder)
        return True
    return False


def roll_back(folder: IndexFolder) -> Manifest:
    """Make the previous generation the current one. The next build or erasure clears the other."""
    folder.check_changeable()
    with folder.building(), folder.writing():
        if len(names := folder.kept()) < 2:
            raise ConflictError("The index has no previous generation to return to.")
        try:
            manifest = Listing.read(folder.generations / names[1]).manifest
        except DamagedError as error:
            raise ConflictError(f"The previous generation cannot be served: {error}") from error
        folder.open_model(manifest)
        folder.keep(manifest)
    return manifest


def tidy(folder: IndexFolder) -> None:
    """Take the deleted studies out of the kept generations, and clear all that those do not use.

    The caller holds `folder.writing()`. After a kill at any point, another call does the rest.
    """
    with Store(folder.store) as store:
        deleted = store.deleted(Deletions.read(folder.deletions))
        listings = [_without(folder, each, deleted) for each in folder.sound(Listing.read)]
        manifests = [listing.manifest for listing in listings]
        if [manifest.generation for manifest in manifests] != folder.kept():
            folder.keep(*manifests)
        used = {name for manifest in manifests for name in (manifest.generation, manifest.model)}
        for each in (*folder.generations.glob("*/"), *folder.models.glob("*/")):
            if each.name not in used:
                shutil.rmtree(each)
        items = defaultdict(list)
        for listing in listings:
            items[listing.manifest.model].append(listing.columns.items)
        keep_only(store, {model: map(int, distinct(np.concatenate(each))) for model, each in items.items()})


def _marks(folder: IndexFolder, store: Store, study_id: str) -> set[str]:
    """Those of the version that is served: an older one's may be another study's by now."""
    while versions := store.versions([study_id]):
        if len(versions) > 1 and (listing := folder.newest_listing()):
            versions = listing.holding(versions) or versions
        with suppress(ClearedError):  # a build has just cleared an old one
            return {mark for record in store.studies(versions) for mark in record.marks}
    raise NotFoundError("The index has no study with that id.")


def _describe(store: Store, study_id: str, tombstone: Tombstone) -> Deletion:
    erased = not store.deleted(Deletions(studies={study_id: tombstone}))
    return Deletion(study_id=study_id, deleted=tombstone.deleted, erased=erased)


def _without(folder: IndexFolder, listing: Listing, deleted: list[int]) -> Listing:
    if not (held := listing.holding(deleted)):
        return listing
    whole = Generation.open(folder.generations / listing.manifest.generation, gpu=False)
    return folder.add(whole.without(held), listing.manifest.model_copy(update={"generation": new_name()}))
