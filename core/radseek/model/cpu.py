"""Run a tower on the CPU, compiled by OpenVINO at the precision that the processor does well."""

import logging
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from radseek.digest import digest
from radseek.durable import staging
from radseek.machine import cache_folder, processors
from radseek.results import Runtime
from radseek.vectors import Vectors

# Importing OpenVINO reports to its makers, unless this module is missing; then it uses a stub of its own.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino  # noqa: E402

log = logging.getLogger("radseek.model")
_MAX_STREAMS = 8
_PRECISIONS = {"bf16": "bfloat16", "f16": "float16", "f32": "float32"}


@cache
def _core() -> Any:
    return openvino.Core()


def runtime() -> Runtime:
    precision = _core().get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name()
    return Runtime(device="cpu", engine="openvino", precision=_PRECISIONS.get(precision, precision))


class CompiledTower:
    """`key` names the weights; `load` gives the torch module, and is called only if no conversion is cached."""

    def __init__(self, key: str, load: Callable[[], Any], example: Sequence[NDArray[Any]], free_axes: int) -> None:
        folder = cache_folder() / digest(key, openvino.__version__)
        try:
            graph = _core().read_model(folder / "tower.xml")
        except RuntimeError:  # absent or damaged
            graph = _convert(load(), example, free_axes)
            with suppress(OSError, RuntimeError):  # without a cache, starts are only slower
                with staging(folder) as draft:
                    openvino.save_model(graph, draft / "tower.xml", compress_to_fp16=False)
                graph = _core().read_model(folder / "tower.xml")  # it rounds a little differently, as later runs will
        self._graph, self._fixed, self._lock = graph, free_axes == 1, threading.Lock()
        self._together = self._compile(streams=1).create_infer_request()

    def __call__(self, *inputs: NDArray[Any]) -> Vectors:
        with self._lock:
            if not self._fixed:
                return np.asarray(self._together.infer(inputs)[0])
            items = [[each[None] for each in item] for item in zip(*inputs, strict=True)]
            if len(items) < max(2, _streams()):
                return np.concatenate([self._together.infer(item)[0] for item in items])
            outputs: dict[int, Vectors] = {}
            self._apart.set_callback(lambda done, place: outputs.update({place: done.get_output_tensor().data.copy()}))
            for place, item in enumerate(items):
                self._apart.start_async(item, place)
            self._apart.wait_all()
            return np.concatenate([outputs[place] for place in range(len(items))])

    @cached_property
    def _apart(self) -> Any:
        """Threads that each take an item of their own never wait for each other."""
        return openvino.AsyncInferQueue(self._compile(_streams()), 2 * _streams())

    def _compile(self, streams: int) -> Any:
        # Pinned threads would queue on the same processors as the decoders and any other model.
        options = {"NUM_STREAMS": str(streams), "INFERENCE_NUM_THREADS": processors(), "ENABLE_CPU_PINNING": False}
        return _core().compile_model(self._graph, "CPU", options)


@cache
def _streams() -> int:
    return min(processors(), _MAX_STREAMS)


def _convert(tower: Any, example: Sequence[NDArray[Any]], free_axes: int) -> Any:
    import torch

    log.info("Compiling a tower for the CPU; later starts reuse it.")
    if free_axes == 1:  # one item at a time is a tenth faster, and a vector then never depends on its batch
        example, free_axes = [each[:1] for each in example], 0
    inputs = tuple(map(torch.from_numpy, example))
    shapes = [[-1] * free_axes + list(each.shape[free_axes:]) for each in example]
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # of torch's and OpenVINO's insides, which a user cannot act on
        return openvino.convert_model(tower, example_input=inputs, input=shapes, dynamo=True)
