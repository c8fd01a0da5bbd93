"""Nearest neighbours by inner product, on FAISS: exact while that is fast, and else by way of a shortlist."""

import threading
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self

import faiss
import numpy as np
from pydantic import BaseModel, Field

from radseek.index import arrays
from radseek.index.arrays import Mask, Rows, some_rows
from radseek.index.selection import Selection
from radseek.query import Found
from radseek.vectors import Vectors, finite

MAX_EXACT_NUMBERS = 2**22  # rows x dimensions; scanning so many takes about half a millisecond
_GPU_MAX_K = 2048
_TRAINING_ROWS_IN_A_LIST = 40
_MORE_IF_FILTERED = 1.5  # what a filter leaves may lie far from the query, where lists tell less
_CODES_FOR_A_ROW = 16  # scanning so many codes takes as long as fetching one row's vector
_SAMPLE, _IN_CACHE = 2**13, 1024
_TO_SPARE = 1.5
_LONGER_IF_FAR = 8  # far from a query, rows score much alike, and their codes order them less well
# FAISS's GPU resources are not thread-safe, even for reads.
_gpu_lock = threading.RLock()


@cache
def _gpu_resources() -> Any:
    resources = faiss.StandardGpuResources()
    resources.setTempMemory(256 * 2**20)
    return resources


class Tuning(BaseModel, frozen=True):
    """How an index finds its rows."""

    kind: str = Field("Flat", description="As FAISS's index factory names it.")
    probes: int = Field(0, description="How many lists a search reads.")
    shortlist: int = Field(0, description="How many rows it then scores exactly.")
    recall: float = Field(1, description="The share of the true top 10 that the builder's sample of queries found.")


