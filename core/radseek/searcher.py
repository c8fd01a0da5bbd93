"""Search an index in this process. The routes and the command line go through here too."""

import os
from pathlib import Path
from typing import Any, Self

import numpy as np

from radseek.facts import known
from radseek.images.decoders import Decoders
from radseek.images.query import ImageInput, query_files
from radseek.index.folder import IndexFolder
from radseek.options import ImageOptions, Options, StudyOptions, checked
from radseek.reports import Report
from radseek.results import IndexInfo, Ranking, Side, StudyView
from radseek.search.following import Follower
from radseek.search.questions import question, question_of_report
from radseek.search.ranking import Question
from radseek.search.snapshot import Snapshot
from radseek.search.uploads import query_pictures
from radseek.stages import stage


class Searcher:
    """Safe to share between threads, whose queries then share the towers' batches.

    With `decoders`, compressed images are decoded in those worker processes; without, in the caller's thread.
    """

    def __init__(self, index: str | os.PathLike[str], decoders: Decoders | None = None) -> None:
        self.folder = IndexFolder(Path(index).absolute())
        self._decoders, self._follower = decoders, Follower(self.folder)
        self.check()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._follower.snapshot.store.close()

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
            unlike = snapshot.is_unlike(appearances, study)
            return ranking.model_copy(update={"pictures": pictures, "out_of_archive": unlike})

        return self._follower.answer(search)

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

        return self._follower.answer(search)

    def by_study(
        self, study_id: str, *, text: str | None = None, among: Side | str = Side.IMAGES, **options: Any
    ) -> Ranking:
        """More like a study of the index: by its images, or where it has none by its report. It is left out itself."""
        (side, chosen), words = checked(StudyOptions, among, options), None if text is None else Report(text)
        chosen = chosen.model_copy(update={"exclude_study": [*chosen.exclude_study, study_id]})

        def search(snapshot: Snapshot) -> Ranking:
            record = snapshot.record(study_id)
            ask = question if record.pictures else question_of_report
            asked = ask(snapshot, snapshot.vector(record), words, side, pixels_only=chosen.pixels_only)
            return self._rank(snapshot, asked, chosen, known(record.patient_id))

        return self._follower.answer(search)

    def same_patient(self, study_id: str) -> list[StudyView]:
        """The other studies of this one's patient, the latest first."""
        return self._follower.answer(lambda snapshot: snapshot.same_patient(study_id))

    def study(self, study_id: str) -> StudyView:
        return self._follower.answer(lambda snapshot: snapshot.study(study_id))

    def thumbnail(self, study_id: str, image_id: str) -> bytes:
        return self._follower.answer(lambda snapshot: snapshot.thumbnail(study_id, image_id))

    def info(self) -> IndexInfo:
        return self._follower.answer(Snapshot.info)

    def check(self) -> None:
        """Raise what a search would, if the store or the list of deletions cannot be read."""
        self._follower.answer(lambda snapshot: snapshot.store.versions([""]))

    def warm_up(self) -> None:
        """Compile the towers now, rather than during the first query."""
        self._follower.snapshot.model.warm_up()

    def refresh(self) -> None:
        """Move to the folder's current generation. Searches under way finish on the one that they began with."""
        self._follower.refresh()

    def _rank(self, snapshot: Snapshot, asked: Question, options: Options, patient_id: str = "") -> Ranking:
        left_out = None
        if isinstance(options, StudyOptions) and options.other_patients:
            left_out = bool(patient_id and snapshot.generation.columns.names_patients)
            options = options.model_copy(
                update={"exclude_patient": [*options.exclude_patient, *[patient_id] * left_out]}
            )
        with stage("rank"):
            # Again, for what was deleted while the query was being encoded.
            hits = self._follower.less_deleted(snapshot).rank(asked, options)
        return Ranking(
            generation=snapshot.generation.manifest.generation,
            results=hits,
            judged=bool(asked.phrase),
            patient_left_out=left_out,
        )
