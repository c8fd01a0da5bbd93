"""Which studies a search may return. Filters and deletions both come down to this."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property, reduce

import numpy as np

from radseek.facts import label
from radseek.index.arrays import Mask, Rows, distinct, is_in, spans
from radseek.index.columns import LABELLED, Columns, patient_key
from radseek.index.generation import Generation
from radseek.index.nearest import Selection
from radseek.options import Filters
from radseek.query import Found
from radseek.results import FilterValues
from radseek.vectors import Vectors

_FILTERS = dict(zip(("modality", "body_part", "view", "sex"), LABELLED, strict=True))
_MAX_OFFERED, _MAX_PASSED_OVER, _FURTHER = 200, 64, 16


@dataclass(frozen=True)
class Scope:
    generation: Generation
    mask: Mask | None = None  # over the studies; None allows all

    def prepare(self) -> None:
        """Work out now what the first queries would wait for."""
        columns = self.generation.columns
        _ = self.reports_with_images, self.values, columns.by_report, columns.rows_of([]), columns.names_patients

    def narrowed(self, masks: Iterable[Mask], without: Rows) -> "Scope":
        mask = np.ones(len(self.generation.columns), np.bool_) if self.mask is None else self.mask.copy()
        for each in masks:
            mask &= each
        mask[without] = False
        return Scope(self.generation, mask)

    def allowed(self, rows: Rows) -> Rows:
        return rows if self.mask is None else rows[self.mask[rows]]

    def filtered(self, filters: Filters, without: Rows) -> "Reach":
        columns = self.generation.columns
        if patients := [key for key in map(patient_key, filters.exclude_patient) if key]:
            without = distinct(np.concatenate([without, _among(columns.patients, patients).nonzero()[0]]))
        if (masks := list(_masks(columns, filters))) or len(without) > _MAX_PASSED_OVER:
            return Reach(self.narrowed(masks, without), without[:0])
        return Reach(self, self.allowed(np.sort(without)))

    @cached_property
    def images(self) -> Selection | None:
        return None if self.mask is None else Selection(self.mask[: len(self.generation.images)])

    @cached_property
    def reports(self) -> Selection | None:
        return None if self.mask is None else self._reports_of(self.mask.nonzero()[0])

    @cached_property
    def reports_with_images(self) -> Selection:
        return self._reports_of(self.images.rows if self.images else np.arange(len(self.generation.images)))

    @cached_property
    def values(self) -> FilterValues:
        columns, rows = self.generation.columns, slice(None) if self.mask is None else self.mask
        labels = {}
        for name, column in _FILTERS.items():
            uses = np.bincount(getattr(columns, column)[rows])
            commonest = (each for code in np.argsort(-uses) if uses[code] for each in columns.labels[column][code])
            labels[name] = sorted(list(dict.fromkeys(commonest))[:_MAX_OFFERED])
        days, ages = columns.days[rows], columns.ages[rows]
        days, ages = days[days > 0], ages[ages >= 0]
        return FilterValues(
            **labels,
            dates=(date.fromordinal(days.min()), date.fromordinal(days.max())) if len(days) else None,
            ages=(int(ages.min()), int(ages.max())) if len(ages) else None,
        )

    def _reports_of(self, studies: Rows) -> Selection:
        mask = np.zeros(len(self.generation.reports) + 1, np.bool_)  # the last takes those that have no report
        mask[self.generation.columns.reports.take(studies).astype(np.intp)] = True
        return Selection(mask[:-1])


@dataclass(frozen=True)
class Reach:
    """A scope, less a few studies. Searching for so many more costs less than a mask over millions."""

    scope: Scope
    without: Rows  # ascending

    def nearest_images(self, vector: Vectors, k: int) -> Found:
        rows, scores = self.scope.generation.images.search(vector, k + len(self.without), self.scope.images)
        kept = ~is_in(rows, self.without)
        return rows[kept][:k], scores[kept][:k]

    def studies_with(self, reports: Rows, most: int, *, images: bool = False) -> tuple[Rows, Rows]:
        """The first few studies of each report, or of those that have images; and whose each is, by its place."""
        generation, mask = self.scope.generation, self.scope.mask
        rows, starts = generation.columns.by_report
        lengths = starts[reports + 1] - starts[reports]
        # A template may be the report of millions, so only those that are still short are read further.
        read = lengths.clip(max=(most + len(self.without)) * (1 if mask is None else _FURTHER))
        while True:
            places, owners = spans(starts[reports], read)
            studies = rows[places]
            kept = (studies < len(generation.images if images else generation.columns)) & ~is_in(studies, self.without)
            if mask is not None:
                kept &= mask[studies]
            studies, owners = studies[kept], owners[kept]
            if (
                mask is None
                or not (short := (np.bincount(owners, minlength=len(read)) < most) & (read < lengths)).any()
            ):
                break
            read = np.where(short, np.minimum(lengths, _FURTHER * read), read)
        kept = np.arange(len(owners)) - owners.searchsorted(owners) < most
        return studies[kept], owners[kept]

    def count_with(self, report: int) -> int:
        columns = self.scope.generation.columns
        rows, starts = columns.by_report
        studies = self.scope.allowed(rows[starts[report] : starts[report + 1]])
        return len(studies) - int(np.count_nonzero(columns.reports[self.without] == report))


def _masks(columns: Columns, filters: Filters) -> Iterator[Mask]:
    for name, column in _FILTERS.items():
        if wanted := set(map(label, getattr(filters, name))):
            codes = [code for code, labels in enumerate(columns.labels[column]) if not wanted.isdisjoint(labels)]
            yield _among(getattr(columns, column), codes)
    if filters.date_from or filters.date_to:
        yield columns.days >= (filters.date_from or date.min).toordinal()
    if filters.date_to:
        yield columns.days <= filters.date_to.toordinal()
    if filters.age_min is not None or filters.age_max is not None:
        yield columns.ages >= (filters.age_min or 0)
    if filters.age_max is not None:
        yield columns.ages <= filters.age_max
    if filters.has_report is not None:
        yield columns.reports >= 0 if filters.has_report else columns.reports < 0
    if filters.abnormal_only:
        yield (columns.abnormal > 0) | (columns.reports < 0)


def _among(column: Rows, values: Sequence[int]) -> Mask:
    if not 0 < len(values) < 16:  # for fewer, comparing is several times as fast as looking up
        return np.isin(column, values)
    found: Mask = reduce(np.logical_or, (column == value for value in values))
    return found
