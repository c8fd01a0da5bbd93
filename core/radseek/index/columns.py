"""A generation's studies as columns: which they are, and what filters ask of them. Those with images come first."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import TypeAdapter

from radseek.digest import digest
from radseek.facts import person
from radseek.index import arrays
from radseek.index.arrays import Rows
from radseek.index.store import StudyRecord

LABELLED = ("modalities", "body_parts", "views", "sexes")
_LABELS = "labels.json"
Labels = dict[str, list[tuple[str, ...]]]
_AS_JSON = TypeAdapter(Labels)


def patient_key(patient_id: str) -> int:
    """0 for nobody."""
    return int(digest(name)[:15], 16) if (name := person(patient_id)) else 0


@dataclass(frozen=True)
class Columns:
    labels: Labels  # for each labelled column, the labels that each of its codes stands for
    items: Rows
    pictures: Rows  # how many
    reports: Rows  # the row of the report index, or -1
    abnormal: Rows
    patients: Rows
    days: Rows  # as ordinals, or 0
    ages: Rows  # or -1
    modalities: Rows
    body_parts: Rows
    views: Rows
    sexes: Rows

    @classmethod
    def of(cls, studies: Iterable[tuple[int, StudyRecord]]) -> Self:
        """Reports get their rows in the order in which their bodies first come."""
        table, bodies = array("q"), dict[str, int]()
        codes: list[dict[tuple[str, ...], int]] = [{} for _ in LABELLED]
        for item, record in studies:
            facts, report = record.facts, bodies.setdefault(record.body, len(bodies)) if record.body else -1
            table.extend((item, len(record.pictures), report, record.abnormal, patient_key(record.patient_id)))
            table.extend((facts.day.toordinal() if facts.day else 0, -1 if facts.age is None else facts.age))
            labels = (facts.modalities, facts.body_parts, facts.views, (facts.sex,) * bool(facts.sex))
            table.extend(seen.setdefault(each, len(seen)) for seen, each in zip(codes, labels, strict=True))
        columns = np.frombuffer(table, np.int64).reshape(-1, len(_names())).T
        return cls(dict(zip(LABELLED, map(list, codes), strict=True)), *map(_narrowed, columns))

    @classmethod
    def read(cls, folder: Path) -> Self:
        labels = _AS_JSON.validate_json((folder / _LABELS).read_bytes())
        return cls(labels, *(arrays.load(folder / f"study_{name}.npy") for name in _names()))

    def write(self, folder: Path) -> None:
        (folder / _LABELS).write_bytes(_AS_JSON.dump_json(self.labels))
        for name in _names():
            arrays.save(folder / f"study_{name}.npy", getattr(self, name))

    def __len__(self) -> int:
        return len(self.items)

    def only(self, rows: Rows) -> Self:
        """With no code, and no row of reports, that these studies do not use."""
        columns: dict[str, Any] = {name: getattr(self, name)[rows] for name in _names()}
        labels = {}
        for name in LABELLED:
            used = arrays.distinct(columns[name])
            labels[name] = [self.labels[name][code] for code in used]
            columns[name] = _narrowed(used.searchsorted(columns[name]))
        reports = columns["reports"]
        columns["reports"] = _narrowed(np.where(reports < 0, -1, self.reports_of(rows).searchsorted(reports)))
        return type(self)(labels, **columns)

    def rows_of(self, items: Iterable[int]) -> Rows:
        """Of those that it has."""
        wanted, (ascending, rows) = np.fromiter(items, np.int64), self._by_item
        wanted = wanted[wanted <= np.iinfo(ascending.dtype).max].astype(ascending.dtype)
        return rows[ascending.searchsorted(wanted[arrays.is_in(wanted, ascending)])]

    def reports_of(self, rows: Rows) -> Rows:
        """Ascending, and each once."""
        reports = arrays.distinct(self.reports[rows])
        return reports[reports >= 0]

    @cached_property
    def names_patients(self) -> bool:
        return bool(self.patients.any())

    @cached_property
    def by_report(self) -> tuple[Rows, Rows]:
        """Rows and starts: the studies of report r are rows[starts[r] : starts[r + 1]], in their order."""
        starts = np.bincount(self.reports.astype(np.int64) + 1, minlength=1).cumsum()
        return _order(self.reports), starts

    @cached_property
    def _by_item(self) -> tuple[Rows, Rows]:
        return self.items[rows := _order(self.items)], rows


def _names() -> list[str]:
    return [field.name for field in fields(Columns)[1:]]


def _order(values: Rows) -> Rows:
    return values.argsort(kind="stable").astype(np.int32)


def _narrowed(column: Rows) -> Rows:
    """A filter then reads a fraction of the bytes."""
    return column.astype(np.min_scalar_type(-1 - int(column.max(initial=0))))
