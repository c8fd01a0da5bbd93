"""One generation with its model, less the deleted studies: all that a request reads, from start to end."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from radseek.deletions import Deletions
from radseek.errors import InputError, NotFoundError
from radseek.index.appearances import likeness
from radseek.index.arrays import Rows
from radseek.index.generation import Generation, count
from radseek.index.store import Store, StudyRecord, all_of
from radseek.model import Model
from radseek.options import MAX_RESULTS, Options
from radseek.query import Query
from radseek.results import Hit, IndexInfo, Match, StudyView
from radseek.search.ranking import BY_PIXELS, Question, page
from radseek.search.scope import Scope
from radseek.search.verdicts import VERDICTS
from radseek.search.views import Shown
from radseek.vectors import Vectors

_MAX_OF_A_PATIENT, _NEAREST_LOOKED_AT = 200, 24


@dataclass(frozen=True)
class Snapshot:
    scope: Scope  # without the studies that are deleted, and not yet erased
    model: Model
    store: Store
    deletions_stamp: str = ""  # of the file that names those

    @property
    def generation(self) -> Generation:
        return self.scope.generation

    def hiding(self, deletions: Deletions, stamp: str) -> Self:
        hidden = self.generation.columns.rows_of(self.store.deleted(deletions))
        whole = Scope(self.generation) if self.scope.studies else self.scope
        (scope := whole.less(hidden) if len(hidden) else whole).prepare()
        return replace(self, deletions_stamp=stamp, scope=scope)

    def rank(self, question: Question, options: Options) -> list[Hit]:
        end = options.offset + options.k
        if min(end, len(self.generation.images if question.images else self.generation.reports)) > MAX_RESULTS:
            raise InputError(f"k: a search reaches at most {MAX_RESULTS:,} studies, with its offset.")
        reach = self.scope.filtered(options, self._rows(options.exclude_study))
        places = page(question, reach, options.offset, end)
        rows = places["row"] if question.images else reach.studies_with(places["row"], 1)[0]
        # For a ranking of reports, the picture that fits the same vector.
        query = question.images or Query(np.asarray(question.reports))
        shown, hits = Shown(self.generation.columns.items[rows].tolist(), self.store, self.model, query), []
        for rank, (record, place) in enumerate(zip(shown.records, places.tolist(), strict=True), options.offset + 1):
            row, score, verdict, statement, _ = place
            match = Match(by=["image"])
            if verdict != BY_PIXELS and question.reports is not None:
                match = shown.match(
                    record, VERDICTS[verdict], statement, question.reports, pixels=bool(question.images)
                )
            stands_for = 1 if question.images else reach.count_with(row)
            hits.append(
                Hit(rank=rank, score=round(score, 6), stands_for=stands_for, match=match, **shown.fields(record))
            )
        return hits

    def is_unlike(self, appearances: Vectors, study: Vectors) -> bool | None:
        """A rare kind of picture may be missing from the sample, so the nearest studies are looked at too."""
        if (least := self.generation.manifest.least_likeness) is None:
            return None
        if likeness(appearances, known := self.generation.appearances.vectors) >= least:
            return False
        nearest = self.generation.images.search(study, _NEAREST_LOOKED_AT, self.scope.images)[0]
        records = self.store.studies(self.generation.columns.items[nearest].tolist())
        pictures = self.store.vectors(self.model.fingerprint, (key for each in records for key in each.pictures))
        return (
            likeness(appearances, np.vstack([known, *(each[self.model.dimension :] for each in pictures.values())]))
            < least
        )

    def vector(self, record: StudyRecord) -> Vectors:
        """Of its images, or else of its report."""
        keys = record.pictures or [str(record.body)]
        found = all_of(keys, self.store.vectors(self.model.fingerprint, keys))
        vectors = np.stack([found[key][: self.model.dimension] for key in keys])
        return self.model.pool(vectors) if record.pictures else vectors[0]

    def record(self, study_id: str) -> StudyRecord:
        return self.store.studies([int(self.generation.columns.items[self._row(study_id)])])[0]

    def study(self, study_id: str) -> StudyView:
        return self._views(np.array([self._row(study_id)]))[0]

    def same_patient(self, study_id: str) -> list[StudyView]:
        columns, row = self.generation.columns, self._row(study_id)
        rows = np.flatnonzero(columns.patients == columns.patients[row]) if columns.patients[row] else np.array([row])
        rows = self.scope.allowed(rows[rows != row])
        return self._views(rows[np.argsort(-columns.days[rows], kind="stable")][:_MAX_OF_A_PATIENT])

    def thumbnail(self, study_id: str, image_id: str) -> bytes:
        if image_id not in self.record(study_id).pictures:
            raise NotFoundError("The study has no image with that id.")
        return self.store.thumbnail(image_id)

    def info(self) -> IndexInfo:
        generation, model = self.generation, self.model
        facts = generation.manifest.model_dump(include=set(IndexInfo.model_fields))
        facts |= count(generation.columns, self.scope.studies.mask) if self.scope.studies else {}
        device = "cuda" if generation.images.on_gpu or generation.reports.on_gpu else "cpu"
        return IndexInfo(
            **facts,
            filters=self.scope.values,
            key_frames=model.framing.frames,
            runtime=model.runtime,
            search_device=device,
        )

    def _row(self, study_id: str) -> int:
        if not len(rows := self._rows([study_id])):
            raise NotFoundError("The index has no study with that id.")
        return int(rows[0])

    def _rows(self, study_ids: Sequence[str]) -> Rows:
        if not study_ids:
            return np.zeros(0, np.int64)
        return self.scope.allowed(self.generation.columns.rows_of(self.store.versions(study_ids)))

    def _views(self, rows: Rows) -> list[StudyView]:
        shown = Shown(self.generation.columns.items[rows].tolist(), self.store, self.model)
        return [StudyView(**shown.fields(record)) for record in shown.records]
