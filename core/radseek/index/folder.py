"""The layout of an index folder, its locks, and which generations it keeps."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from radseek.durable import replace_text, staging
from radseek.errors import DamagedError, InputError, RadseekError, ReadOnlyError
from radseek.index.generation import Contents, Listing, Manifest
from radseek.locks import holding
from radseek.model import Model
from radseek.model.config import read_config

log = logging.getLogger("radseek.index")
_CURRENT, _BUILDER, _WRITER, _DELETIONS = "CURRENT", "builder.lock", "writer.lock", "deletions.json"


@dataclass(frozen=True)
class IndexFolder:
    path: Path

    @property
    def store(self) -> Path:
        return self.path / "store.sqlite"

    @property
    def deletions(self) -> Path:
        return self.path / _DELETIONS

    @property
    def generations(self) -> Path:
        return self.path / "generations"

    @property
    def models(self) -> Path:
        return self.path / "models"

    def exists(self) -> bool:
        return (self.path / _CURRENT).is_file()

    def kept(self) -> list[str]:
        """The current generation's name, then that of the previous one, if there is any."""
        if not self.exists():
            raise InputError(f"{self.path} is not a Radseek index. Make one with radseek index.")
        names = (self.path / _CURRENT).read_text("ascii", "replace").split()
        if not names or not all(name.replace("-", "").isalnum() for name in names):
            raise DamagedError(f"{self.path / _CURRENT} is damaged. Run radseek index again.")
        return names

    def keep(self, *manifests: Manifest) -> None:
        """In one step, make the first the current generation, and the second the previous one."""
        replace_text(self.path / _CURRENT, "".join(f"{each.generation}\n" for each in manifests))

    def withdraw(self) -> None:
        """Keep no generation."""
        (self.path / _CURRENT).unlink()

    def sound[Read](self, read: Callable[[Path], Read]) -> Iterator[Read]:
        """The kept generations that are whole, the newest first. If none is, it raises why the newest is not."""
        problems, names = [], self.kept()
        for name in names:
            try:
                yield read(self.generations / name)
            except DamagedError as error:
                problems.append(error)
                if len(problems) == len(names):
                    raise problems[0] from None
                log.error("Passing over generation %s: %s", name, error)

    def newest_listing(self) -> Listing | None:
        """None for an index that is new or damaged, which a build may replace; not for one of a newer format."""
        try:
            return next(self.sound(Listing.read)) if self.exists() else None
        except DamagedError:
            return None

    def open_model(self, manifest: Manifest) -> Model:
        model = Model(self.models / manifest.model)
        if model.fingerprint != manifest.model:
            raise RadseekError(
                f"The model in {model.folder} does not belong to this index, which was built with another. "
                "Run radseek index again with the model that you want."
            )
        return model

    def is_read_only(self) -> bool:
        return self.path.exists() and not os.access(self.path, os.W_OK)

    def check_writable(self) -> None:
        """Refuse a folder that holds something else, since publishing clears old generations."""
        if not self.path.exists():
            return
        names = {each.name for each in self.path.glob("[!.]*")} - {"lost+found"}
        if not self.path.is_dir() or (names and not names & {_BUILDER, _DELETIONS, self.store.name}):
            raise InputError(f"{self.path} exists and is not a Radseek index. Name a new or empty folder.")
        if self.is_read_only():
            raise ReadOnlyError(f"The index {self.path} is read-only. Change it where it can be written.")

    def check_changeable(self) -> None:
        """It must be an index already, or a lock file would make a vanished folder anew."""
        self.kept()
        self.check_writable()

    def building(self) -> AbstractContextManager[None]:
        """The turn to build or to roll back, which is refused while another has it."""
        self.check_writable()
        return holding(self.path / _BUILDER, "The index is being built already. Wait for that run to end.")

    def writing(self, *, wait: bool = True) -> AbstractContextManager[object]:
        """The right to change the store and the generations. An erasure takes only this, so a build just waits."""
        return FileLock(self.path / _WRITER) if wait else holding(self.path / _WRITER, "The index is being written.")

    def add(self, contents: Contents, manifest: Manifest) -> Listing:
        with staging(self.generations / manifest.generation) as draft:
            return contents.write(draft, manifest)

    def add_model(self, model: Model) -> None:
        copy = self.models / model.fingerprint
        try:
            if copy == model.folder or read_config(copy).fingerprint == model.fingerprint:
                return
        except RadseekError:
            pass
        with staging(copy) as draft:
            model.copy_to(draft)
        read_config(copy)  # the model may have been trained anew since it was opened
