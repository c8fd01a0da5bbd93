"""The layout of an index folder, and how a new generation becomes the current one."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from radseek.durable import replace_text, staging
from radseek.errors import BusyError, InputError, NewerFormatError, RadseekError, ReadOnlyError
from radseek.index.generation import Generation, Manifest, read_manifest
from radseek.model import Model
from radseek.model.config import read_config

_LOCK = "writer.lock"


@dataclass(frozen=True)
class IndexFolder:
    path: Path

    @property
    def store(self) -> Path:
        return self.path / "store.sqlite"

    def generation(self, name: str) -> Path:
        return self.path / "generations" / name

    def model(self, model_fingerprint: str) -> Path:
        return self.path / "models" / model_fingerprint

    def exists(self) -> bool:
        return (self.path / "CURRENT").is_file()

    def current(self) -> str:
        if not self.exists():
            raise InputError(f"{self.path} is not a Radseek index. Make one with radseek index.")
        return (self.path / "CURRENT").read_text(encoding="utf-8").strip()

    def manifest(self) -> Manifest:
        return read_manifest(self.generation(self.current()))

    def readable_manifest(self) -> Manifest | None:
        """None for an index that is new or damaged, which a build may replace; not for one of a newer format."""
        try:
            return self.manifest()
        except NewerFormatError:
            raise
        except (RadseekError, OSError):
            return None

    def open_model(self, manifest: Manifest) -> Model:
        model = Model(self.model(manifest.model))
        if model.fingerprint != manifest.model:
            raise RadseekError(
                f"The model in {model.folder} does not belong to this index, which was built with another. "
                "Run radseek index again with the model that you want."
            )
        return model

    def check_writable(self) -> None:
        """Refuse a folder that holds something else, since publishing clears old generations."""
        if not self.path.exists():
            return
        names = {each.name for each in self.path.glob("[!.]*")} - {"lost+found"}
        if not self.path.is_dir() or (names and not names & {_LOCK, self.store.name}):
            raise InputError(f"{self.path} exists and is not a Radseek index. Name a new or empty folder.")
        if not os.access(self.path, os.W_OK):
            raise ReadOnlyError(f"The index {self.path} is read-only. Build it where it can be written.")

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the one writer's lock. The system frees it if the process dies."""
        lock = FileLock(self.path / _LOCK)
        try:
            lock.acquire(blocking=False)
        except Timeout as error:
            raise BusyError("The index is being built already. Wait for that run to end.") from error
        try:
            yield
        finally:
            lock.release()

    def publish(self, generation: Generation, model: Model) -> None:
        """Make the generation current, and keep the one before it for the requests that still read it."""
        if not self._holds(model):
            with staging(self.model(model.fingerprint)) as draft:
                model.copy_to(draft)
        name = generation.manifest.generation
        with staging(self.generation(name)) as draft:
            generation.write(draft)
        kept = {name, model.fingerprint}
        if previous := self.readable_manifest():
            kept |= {previous.generation, previous.model}
        replace_text(self.path / "CURRENT", name)
        for folder in (*self.generation(name).parent.iterdir(), *self.model(model.fingerprint).parent.iterdir()):
            if folder.name not in kept:
                shutil.rmtree(folder, ignore_errors=True)

    def _holds(self, model: Model) -> bool:
        copy = self.model(model.fingerprint)
        try:
            return copy == model.folder or read_config(copy).fingerprint == model.fingerprint
        except RadseekError:
            return False
