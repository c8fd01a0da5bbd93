"""Search an index in this process. The routes and the command line go through here too."""

import logging
import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import ValidationError

from radseek.deletions import Deletions
from radseek.errors import DamagedError, InputError, NotFoundError, describe
from radseek.images.decoders import Decoders
from radseek.images.framing import Framing
from radseek.images.picture import Pixels
from radseek.images.query import ImageInput, check_pictures, naming, query_files
from radseek.images.render import needs_worker, render_squares
from radseek.images.source import DiskFile, MemoryFile
from radseek.index.folder import IndexFolder
from radseek.index.generation import Generation
from radseek.index.store import ClearedError, Store
from radseek.machine import has_gpu
from radseek.query import Query
from radseek.reports import Report
from radseek.results import IndexInfo, Options, Ranking, Side, StudyView
from radseek.snapshot import Snapshot
from radseek.stages import stage

log = logging.getLogger("radseek.search")
Answer = TypeVar("Answer")


class Searcher:
    """Safe to share between threads, whose queries then share the towers' batches.

    With `decoders`, compressed images are decoded in those worker processes; without, in the caller's thread.
    """

    def __init__(self, index: str | os.PathLike[str], decoders: Decoders | None = None) -> None:
        self.folder = IndexFolder(Path(index).absolute())
        self._decoders, self._deletions = decoders, DiskFile(self.folder.deletions)
        self._refreshing, self._changing = threading.Lock(), threading.Lock()
        self._snapshot = self._following(lambda: next(self.folder.sound(self._open)))
        self.check()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._snapshot.store.close()

    def by_image(self, *images: ImageInput, among: Side | str = Side.REPORTS, **options: Any) -> Ranking:
        """Rank studies for the files, folders or bytes that hold the views or slices of one study."""
        side, checked = _check(among, options)

        def search(snapshot: Snapshot) -> Ranking:
            model = snapshot.model
            squares = self._squares(images, model.framing)
            with stage("encode image"):
                study = model.pool(model.encode_pictures(squares))
            query = model.like_study(study) if side is Side.IMAGES else Query(study)
            with stage("rank"):
                return self._less_deleted(snapshot).rank(query, side, checked)

        return self._answer(search)

    def by_text(self, text: str, *, among: Side | str = Side.IMAGES, **options: Any) -> Ranking:
        """Rank studies for a report, or for a few words."""
        side, checked = _check(among, options)

        def search(snapshot: Snapshot) -> Ranking:
            with stage("encode text"):
                vector = snapshot.model.encode_reports([Report(text)], with_history=side is Side.IMAGES)[0]
            with stage("rank"):
                return self._less_deleted(snapshot).rank(Query(vector), side, checked)

        return self._answer(search)

    def study(self, study_id: str) -> StudyView:
        return self._answer(lambda snapshot: self._less_deleted(snapshot).study(study_id))

    def thumbnail(self, study_id: str, image_id: str) -> bytes:
        return self._answer(lambda snapshot: self._less_deleted(snapshot).thumbnail(study_id, image_id))

    def info(self) -> IndexInfo:
        return self._answer(lambda snapshot: self._less_deleted(snapshot).info())

    def check(self) -> None:
        """Raise what a search would, if the store or the list of deletions cannot be read."""
        self._answer(lambda snapshot: self._less_deleted(snapshot).store.versions([""]))

    def warm_up(self) -> None:
        """Compile the towers now, rather than during the first query."""
        self._snapshot.model.warm_up()

    def refresh(self) -> None:
        """Move to the folder's current generation. Searches under way finish on the one that they began with."""
        with self._refreshing:
            self._following(self._move_on)

    def _open(self, folder: Path) -> Snapshot:
        generation = _read_generation(folder)
        return Snapshot(generation, self.folder.open_model(generation.manifest), Store(self.folder.store))

    def _move_on(self) -> None:
        name, model = self.folder.kept()[0], self._snapshot.model
        if name == self._snapshot.generation.manifest.generation:
            return
        generation = _read_generation(self.folder.generations / name)
        if generation.manifest.model != model.fingerprint:
            model = self.folder.open_model(generation.manifest)
            model.warm_up()
        # A new connection, in case the folder was deleted and built again.
        snapshot = Snapshot(generation, model, Store(self.folder.store))
        with self._changing:
            self._snapshot = snapshot
        log.info("Serving generation %s.", name)

    def _following(self, read: Callable[[], Answer]) -> Answer:
        """A writer may clear a generation while it is being read. That is no damage, and there is a newer one."""
        while True:
            names = self.folder.kept()
            try:
                return read()
            except (DamagedError, FileNotFoundError):
                if self.folder.kept() == names:
                    raise

    def _answer(self, ask: Callable[[Snapshot], Answer]) -> Answer:
        """Where a writer has cleared what the answer needs, all of it is worked out again on the new generation."""
        while True:
            snapshot = self._snapshot
            try:
                return ask(snapshot)
            except (ClearedError, NotFoundError) as error:
                if isinstance(error, NotFoundError) and snapshot.generation.manifest.generation in self.folder.kept():
                    raise
                self.refresh()
                if self._snapshot.generation is snapshot.generation:
                    raise

    def _less_deleted(self, snapshot: Snapshot) -> Snapshot:
        """As of now, whichever process deleted. If the folder has vanished, what was hidden stays so."""
        if self._deletions.stamp() in (snapshot.deletions_stamp, ""):
            return snapshot
        with self._changing:
            stamp = self._deletions.stamp()
            snapshot = snapshot.hiding(Deletions.read(self._deletions.path), stamp)
            if self._snapshot.generation is snapshot.generation:
                self._snapshot = snapshot
        return snapshot

    def _squares(self, images: Sequence[ImageInput], framing: Framing) -> list[Pixels]:
        squares: dict[bytes, Pixels] = {}
        for file in query_files(images, lambda: framing.frames):
            with stage("decode"):
                squares |= {square.tobytes(): square for square in self._render(file, framing)}
            check_pictures(len(squares))
        return list(squares.values())

    def _render(self, file: MemoryFile, framing: Framing) -> list[Pixels]:
        with naming(file):
            if self._decoders and needs_worker(file.data):
                return self._decoders.run(render_squares, file, framing)
            return render_squares(file, framing)


def _read_generation(folder: Path) -> Generation:
    return Generation.read(folder, gpu=has_gpu())


def _check(among: Side | str, options: dict[str, Any]) -> tuple[Side, Options]:
    if among not in tuple(Side):
        raise InputError(f"among: must be 'image' or 'text', not {among!r}.")
    try:
        return Side(among), Options(**options)
    except ValidationError as error:
        raise InputError(describe(error.errors())) from error
