"""Keep up with an index folder: its current generation, and its deletions."""

import logging
import threading
from collections.abc import Callable
from pathlib import Path

from radseek.deletions import Deletions
from radseek.errors import DamagedError, NotFoundError
from radseek.images.source import DiskFile
from radseek.index.folder import IndexFolder
from radseek.index.generation import Generation
from radseek.index.store import ClearedError, Store
from radseek.machine import has_gpu
from radseek.search.scope import Scope
from radseek.search.snapshot import Snapshot

log = logging.getLogger("radseek.search")


class Follower:
    def __init__(self, folder: IndexFolder) -> None:
        self._folder, self._deletions = folder, DiskFile(folder.deletions)
        self._refreshing, self._changing = threading.Lock(), threading.Lock()
        self.snapshot = self._persisting(lambda: next(folder.sound(self._open)))

    def refresh(self) -> None:
        with self._refreshing:
            self._persisting(self._move_on)

    def answer[Answer](self, ask: Callable[[Snapshot], Answer]) -> Answer:
        """Where a writer has cleared what the answer needs, all of it is worked out again on the new generation."""
        while True:
            snapshot = self.snapshot
            try:
                return ask(self.less_deleted(snapshot))
            except (ClearedError, NotFoundError) as error:
                name = snapshot.generation.manifest.generation
                if isinstance(error, NotFoundError) and (not self._folder.exists() or name in self._folder.kept()):
                    raise
                self.refresh()
                if self.snapshot.generation is snapshot.generation:
                    raise

    def less_deleted(self, snapshot: Snapshot) -> Snapshot:
        """As of now, whichever process deleted. If the folder has vanished, what was hidden stays so."""
        if self._deletions.stamp() in (snapshot.deletions_stamp, ""):
            return snapshot
        with self._changing:
            current, stamp = self.snapshot.generation is snapshot.generation, self._deletions.stamp()
            if current and self.snapshot.deletions_stamp == stamp:
                return self.snapshot
            snapshot = snapshot.hiding(Deletions.read(self._deletions.path), stamp)
            if current:
                self.snapshot = snapshot
        return snapshot

    def _open(self, folder: Path) -> Snapshot:
        scope = _read_generation(folder)
        return Snapshot(scope, self._folder.open_model(scope.generation.manifest), Store(self._folder.store))

    def _move_on(self) -> None:
        name, model = self._folder.kept()[0], self.snapshot.model
        if name == self.snapshot.generation.manifest.generation:
            return
        scope = _read_generation(self._folder.generations / name)
        if (manifest := scope.generation.manifest).model != model.fingerprint:
            model = self._folder.open_model(manifest)
            model.warm_up()
        # A new connection, in case the folder was deleted and built again.
        snapshot = Snapshot(scope, model, Store(self._folder.store))
        with self._changing:
            self.snapshot = snapshot
        log.info("Serving generation %s.", name)

    def _persisting[Answer](self, read: Callable[[], Answer]) -> Answer:
        """A writer may clear a generation while it is being read. That is no damage, and there is a newer one."""
        while True:
            names = self._folder.kept()
            try:
                return read()
            except DamagedError, FileNotFoundError:
                if self._folder.kept() == names:
                    raise


def _read_generation(folder: Path) -> Scope:
    scope = Scope(Generation.open(folder, gpu=has_gpu()))
    scope.prepare()
    return scope
