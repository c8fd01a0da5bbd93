"""Search an index in this process. The routes and the command line go through here too."""

import logging
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from radseek.deletions import Deletions
from radseek.errors import DamagedError, NotFoundError
from radseek.facts import known
from radseek.images.decoders import Decoders
from radseek.images.query import ImageInput, query_files
from radseek.images.source import DiskFile
from radseek.index.folder import IndexFolder
from radseek.index.generation import Generation
from radseek.index.store import ClearedError, Store
from radseek.machine import has_gpu
from radseek.options import ImageOptions, Options, StudyOptions, checked
from radseek.reports import Report
from radseek.results import IndexInfo, Ranking, Side, StudyView
from radseek.search.questions import question, question_of_report
from radseek.search.ranking import Question
from radseek.search.scope import Scope
from radseek.search.snapshot import Snapshot
from radseek.search.uploads import query_pictures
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

    def by_image(
        self, *images: ImageInput, text: str | None = None, among: Side | str = Side.REPORTS, **options: Any
    ) -> Ranking:
        """Rank studies for the files, folders or bytes that hold the views or slices of one study, and for a text."""
        (side, chosen), words = checked(ImageOptions, among, options), None if text is None else Report(text)

        def search(snapshot: Snapshot) -> Ranking:
            model = snapshot.model
            files = query_files(images, lambda: model.framing.frames, chosen.frame)
            squares, pictures = query_pictures(files, model.framing, chosen, self._decoders)
            with stage("encode image"):
                vectors, appearances = np.split(model.describe_pictures(squares), [model.dimension], 1)
            asked = question(snapshot, study := model.pool(vectors), words, side, pixels_only=chosen.pixels_only)
            ranking = self._rank(snapshot, asked, chosen, files.patient_id)
            unlike = self._less_deleted(snapshot).is_unlike(appearances, study)
            return ranking.model_copy(update={"pictures": pictures, "out_of_archive": unlike})

        return self._answer(search)

    def by_pacs_study(
        self, study: str, *, text: str | None = None, among: Side | str = Side.REPORTS, **options: Any
    ) -> Ranking:
        """As `by_image`, for the study with this UID or accession number in the PACS that RADSEEK_PACS_URL names."""
        from radseek.pacs.study import named_study

        checked(ImageOptions, among, options)
        return self.by_image(*named_study(study), text=text, among=among, **options)

    def by_text(self, text: str, *, among: Side | str = Side.IMAGES, **options: Any) -> Ranking:
        """Rank studies for a report, or for a few words."""
        (side, chosen), words = checked(Options, among, options), Report(text)

        def search(snapshot: Snapshot) -> Ranking:
            return self._rank(snapshot, question(snapshot, None, words, side, pixels_only=chosen.pixels_only), chosen)

        return self._answer(search)

    def by_study(
        self, study_id: str, *, text: str | None = None, among: Side | str = Side.IMAGES, **options: Any
    ) -> Ranking:
        """More like a study of the index: by its images, or where it has none by its report. It is left out itself."""
        (side, chosen), words = checked(StudyOptions, among, options), None if text is None else Report(text)
        chosen = chosen.model_copy(update={"exclude_study": [*chosen.exclude_study, study_id]})

        def search(snapshot: Snapshot) -> Ranking:
            record = self._less_deleted(snapshot).record(study_id)
            ask = question if record.pictures else question_of_report
            asked = ask(snapshot, snapshot.vector(record), words, side, pixels_only=chosen.pixels_only)
            return self._rank(snapshot, asked, chosen, known(record.patient_id))

        return self._answer(search)

    def same_patient(self, study_id: str) -> list[StudyView]:
        """The other studies of this one's patient, the latest first."""
        return self._answer(lambda snapshot: self._less_deleted(snapshot).same_patient(study_id))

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
        scope = _read_generation(folder)
        return Snapshot(scope, self.folder.open_model(scope.generation.manifest), Store(self.folder.store))

    def _move_on(self) -> None:
        name, model = self.folder.kept()[0], self._snapshot.model
        if name == self._snapshot.generation.manifest.generation:
            return
        scope = _read_generation(self.folder.generations / name)
        if (manifest := scope.generation.manifest).model != model.fingerprint:
            model = self.folder.open_model(manifest)
            model.warm_up()
        # A new connection, in case the folder was deleted and built again.
        snapshot = Snapshot(scope, model, Store(self.folder.store))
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
                name = snapshot.generation.manifest.generation
                if isinstance(error, NotFoundError) and (not self.folder.exists() or name in self.folder.kept()):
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

    def _rank(self, snapshot: Snapshot, asked: Question, options: Options, patient_id: str = "") -> Ranking:
        left_out = None
        if isinstance(options, StudyOptions) and options.other_patients:
            left_out = bool(patient_id and snapshot.generation.columns.names_patients)
            options = options.model_copy(
                update={"exclude_patient": [*options.exclude_patient, *[patient_id] * left_out]}
            )
        with stage("rank"):
            hits = self._less_deleted(snapshot).rank(asked, options)
        return Ranking(
            generation=snapshot.generation.manifest.generation,
            results=hits,
            judged=bool(asked.phrase),
            patient_left_out=left_out,
        )


def _read_generation(folder: Path) -> Scope:
    scope = Scope(Generation.open(folder, gpu=has_gpu()))
    scope.prepare()
    return scope
