"""Which studies a search may return. Filters and deletions both come down to this."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property, reduce

import numpy as np

from radseek.facts import label
from radseek.index.arrays import Mask, Rows, spans
from radseek.index.columns import LABELLED, Columns, patient_key
from radseek.index.generation import Generation
from radseek.index.nearest import Selection
from radseek.options import Filters
from radseek.results import FilterValues

_FILTERS = dict(zip(("modality", "body_part", "view", "sex"), LABELLED, strict=True))
_MAX_OFFERED = 200


@dataclass(frozen=True)
class Scope:
    generation: Generation
    mask: Mask | None = None  # over the studies; None allows all

    def prepare(self) -> None:
        """Work out now what the first queries would wait for."""
        _ = (
            self.reports_with_images,
            self.values,
            self.generation.columns.by_report,
            self.generation.columns.rows_of([]),
        )

    def narrowed(self, filters: Filters, without: Rows) -> "Scope":
        masks = list(_masks(self.generation.columns, filters))
        if not masks and not len(without):
            return self
        mask = np.ones(len(self.generation.columns), np.bool_) if self.mask is None else self.mask.copy()
        for each in masks:
            mask &= each
        mask[without] = False
        return Scope(self.generation, mask)

    @cached_property
    def images(self) -> Selection | None:
        return None if self.mask is None else Selection(self.mask[: len(self.generation.images)])

    @cached_property
    def reports(self) -> Selection | None:
        return None if self.mask is None else self._reports_of(self.mask.nonzero()[0])

    @cached_property
    def reports_with_images(self) -> Selection:
        return self._reports_of(self.images.rows if self.images else np.arange(len(self.generation.images)))

    def studies_with(self, reports: Rows, most: int, *, images: bool = False) -> tuple[Rows, Rows]:
        """The first few studies of each report, or of those that have images; and whose each is, by its place."""
        rows, starts = self.generation.columns.by_report
        lengths = starts[reports + 1] - starts[reports]
        places, owners = spans(starts[reports], lengths if self.mask is not None else lengths.clip(max=most))
        studies = rows[places]
        kept = studies < len(self.generation.images if images else self.generation.columns)
        if self.mask is not None:
            kept &= self.mask[studies]
        studies, owners = studies[kept], owners[kept]
        kept = np.arange(len(owners)) - np.flatnonzero(firsts := np.diff(owners, prepend=-1) > 0)[firsts.cumsum() - 1]
        return studies[kept < most], owners[kept < most]

    def count_with(self, report: int) -> int:
        rows, starts = self.generation.columns.by_report
        studies = rows[starts[report] : starts[report + 1]]
        return len(studies) if self.mask is None else int(np.count_nonzero(self.mask[studies]))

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
    if filters.exclude_patient:
        yield ~_among(columns.patients, [key for key in map(patient_key, filters.exclude_patient) if key])


def _among(column: Rows, values: Sequence[int]) -> Mask:
    if not 0 < len(values) < 16:  # for fewer, comparing is several times as fast as looking up
        return np.isin(column, values)
    found: Mask = reduce(np.logical_or, (column == value for value in values))
    return found
