"""One generation with its model, less the deleted studies: all that a request reads, from start to end."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self
from urllib.parse import quote

import numpy as np

from radseek.deletions import Deletions
from radseek.errors import InputError, NotFoundError
from radseek.index.generation import Generation, Mask
from radseek.index.store import Store, StudyRecord, all_of
from radseek.model import Model
from radseek.query import Query
from radseek.results import MAX_RESULTS, Hit, IndexInfo, Options, Ranking, Side, StudyImage, StudyView


@dataclass(frozen=True)
class Snapshot:
    generation: Generation
    model: Model
    store: Store
    deletions_stamp: str = ""  # of the file that `hidden` was made from
    hidden: dict[int, StudyRecord] = field(default_factory=dict)  # deleted, and not yet erased
    allowed: dict[Side, Mask] = field(default_factory=dict)

    def hiding(self, deletions: Deletions, stamp: str) -> Self:
        listing = self.generation.listing
        hidden = self.store.studies([item for item in self.store.deleted(deletions) if item in listing])
        allowed = dict(zip((Side.IMAGES, Side.REPORTS), listing.rows_without(hidden), strict=True)) if hidden else {}
        return replace(self, deletions_stamp=stamp, hidden=hidden, allowed=allowed)

    def rank(self, query: Query, among: Side, options: Options) -> Ranking:
        listing = self.generation.listing
        index = self.generation.images if among is Side.IMAGES else self.generation.reports
        if min(options.k, len(index)) > MAX_RESULTS:
            raise InputError(f"k: a search returns at most {MAX_RESULTS:,} studies.")
        nearest = query.best(lambda vector: index.search(vector, options.k, self.allowed.get(among)))[: options.k]
        if among is Side.IMAGES:
            groups = [listing.image_items[row : row + 1] for row, _ in nearest]
        else:
            groups = [listing.studies_with_report(row) for row, _ in nearest]
            groups = [group[~np.isin(group, list(self.hidden))] for group in groups] if self.hidden else groups
        items = [int(group[0]) for group in groups]
        records = self.store.studies(items)
        views = self._views([records[item] for item in items], query)
        hits = [
            Hit(rank=rank, score=round(score, 6), stands_for=len(group), **vars(view))
            for rank, ((_, score), group, view) in enumerate(zip(nearest, groups, views, strict=True), 1)
        ]
        return Ranking(generation=listing.manifest.generation, results=hits)

    def study(self, study_id: str) -> StudyView:
        return self._views([self._record(study_id)], None)[0]

    def thumbnail(self, study_id: str, image_id: str) -> bytes:
        if image_id not in self._record(study_id).pictures:
            raise NotFoundError("The study has no image with that id.")
        return self.store.thumbnail(image_id)

    def info(self) -> IndexInfo:
        on_gpu = self.generation.images.on_gpu or self.generation.reports.on_gpu
        facts = self.generation.manifest.less(self.hidden.values()).model_dump(include=set(IndexInfo.model_fields))
        model, device = self.model, "cuda" if on_gpu else "cpu"
        return IndexInfo(**facts, key_frames=model.framing.frames, runtime=model.runtime, search_device=device)

    def _record(self, study_id: str) -> StudyRecord:
        for item in self.store.versions([study_id]):
            if item in self.generation.listing and item not in self.hidden:
                return self.store.studies([item])[item]
        raise NotFoundError("The index has no study with that id.")

    def _views(self, records: Sequence[StudyRecord], query: Query | None) -> list[StudyView]:
        """The studies as they are shown, with the image that best matches the query first."""
        texts = self.store.reports([record.report for record in records if record.report])
        match = self._match_pictures(records, query) if query is not None else {}
        return [
            StudyView(
                study_id=record.study_id,
                report=texts[record.report] if record.report else None,
                images=[
                    StudyImage(id=key, thumbnail_url=f"/v1/images/{key}/thumbnail?study={quote(record.study_id, '')}")
                    for key in sorted(record.pictures, key=lambda key: -match.get(key, 0))
                ],
            )
            for record in records
        ]

    def _match_pictures(self, records: Sequence[StudyRecord], query: Query) -> dict[str, float]:
        keys = [key for record in records if len(record.pictures) > 1 for key in record.pictures]
        if not keys:
            return {}
        vectors = all_of(keys, self.store.vectors(self.model.fingerprint, keys))
        scores = query.scores(self.model.each_alone(np.stack(list(vectors.values()))))
        return dict(zip(vectors, scores.tolist(), strict=True))
