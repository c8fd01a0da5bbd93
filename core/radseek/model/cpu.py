"""Run a tower on the CPU, compiled by OpenVINO at the precision that the processor does well."""

import logging
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from numpy.typing import NDArray

from radseek.digest import digest
from radseek.durable import staging
from radseek.machine import cache_folder
from radseek.results import Runtime
from radseek.vectors import Vectors

# Importing OpenVINO reports to its makers, unless this module is missing; then it uses a stub of its own.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino  # noqa: E402

log = logging.getLogger("radseek.model")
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
        # Pinned threads would queue on the same processors as the decoders and any other model.
        options = {"PERFORMANCE_HINT": "LATENCY", "ENABLE_CPU_PINNING": False}
        self._request = _core().compile_model(graph, "CPU", options).create_infer_request()
        self._lock = threading.Lock()

    def __call__(self, *inputs: NDArray[Any]) -> Vectors:
        with self._lock:
            features: Vectors = self._request.infer(inputs)[0]
        return features


def _convert(tower: Any, example: Sequence[NDArray[Any]], free_axes: int) -> Any:
    import torch

    log.info("Compiling a tower for the CPU; later starts reuse it.")
    shapes = [[-1] * free_axes + list(each.shape[free_axes:]) for each in example]
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # the tracer warns about every check of a shape
        return openvino.convert_model(tower, example_input=tuple(map(torch.from_numpy, example)), input=shapes)
