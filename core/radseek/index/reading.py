"""What the indexer has made of a report, kept so that neither a search nor a rebuild parses it again."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from radseek.digest import digest
from radseek.index.arrays import Rows
from radseek.reports import Report, Role, is_abnormal
from radseek.reports.terms import TERM, Terms, terms_of
from radseek.vectors import Vectors


@dataclass(frozen=True, slots=True)
class Reading:
    body: str  # the key of the text that the tower reads, and of its vector
    abnormal: bool
    impressions: Rows  # where each section of that kind starts and ends
    sentences: Rows  # for each statement of the body, where its sentence starts and ends
    terms: Terms
    findings: Rows  # the statements that are its findings
    vectors: Vectors  # of each of those, read alone

    @classmethod
    def of(cls, report: Report, vectors: Vectors) -> Self:
        # The last wins, since the impression says it best.
        places = {statement.text: place for place, statement in enumerate(report.statements)}
        return cls(
            digest("body", report.body, (terms := terms_of(report)).tobytes()),  # a line break may end a denial
            is_abnormal(report),
            np.array([(each.start, each.end) for each in report.sections if each.role is Role.IMPRESSION]),
            np.array([(each.start, each.end) for each in report.body_sentences for _ in each.statements]),
            terms,
            np.array([places[text] for text in report.findings]),
            vectors,
        )

    @classmethod
    def from_row(cls, row: Sequence[Any]) -> Self:
        body, abnormal, *data = row
        parts: list[Any] = list(map(np.frombuffer, data, _TYPES, strict=True))
        impressions, sentences, terms, findings, vectors = parts
        vectors = vectors.reshape(len(findings), len(vectors) // max(1, len(findings))).astype(np.float32)
        return cls(body, bool(abnormal), impressions.reshape(-1, 2), sentences.reshape(-1, 2), terms, findings, vectors)

    def as_row(self) -> tuple[object, ...]:
        data = (self.impressions, self.sentences, self.terms, self.findings, self.vectors)
        return self.body, self.abnormal, *(each.astype(kind).tobytes() for each, kind in zip(data, _TYPES, strict=True))


_TYPES: tuple[Any, ...] = (np.dtype("<i4"), np.dtype("<i4"), TERM, np.dtype("<i4"), np.dtype("<f2"))
