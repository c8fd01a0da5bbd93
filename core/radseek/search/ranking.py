"""Put studies in order, by all the evidence that each has: its pixels, its report's vector, and its report's words."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from radseek.index.arrays import Rows, distinct
from radseek.index.nearest import Neighbours
from radseek.index.selection import Selection
from radseek.query import Found, Query, sharpen
from radseek.search.phrases import Phrase
from radseek.search.scope import Reach
from radseek.search.verdicts import AFFIRMS, DENIES, SIMILAR, Judgement
from radseek.vectors import Vectors

BY_PIXELS = -1  # in place of a verdict
_PLACE = np.dtype([("row", "i8"), ("score", "f4"), ("verdict", "i1"), ("statement", "i4"), ("sure", "?")])
Places = NDArray[Any]  # the best first
# A ranking is always worked out in these stretches, so that its pages fit together even where a search is inexact.
_STRETCHES = (12, 120, 1200, 12_000)
_MAX_DEPTH, _BY_WORDS = 8192, 96
_WORDS, _AGREEMENT = 0.6, 0.2  # beside the vectors
_SAME_REPORT, _IF_SAME = 0.98, 0.9


@dataclass(frozen=True)
class Question:
    images: Query | None  # for the image index
    reports: Vectors | None  # for the report index
    phrase: Phrase | None = None
    pixel_share: float = 0.3  # of a reported study's likeness
    image: Query | None = None  # beside a phrase: it alone orders the hits that affirm that

    @property
    def is_mixed(self) -> bool:
        """Whether the best need not be the nearest in any one index."""
        return self.reports is not None and bool(self.images or self.phrase)


def page(question: Question, reach: Reach, start: int, end: int) -> Places:
    """With `question.images` the rows are studies, and without it reports."""
    rank: Callable[[Question, Reach, int, int], Places] = _studies if question.images else _reports
    places = np.zeros(0, _PLACE)
    for k in _STRETCHES:
        found = rank(question, reach, k, depth := 3 * k if question.is_mixed else k)
        # Where many of the nearest deny the query, those that are silent lie deeper.
        while (found["verdict"][:k] >= DENIES).any() and depth <= len(found) and depth < _MAX_DEPTH:
            found = rank(question, reach, k, depth := 4 * depth)
        places = (
            np.concatenate([places, found[~np.isin(found["row"], places["row"])]])[:k] if len(places) else found[:k]
        )
        if end <= k or len(places) < k:
            break
    places["score"] = np.minimum.accumulate(places["score"].clip(-1, 1))
    return places[start:end]


def _reports(question: Question, reach: Reach, k: int, depth: int) -> Places:
    assert question.reports is not None
    rows = _likely_reports(question, reach, reach.scope.reports, k, depth)
    rows = rows[reach.studies_with(rows, 1)[1]] if len(reach.without) else rows
    likeness = reach.scope.generation.reports.scores(question.reports, rows)
    judged = question.phrase.judge(rows) if question.phrase else None
    return _in_order(rows, _by_image(question, reach.scope.generation.reports, rows, likeness, judged), judged)


def _studies(question: Question, reach: Reach, k: int, depth: int) -> Places:
    assert question.images
    scope, generation, columns = reach.scope, reach.scope.generation, reach.scope.generation.columns
    by_pixels = _by_pixels(question.images.best(lambda vector: reach.nearest_images(vector, depth)))
    if question.reports is None or scope.reports_with_images.is_empty():
        return by_pixels[:depth]
    likely = _likely_reports(question, reach, scope.reports_with_images, k, depth)
    unreported = columns.reports[by_pixels["row"]] < 0
    rows = distinct(np.concatenate([reach.studies_with(likely, depth, images=True)[0], by_pixels["row"][~unreported]]))
    own = (reports := distinct(columns.reports[rows]).astype(np.int64)).searchsorted(columns.reports[rows])
    of_reports = generation.reports.scores(question.reports, reports)[own]
    likeness = of_reports + question.pixel_share * (
        question.images.scores(generation.images.vectors[rows]) - of_reports
    )
    # The query's own report comes first, whatever the pixels say.
    likeness += (sharpen(of_reports) - likeness).clip(min=0) * _IF_SAME
    judged = question.phrase.judge(reports).take(own) if question.phrase else None
    likeness = _by_image(question, generation.images, rows, likeness, judged)
    reported = _in_order(rows, likeness, judged, of_reports > _SAME_REPORT)
    return _share_places(reported, by_pixels[unreported], unreported.nonzero()[0]) if unreported.any() else reported


def _likely_reports(question: Question, reach: Reach, among: Selection | None, k: int, depth: int) -> Rows:
    assert question.reports is not None
    found = [reach.scope.generation.reports.search(question.reports, depth + len(reach.without), among)[0]]
    if question.phrase:
        found += question.phrase.find(among, max(_BY_WORDS, 2 * k))
    return distinct(np.concatenate(found))


def _by_image(
    question: Question, index: Neighbours, rows: Rows, likeness: Vectors, judged: Judgement | None
) -> Vectors:
    """The words' vector would favour the reports that say nothing else."""
    if not question.image or not judged:
        return likeness
    return np.where(judged.verdicts == AFFIRMS, question.image.scores(index.vectors[rows]), likeness)


def _by_pixels(found: Found) -> Places:
    places = np.zeros(len(found[0]), _PLACE)
    places["row"], places["score"], places["verdict"], places["statement"] = *found, BY_PIXELS, -1
    return places


def _in_order(rows: Rows, likeness: Vectors, judged: Judgement | None, sure: Any = False) -> Places:
    """For a phrase, reports that affirm it score over 0.5, and those that are no match under -0.5."""
    places = _by_pixels((rows, likeness))
    places["verdict"], places["sure"] = SIMILAR, sure
    if judged:
        likeness = likeness + _AGREEMENT * (judged.agreement - likeness)
        tiers = [judged.verdicts == AFFIRMS, judged.verdicts >= DENIES]
        between = (likeness + _WORDS * (2 * judged.support - 1 - likeness)) / 2
        places["score"] = np.select(tiers, [0.75 + likeness / 4, likeness / 4 - 0.75], between)
        places["verdict"], places["statement"], places["sure"] = judged.verdicts, judged.statements, tiers[0]
    return places[np.argsort(-places["score"], kind="stable")]


def _share_places(reported: Places, unreported: Places, due: Rows) -> Places:
    """A study without a report keeps the place that the pixels alone give it, which is `due`.

    But a report that surely matches takes every other place at least, since pixels do not know a rare term.
    """
    matches = int(np.count_nonzero(reported["verdict"] < DENIES))
    sure = int(np.argmin(np.append(reported["sure"], False)))
    turn = np.arange(len(unreported))
    ahead = np.maximum(due - turn, np.minimum(turn + 1, sure)).clip(max=matches)
    if len(reported):  # its score is that of the report that it precedes, so that scores can be compared
        unreported["score"] = reported["score"][ahead.clip(max=max(matches - 1, 0))]
    return np.insert(reported, ahead, unreported)
