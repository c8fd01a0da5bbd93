"""Studies as they are shown: with their best image first, and the sentence that matched."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

import numpy as np

from radseek.index.reading import Reading
from radseek.index.store import Store, StudyRecord, all_of
from radseek.model import Model
from radseek.query import Query
from radseek.results import Match, StudyImage, Verdict
from radseek.vectors import Vectors


class Shown:
    """Reads all that these studies need from the store at once."""

    def __init__(self, items: Sequence[int], store: Store, model: Model, query: Query | None = None) -> None:
        self.records = store.studies(items)
        keys = [record.report for record in self.records if record.report]
        self._texts, self._readings = store.reports(keys), all_of(keys, store.readings(model.fingerprint, keys))
        self._fit: dict[str, float] = {}
        if query and (keys := [key for each in self.records if len(each.pictures) > 1 for key in each.pictures]):
            vectors = all_of(keys, store.vectors(model.fingerprint, keys))
            scores = query.scores(model.each_alone(np.stack(list(vectors.values()))[:, : model.dimension]))
            self._fit = dict(zip(vectors, scores.tolist(), strict=True))

    def fields(self, record: StudyRecord) -> dict[str, Any]:
        """Those of a `StudyView`."""
        facts, text, impression = record.facts, None, None
        if record.report:
            text, spans = self._texts[record.report], self._readings[record.report].impressions.tolist()
            impression = "\n".join(text[start:end] for start, end in spans) or None
        study, pictures = quote(record.study_id, ""), sorted(record.pictures, key=lambda key: -self._fit.get(key, 0))
        return {
            "study_id": record.study_id,
            "report": text,
            "impression": impression,
            "images": [
                StudyImage(id=key, thumbnail_url=f"/v1/images/{key}/thumbnail?study={study}") for key in pictures
            ],
            "accession": facts.accession or None,
            "study_uid": facts.study_uid or None,
            "date": facts.day,
            "modalities": facts.modalities,
            "body_parts": facts.body_parts,
            "views": facts.views,
            "sex": facts.sex or None,
            "age": facts.age,
        }

    def match(self, record: StudyRecord, verdict: Verdict, statement: int, vector: Vectors, *, pixels: bool) -> Match:
        """Without a `statement`, the finding that is nearest to `vector` is taken."""
        assert record.report
        reading = self._readings[record.report]
        start, end = reading.sentences[
            statement if 0 <= statement < len(reading.sentences) else _nearest(reading, vector)
        ]
        sentence = self._texts[record.report][start:end]
        return Match(by=["report", "image"] if pixels else ["report"], verdict=verdict, sentence=sentence, start=start)


def _nearest(reading: Reading, vector: Vectors) -> int:
    """Of a report without findings, the start of its impression, or else its last statement."""
    if len(reading.findings):
        return int(reading.findings[np.vecdot(reading.vectors, vector).argmax()])
    after = reading.sentences[:, 0].searchsorted(reading.impressions[:1, 0])
    return min([*after.tolist(), len(reading.sentences) - 1])
