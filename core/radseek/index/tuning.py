"""Choose how much of a large index a search reads, by the recall of a sample of queries."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from radseek.index.nearest import Neighbours, Tuning
from radseek.vectors import Vectors

RECALL = 0.995  # at 10. Queries that were not in the sample get a little less.
_K = 10
_SHORTLISTS = (64, 128, 256, 512, 1024)
_CODES_FOR_A_PLACE = 80  # scanning so many codes takes as long as one more place on the shortlist


def tune(neighbours: Neighbours, kinds: Sequence[Vectors]) -> Tuning:
    """The cheapest setting at which each kind of query has its recall."""
    if not (whole := neighbours.tuning).probes:
        return whole
    asked = [(queries, tenth_best(neighbours.vectors, queries)) for queries in kinds if len(queries)]
    ladder = sorted({round(each) for each in np.geomspace(4, whole.probes, 32)})

    @cache
    def measured(shortlist: int, probes: int) -> Tuning:
        neighbours.tuning = tuning = whole.model_copy(update={"probes": probes, "shortlist": shortlist})
        lowest = min(recall([neighbours.search(query, _K)[1] for query in queries], bars) for queries, bars in asked)
        return tuning.model_copy(update={"recall": round(lowest, 4)})

    def cost(tuning: Tuning) -> float:
        return len(neighbours) * tuning.probes / whole.probes + _CODES_FOR_A_PLACE * tuning.shortlist

    def suffices(shortlist: int, probes: int) -> bool:
        return measured(shortlist, probes).recall >= RECALL

    best = None
    for shortlist in reversed(_SHORTLISTS):
        # A shorter shortlist is worth trying only with so few more probes that it comes out cheaper.
        trials = (whole.model_copy(update={"probes": probes, "shortlist": shortlist}) for probes in ladder)
        cheaper = [trial.probes for trial in trials if not best or cost(trial) < cost(best)]
        if (place := bisect_left(cheaper, True, key=partial(suffices, shortlist))) == len(cheaper):
            break
        best = measured(shortlist, cheaper[place])
    neighbours.tuning = best or measured(_SHORTLISTS[-1], whole.probes)
    return neighbours.tuning


def tenth_best(vectors: Vectors, queries: Vectors) -> Vectors:
    """Each query's tenth highest score, by exact search."""
    best = np.full((len(queries), _K), -np.inf, np.float32)
    for start in range(0, len(vectors), 2**14):
        scores = queries @ vectors[start : start + 2**14].T
        better = (scores.max(1) > best.min(1)).nonzero()[0]
        best[better] = np.partition(np.hstack([best[better], scores[better]]), -_K)[:, -_K:]
    lowest: Vectors = best.min(1)
    return lowest


def recall(found: Sequence[Vectors], bars: Vectors) -> float:
    """By the scores, since one duplicate is as good as another."""
    return float(np.mean([(scores >= bar - 1e-6).sum() / _K for scores, bar in zip(found, bars, strict=True)]))