class Neighbours:
    def __init__(self, vectors: Vectors, index: Any, tuning: Tuning) -> None:
        self.vectors, self._index, self.tuning = vectors, index, tuning
        self._gpu_index: Any = None

    @classmethod
    def read(cls, stem: Path, tuning: Tuning, *, gpu: bool) -> Self:
        # Through Python, so that a file that has gone is an OSError.
        with stem.with_suffix(".faiss").open("rb") as file:
            index = faiss.read_index(faiss.PyCallbackIOReader(file.read))
        neighbours = cls(arrays.load(stem.with_suffix(".npy")), index, tuning)
        # StandardGpuResources() succeeds without a GPU, so count them.
        if gpu and len(neighbours) and not tuning.probes and faiss.get_num_gpus():
            with _gpu_lock, suppress(RuntimeError):  # where the GPU has no room, the CPU searches
                neighbours._gpu_index = faiss.index_cpu_to_gpu(_gpu_resources(), 0, index)
        return neighbours

    def __len__(self) -> int:
        return len(self.vectors)

    def __del__(self) -> None:
        if self._gpu_index is not None:
            with _gpu_lock:
                self._gpu_index = None

    @property
    def on_gpu(self) -> bool:
        return self._gpu_index is not None

    def search(self, vector: Vectors, k: int, among: Selection | None = None) -> Found:
        """The best `k` rows, or all that there are. Of equal ones, the first comes first."""
        query = finite(vector)[None]
        if not among or (rows := self._sifted(query, k, among)) is None:
            among = among if among and among.count < len(self) else None
            if not (k := min(k, among.count if among else len(self))):
                return np.zeros(0, np.int64), np.zeros(0, np.float32)
            rows = self._candidates(query, k, among)
        scores = self.scores(vector, rows)
        if len(rows) > 256 + k:
            kept = (scores >= np.partition(scores, -k)[-k]).nonzero()[0]
            rows, scores = rows[kept], scores[kept]
        order = np.lexsort((rows, -scores))[:k]
        return rows[order], scores[order]

    def scores(self, vector: Vectors, rows: Rows) -> Vectors:
        """Exact. One matrix product would round equal rows differently, and leave threads spinning."""
        if len(rows) > _IN_CACHE:
            return np.concatenate([self.scores(vector, some) for some in arrays.pieces(rows, _IN_CACHE)])
        scores: Vectors = np.vecdot(self.vectors.take(rows, 0), vector)
        return scores

    def _candidates(self, query: Vectors, k: int, among: Selection | None) -> Rows:
        if self.tuning.probes:
            return self._shortlist(query, k, among)
        if among:  # GPU indexes accept a selector and ignore it
            return among.rows
        if self.on_gpu and k <= _GPU_MAX_K:
            with _gpu_lock:
                return np.asarray(self._gpu_index.search(query, k)[1][0])
        return np.asarray(self._index.search(query, k)[1][0])

    def _effort(self, k: int) -> tuple[int, float]:
        """The shortlist's length, and how many lists are read for it."""
        lists, wanted = self._index.nlist, max(self.tuning.shortlist, 3 * k)
        return wanted, min(lists, max(self.tuning.probes * max(1, k / 50) ** 0.5, 8 * wanted * lists / len(self)))

    def _sifted(self, query: Vectors, k: int, among: Selection) -> Rows | None:
        """The shortlist, without a look at every row: what a filter leaves of a longer one. None if that is too few."""
        if not self.tuning.probes or not among.would_ask(_SAMPLE):
            return None
        (wanted, probes), allowed = self._effort(k), among.has(self._sample[0])
        if not allowed.any() or not among.would_ask(length := round(_TO_SPARE * wanted / allowed.mean())):
            return None
        probes, far = self._probes_among(query, probes, allowed, allowed.mean())
        while not far and among.would_ask(length):
            rows = self._nearest_codes(query, length, round(probes))
            if len(rows := rows[among.has(rows)]) >= wanted:
                return rows[:wanted]
            length = round(_TO_SPARE * length * wanted / max(1, len(rows)))
        return None

    def _nearest_codes(self, query: Vectors, count: int, probes: int, among: Selection | None = None) -> Rows:
        parameters = faiss.SearchParametersIVF(nprobe=probes, sel=among and among.selector)
        rows: Rows = self._index.search(query, count, params=parameters)[1][0]
        return rows[rows >= 0]  # FAISS pads short results with -1

    def _shortlist(self, query: Vectors, k: int, among: Selection | None) -> Rows:
        lists, (wanted, probes) = self._index.nlist, self._effort(k)
        if among:
            if among.count * _CODES_FOR_A_ROW < len(self) * probes / lists or among.count <= 4 * wanted:
                return among.rows
            probes, far = self._probes_among(query, probes, among.has(self._sample[0]), among.count / len(self))
            wanted *= _LONGER_IF_FAR if far else 1
            if among.count * _CODES_FOR_A_ROW < len(self) * probes / lists:
                return among.rows
        for nprobe in (round(probes), lists):  # the lists may hold fewer than their share
            if len(rows := self._nearest_codes(query, wanted, nprobe, among)) >= k:
                return rows
        return among.rows if among else np.arange(len(self))

    def _probes_among(self, query: Vectors, probes: float, of_sample: Mask, share: float) -> tuple[float, bool]:
        """A filter that keeps one row in 16 needs twice as many. Also whether its rows lie far from the query."""
        lists, probes = self._sample[1], min(self._index.nlist, _MORE_IF_FILTERED * probes)
        order = self._index.quantizer.search(query, self._index.nlist)[1][0]
        allowed = lists[of_sample]
        met, plainly = (np.bincount(each, minlength=len(order))[order].cumsum() for each in (allowed, lists))
        # The lists that it takes to meet enough of the filter's rows; where those are far, more must be met.
        if_near, if_far = (1 + met.searchsorted(plainly[round(probes) - 1] * share ** np.array([0.75, 0.5]))).tolist()
        far = if_far > 2 * probes / share**0.5
        return max(probes, min(len(order), _MORE_IF_FILTERED * if_far if far else if_near)), far

    @cached_property
    def _sample(self) -> tuple[Rows, Rows]:
        """Some rows, and the list that each is in."""
        rows = some_rows(len(self), _SAMPLE)
        return rows, self._index.quantizer.assign(self.vectors[rows], 1)[:, 0]


def write_neighbours(stem: Path, dimension: int, batches: Iterable[Vectors]) -> Neighbours:
    """The vectors, and a FAISS index whose kind follows their number. Until it is tuned, it reads every list."""
    with arrays.appending(stem.with_suffix(".npy"), np.float32, dimension) as append:
        for batch in batches:
            append(finite(batch))
    vectors, tuning = arrays.load(stem.with_suffix(".npy")), Tuning()
    if vectors.size > MAX_EXACT_NUMBERS:
        # Four bits for each number. With half as many, the shortlist must be ten times as long.
        lists = 2 ** round(np.log2(len(vectors)) / 2)
        tuning = Tuning(kind=f"IVF{lists},PQ{dimension}x4fsr", probes=lists, shortlist=1024)
    index = faiss.index_factory(dimension, tuning.kind, faiss.METRIC_INNER_PRODUCT)
    if tuning.probes:
        index.train(vectors[some_rows(len(vectors), _TRAINING_ROWS_IN_A_LIST * tuning.probes)])
    for start in range(0, len(vectors), 2**17):
        index.add(vectors[start : start + 2**17])
    with stem.with_suffix(".faiss").open("wb") as file:  # through Python, so that a full disk is an OSError
        faiss.write_index(index, faiss.PyCallbackIOWriter(file.write))
    return Neighbours(vectors, index, tuning)
