"""Run a tower on a GPU, in half precision."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from radseek.errors import UnavailableError
from radseek.results import Runtime
from radseek.vectors import Vectors

log = logging.getLogger("radseek.model")
RUNTIME = Runtime(device="cuda", engine="torch", precision="float16")
# Up to here, launching the kernels takes longer than running them.
_GRAPH_BATCHES = (1, 2, 4, 8)
_COPIED_TOGETHER = 32
_capturing = threading.Lock()  # a process can capture one graph at a time
Run = Callable[[Sequence[Tensor]], Tensor]


class HalfPrecisionTower:
    """With `fixed_shape`, only the batch's size varies, and small batches are replayed as CUDA graphs."""

    def __init__(self, tower: torch.nn.Module, device: str = "cuda", *, fixed_shape: bool = False) -> None:
        self._tower, self._device, self._lock = tower.to(device), device, threading.Lock()
        self._copies = torch.cuda.Stream() if device == "cuda" else None
        self._graphs: dict[int, Run] | None = {} if fixed_shape and device == "cuda" else None

    def __call__(self, *inputs: NDArray[Any]) -> Vectors:
        """A batch that does not fit is halved, and one that overflows is run again in float32."""
        with suppress(torch.OutOfMemoryError):  # left before trying again, since the traceback holds the tensors
            features = self._run(inputs, half=True)
            return features if np.isfinite(features).all() else self._run(inputs, half=False)
        if len(inputs[0]) == 1:
            raise UnavailableError("The GPU has no memory left, even for one item. Is another program using it?")
        halves = zip(*(np.array_split(each, 2) for each in inputs), strict=True)
        return np.concatenate([self(*half) for half in halves])

    def _run(self, inputs: tuple[NDArray[Any], ...], *, half: bool) -> Vectors:
        # Autocast keeps norms and the residual stream in float32, where float16 could overflow.
        # A graph cannot use its cache of cast weights, which is freed when the block ends.
        precision = torch.autocast(self._device, torch.float16, enabled=half, cache_enabled=False)
        with self._lock, torch.inference_mode(), precision:
            # Nothing here waits for the GPU, so each piece is copied while the one before it runs.
            pieces = zip(*(torch.from_numpy(each).split(self._piece(inputs)) for each in inputs), strict=True)
            outputs = [(self._replayed if half else self._eager)(self._copied(piece)) for piece in pieces]
            result: Vectors = torch.cat(outputs).cpu().numpy()
        return result

    @staticmethod
    def _piece(inputs: tuple[NDArray[Any], ...]) -> int:
        """Token ids are too small to be worth it."""
        return _COPIED_TOGETHER if inputs[0].ndim > 2 else len(inputs[0])

    def _copied(self, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
        if not self._copies:
            return tensors
        with torch.cuda.stream(self._copies):
            copies = [each.pin_memory().to(self._device, non_blocking=True) for each in tensors]
        torch.cuda.current_stream().wait_stream(self._copies)
        for each in copies:
            each.record_stream(torch.cuda.current_stream())
        return copies

    def _eager(self, inputs: Sequence[Tensor]) -> Tensor:
        features: Tensor = self._tower(*inputs).float()
        return features

    def _replayed(self, inputs: Sequence[Tensor]) -> Tensor:
        size = next((size for size in _GRAPH_BATCHES if size >= len(inputs[0])), 0)
        if self._graphs is None or not size:
            return self._eager(inputs)
        if size not in self._graphs:
            try:
                self._graphs[size] = _capture(self._eager, [each[[0] * size] for each in inputs])
            except RuntimeError as error:  # as for a tower that reads a value back on the way
                log.info("This tower runs without CUDA graphs (%s).", type(error).__name__)
                self._graphs = None
                return self._eager(inputs)
        return self._graphs[size](inputs)


def _capture(run: Run, slots: Sequence[Tensor]) -> Run:
    """The graph reads its inputs from `slots`, and takes any batch that fits there."""
    for _ in range(3):
        expected = run(slots)
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    # Other threads go on using the GPU meanwhile. The outer block leaves the stream also where a capture fails.
    with (
        _capturing,
        torch.cuda.stream(stream),
        torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"),
    ):
        output = run(slots)

    def replay(inputs: Sequence[Tensor]) -> Tensor:
        for slot, each in zip(slots, inputs, strict=True):
            slot[: len(each)] = each
        graph.replay()
        return output[: len(inputs[0])].clone()

    if not torch.allclose(replay(slots), expected, rtol=1e-2, atol=1e-2, equal_nan=True):
        raise RuntimeError("The graph computes something else.")
    return replay
