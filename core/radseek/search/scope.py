"""Which studies a search may return. Filters and deletions both come down to this."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property, reduce
from itertools import chain

import numpy as np

from radseek.facts import label
from radseek.index.arrays import Mask, Rows, distinct, is_in, spans
from radseek.index.columns import LABELLED, Columns, patient_key
from radseek.index.generation import Generation
from radseek.index.selection import LazySelection, Selection
from radseek.options import Filters
from radseek.query import Found
from radseek.results import FilterValues
from radseek.vectors import Vectors

_FILTERS = dict(zip(("modality", "body_part", "view", "sex"), LABELLED, strict=True))
_MAX_OFFERED, _MAX_PASSED_OVER, _FURTHER = 200, 64, 16


@dataclass(frozen=True)
class Scope:
    generation: Generation
    studies: Selection | None = None  # None allows all

    def prepare(self) -> None:
        """Work out now what the first queries would wait for."""
        columns = self.generation.columns
        _ = self.reports_with_images, self.values, columns.by_report, columns.rows_of([]), columns.names_patients

    def less(self, rows: Rows) -> Scope:
        mask = self.studies.mask.copy() if self.studies else np.ones(len(self.generation.columns), np.bool_)
        mask[rows] = False
        return Scope(self.generation, Selection(mask))

    def allowed(self, rows: Rows) -> Rows:
        return rows[self.studies.has(rows)] if self.studies else rows

    def filtered(self, filters: Filters, without: Rows) -> Reach:
        columns = self.generation.columns
        if patients := [key for key in map(patient_key, filters.exclude_patient) if key]:
            without = distinct(np.concatenate([without, _among(columns.patients, patients).nonzero()[0]]))
        scope, without = (self.less(without), without[:0]) if len(without) > _MAX_PASSED_OVER else (self, without)
        if list(_masks(columns, filters, slice(0))):
            scope = scope._narrowed(filters)
        return Reach(scope, scope.allowed(np.sort(without)))

    @cached_property
    def images(self) -> Selection | None:
        count, studies = len(self.generation.images), self.studies
        return studies and self._selection(count, studies.has, lambda: studies.mask[:count])

    @cached_property
    def reports(self) -> Selection | None:
        return self.studies and self._reports(images=False)

    @cached_property
    def reports_with_images(self) -> Selection:
        return self._reports(images=True)

    @cached_property
    def values(self) -> FilterValues:
        columns, rows = self.generation.columns, self.studies.mask if self.studies else slice(None)
        labels = {}
        for name, column in _FILTERS.items():
            uses = np.bincount(getattr(columns, column)[rows])
            commonest = (each for code in np.argsort(-uses) if uses[code] for each in columns.labels[column][code])
            labels[name] = sorted(list(dict.fromkeys(commonest))[:_MAX_OFFERED])
        days, ages = columns.days[rows], columns.ages[rows]
        days, ages = days[days > 0], ages[ages >= 0]
        return FilterValues(
            **labels,
            dates=(date.fromordinal(int(days.min())), date.fromordinal(int(days.max()))) if len(days) else None,
            ages=(int(ages.min()), int(ages.max())) if len(ages) else None,
        )

    def _narrowed(self, filters: Filters) -> Scope:
        columns = self.generation.columns

        def passing(rows: Rows | slice) -> Mask:
            mask = next(masks := _masks(columns, filters, rows))
            for each in chain(masks, [self.studies.mask[rows]] if self.studies else []):
                mask &= each
            return mask

        return Scope(self.generation, LazySelection(len(columns), passing, lambda: passing(slice(None))))

    def _reports(self, *, images: bool) -> Selection:
        generation = self.generation
        count, among = (len(generation.images), self.images) if images else (len(generation.columns), self.studies)
        # Not on this scope, which keeps the selection: a cycle would hold its masks until a garbage collection.
        reach = Reach(Scope(generation, self.studies), np.zeros(0, np.int64))

        def has(reports: Rows) -> Mask:
            return np.bincount(reach.studies_with(reports, 1, images=images)[1], minlength=len(reports)) > 0

        def whole() -> Mask:
            mask = np.zeros(len(generation.reports) + 1, np.bool_)  # the last takes those that have no report
            mask[generation.columns.reports.take(among.rows if among else np.arange(count)).astype(np.intp)] = True
            return mask[:-1]

        return self._selection(len(generation.reports), has, whole)

    def _selection(self, size: int, has: Callable[[Rows], Mask], whole: Callable[[], Mask]) -> Selection:
        """A scope without filters serves many queries, so its masks are worth making."""
        return LazySelection(size, has, whole) if isinstance(self.studies, LazySelection) else Selection(whole())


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
        generation, among = self.scope.generation, self.scope.studies
        rows, starts = generation.columns.by_report
        lengths = starts[reports + 1] - starts[reports]
        # A template may be the report of millions, so only those that are still short are read further.
        read = lengths.clip(max=(most + len(self.without)) * (_FURTHER if among else 1))
        while True:
            places, owners = spans(starts[reports], read)
            studies = rows[places]
            kept = (studies < len(generation.images if images else generation.columns)) & ~is_in(studies, self.without)
            if among:
                kept &= among.has(studies)
            studies, owners = studies[kept], owners[kept]
            if not among or not (short := (np.bincount(owners, minlength=len(read)) < most) & (read < lengths)).any():
                break
            read = np.where(short, np.minimum(lengths, _FURTHER * read), read)
        kept = np.arange(len(owners)) - owners.searchsorted(owners) < most
        return studies[kept], owners[kept]

    def count_with(self, report: int) -> int:
        columns = self.scope.generation.columns
        rows, starts = columns.by_report
        studies = self.scope.allowed(rows[starts[report] : starts[report + 1]])
        return len(studies) - int(np.count_nonzero(columns.reports[self.without] == report))


def _masks(columns: Columns, filters: Filters, rows: Rows | slice) -> Iterator[Mask]:
    for name, column in _FILTERS.items():
        if wanted := set(map(label, getattr(filters, name))):
            codes = [code for code, labels in enumerate(columns.labels[column]) if not wanted.isdisjoint(labels)]
            yield _among(getattr(columns, column)[rows], codes)
    if filters.date_from or filters.date_to:
        yield columns.days[rows] >= (filters.date_from or date.min).toordinal()
    if filters.date_to:
        yield columns.days[rows] <= filters.date_to.toordinal()
    if filters.age_min is not None or filters.age_max is not None:
        yield columns.ages[rows] >= (filters.age_min or 0)
    if filters.age_max is not None:
        yield columns.ages[rows] <= filters.age_max
    if filters.has_report is not None:
        yield (columns.reports[rows] >= 0) == filters.has_report
    if filters.abnormal_only:
        yield (columns.abnormal[rows] > 0) | (columns.reports[rows] < 0)


def _among(column: Rows, values: Sequence[int]) -> Mask:
    if not 0 < len(values) < 16:  # for fewer, comparing is several times as fast as looking up
        return np.isin(column, values)
    found: Mask = reduce(np.logical_or, (column == value for value in values))
    return found
