"""Search an index in this process. The routes and the command line go through here too."""

import logging
import os
import threading
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from radseek.errors import InputError, describe
from radseek.images.decoders import Decoders
from radseek.images.framing import Framing
from radseek.images.picture import Pixels
from radseek.images.query import ImageInput, naming, query_files
from radseek.images.render import needs_codec, render_squares
from radseek.images.source import MemoryFile
from radseek.index.folder import IndexFolder
from radseek.index.generation import Generation
from radseek.index.store import Store
from radseek.machine import has_gpu
from radseek.query import Query
from radseek.reports import Report
from radseek.results import IndexInfo, Options, Ranking, Side, StudyView
from radseek.snapshot import Snapshot

log = logging.getLogger("radseek.search")


class Searcher:
    """Safe to share between threads, whose queries then share the towers' batches.

    With `decoders`, compressed images are decoded in those worker processes; without, in the caller's thread.
    """

    def __init__(self, index: str | os.PathLike[str], decoders: Decoders | None = None) -> None:
        self.folder = IndexFolder(Path(index).absolute())
        self._decoders = decoders
        self._refreshing = threading.Lock()
        generation = self._read_generation()
        self._snapshot = Snapshot(generation, self.folder.open_model(generation.manifest), Store(self.folder.store))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._snapshot.store.close()

    def by_image(self, *images: ImageInput, among: Side | str = Side.REPORTS, **options: Any) -> Ranking:
        """Rank studies for the files, folders or bytes that hold the views or slices of one study."""
        snapshot, side, checked = self._snapshot, *_check(among, options)
        model = snapshot.model
        files = query_files(images, lambda: model.framing.frames)
        squares = [square for file in files for square in self._render(file, model.framing)]
        distinct = list({square.tobytes(): square for square in squares}.values())
        study = model.pool(model.encode_pictures(distinct))
        return snapshot.rank(model.like_study(study) if side is Side.IMAGES else Query(study), side, checked)

    def by_text(self, text: str, *, among: Side | str = Side.IMAGES, **options: Any) -> Ranking:
        """Rank studies for a report, or for a few words."""
        snapshot, side, checked = self._snapshot, *_check(among, options)
        vector = snapshot.model.encode_reports([Report(text)], with_history=side is Side.IMAGES)[0]
        return snapshot.rank(Query(vector), side, checked)

    def study(self, study_id: str) -> StudyView:
        return self._snapshot.study(study_id)

    def thumbnail(self, study_id: str, image_id: str) -> bytes:
        return self._snapshot.thumbnail(study_id, image_id)

    def info(self) -> IndexInfo:
        return self._snapshot.info()

    def warm_up(self) -> None:
        """Compile the towers now, rather than during the first query."""
        self._snapshot.model.warm_up()

    def refresh(self) -> None:
        """Move to the folder's current generation. Searches under way finish on the one that they began with."""
        with self._refreshing:
            old = self._snapshot
            if self.folder.current() == old.generation.manifest.generation:
                return
            generation, model = self._read_generation(), old.model
            if generation.manifest.model != model.fingerprint:
                model = self.folder.open_model(generation.manifest)
                model.warm_up()
            # A new connection, in case the folder was deleted and built again.
            self._snapshot = Snapshot(generation, model, Store(self.folder.store))
            log.info("Serving generation %s.", generation.manifest.generation)

    def _read_generation(self) -> Generation:
        return Generation.read(self.folder.generation(self.folder.current()), gpu=has_gpu())

    def _render(self, file: MemoryFile, framing: Framing) -> list[Pixels]:
        with naming(file):
            if self._decoders and needs_codec(file.data):
                return self._decoders.run(render_squares, file, framing)
            return render_squares(file, framing)


def _check(among: Side | str, options: dict[str, Any]) -> tuple[Side, Options]:
    if among not in tuple(Side):
        raise InputError(f"among: must be 'image' or 'text', not {among!r}.")
    try:
        return Side(among), Options(**options)
    except ValidationError as error:
        raise InputError(describe(error.errors())) from error
