"""Nearest neighbours by inner product, on FAISS."""

import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from radseek.vectors import Vectors, finite

_GPU_MAX_K = 2048
# FAISS's GPU resources are not thread-safe, even for reads.
_gpu_lock = threading.RLock()


@cache
def _gpu_resources() -> Any:
    resources = faiss.StandardGpuResources()
    resources.setTempMemory(256 * 2**20)
    return resources


class Neighbours:
    def __init__(self, index: Any) -> None:
        self._index = index
        self._gpu_index: Any = None

    @classmethod
    def empty(cls, dimension: int) -> "Neighbours":
        return cls(faiss.IndexFlatIP(dimension))

    @classmethod
    def read(cls, path: Path, *, gpu: bool) -> "Neighbours":
        with path.open("rb") as file:  # through Python, so that a file that has gone is an OSError
            neighbours = cls(faiss.read_index(faiss.PyCallbackIOReader(file.read)))
        # StandardGpuResources() succeeds without a GPU, so count them.
        if gpu and len(neighbours) and faiss.get_num_gpus():
            with _gpu_lock, suppress(RuntimeError):  # where the GPU has no room, the CPU searches
                neighbours._gpu_index = faiss.index_cpu_to_gpu(_gpu_resources(), 0, neighbours._index)
        return neighbours

    def __len__(self) -> int:
        return int(self._index.ntotal)

    def __del__(self) -> None:
        if self._gpu_index is not None:
            with _gpu_lock:
                self._gpu_index = None

    @property
    def on_gpu(self) -> bool:
        return self._gpu_index is not None

    def add(self, vectors: Vectors) -> None:
        self._index.add(finite(vectors))

    def only(self, rows: NDArray[np.bool_]) -> "Neighbours":
        index = faiss.clone_index(self._index)
        index.remove_ids(np.flatnonzero(~rows))
        return Neighbours(index)

    def write(self, path: Path) -> None:
        with path.open("wb") as file:  # through Python, so that a full disk is an OSError
            faiss.write_index(self._index, faiss.PyCallbackIOWriter(file.write))

    def search(self, vector: Vectors, k: int, allowed: NDArray[np.bool_] | None = None) -> list[tuple[int, float]]:
        """The best `k` rows with their scores, among those that the mask allows."""
        k, query = min(k, len(self)), finite(vector)[None]
        if not k:
            return []
        if allowed is not None:  # GPU indexes accept a selector and ignore it
            bitmap = np.packbits(allowed, bitorder="little")
            selector = faiss.IDSelectorBitmap(len(bitmap), faiss.swig_ptr(bitmap))
            scores, rows = self._index.search(query, k, params=faiss.SearchParameters(sel=selector))
        elif self.on_gpu and k <= _GPU_MAX_K:
            with _gpu_lock:
                scores, rows = self._gpu_index.search(query, k)
        else:
            scores, rows = self._index.search(query, k)
        # FAISS pads short results with -1.
        return [(row, score) for row, score in zip(rows[0].tolist(), scores[0].tolist(), strict=True) if row >= 0]
