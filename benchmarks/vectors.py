"""One query at a time, as a service gets them. The queries are new: a third each of reports, findings and studies."""

import time
from collections.abc import Callable
from functools import partial
from statistics import mean

import faiss
import numpy as np

from benchmarks.archive import around, current, grown
from benchmarks.bench import Bench, show
from radseek.index.selection import Selection
from radseek.index.tuning import recall, tenth_best
from radseek.model import Model
from radseek.reports import Report
from radseek.vectors import Vectors

COUNT = 1_000_000


def run(bench: Bench) -> None:
    images, kinds = current(grown(bench, COUNT)).images, _queries(bench)
    queries, flat = np.concatenate(kinds), faiss.IndexFlatIP(images.vectors.shape[1])
    flat.add(images.vectors)
    print(f"  {images.tuning}")

    def ours(mask: np.ndarray | None, query: Vectors) -> Vectors:
        return images.search(query, 10, None if mask is None else Selection(mask))[1]

    def by_faiss(mask: np.ndarray | None, query: Vectors) -> object:
        selection = None if mask is None else Selection(mask)
        return flat.search(query[None], 10, params=selection and faiss.SearchParameters(sel=selection.selector))

    def by_numpy(mask: np.ndarray, query: Vectors) -> object:
        scores = images.vectors[rows := np.flatnonzero(mask)] @ query
        best = np.argpartition(-scores, 10)[:10]
        return rows[best[np.argsort(-scores[best])]]

    for share in (1, 0.5, 0.01, 0.0001):
        mask = None if share == 1 else np.random.default_rng(0).random(COUNT) < share
        peers = [by_faiss] if mask is None else [by_faiss, by_numpy]
        asked = queries[::10] if share > 0.1 else queries
        exact = min(_milliseconds(partial(peer, mask), asked) for peer in peers)
        allowed = images.vectors if mask is None else images.vectors[mask]
        found = [recall([ours(mask, query) for query in each], tenth_best(allowed, each)) for each in kinds]
        note = f"recall@10 {mean(found):.4f}; of the worst kind {min(found):.4f}"
        show(
            "no filter" if mask is None else f"a filter that keeps {share:.2%}",
            _milliseconds(partial(ours, mask), queries),
            exact,
            "ms",
            note,
        )


def _queries(bench: Bench) -> list[Vectors]:
    real, model, rng = current(bench.index), Model(bench.model), np.random.default_rng(3)
    reports, studies = (
        next(around(each.vectors, rng.integers(len(each), size=300), 4)) for each in (real.reports, real.images)
    )
    findings = sorted(
        {text for study in bench.studies for text in Report(str(study.text)).findings},
        key=lambda text: (len(text), text),
    )
    return [reports, model.encode_reports(list(map(Report, findings[:300]))), model.like_study(studies).vector]


def _milliseconds(search: Callable[[Vectors], object], queries: Vectors) -> float:
    search(queries[0])
    began = time.perf_counter()
    for query in queries:
        search(query)
    return 1000 * (time.perf_counter() - began) / len(queries)
