"""Run a tower on a GPU, in half precision."""

from contextlib import suppress
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from radseek.errors import UnavailableError
from radseek.results import Runtime
from radseek.vectors import Vectors

RUNTIME = Runtime(device="cuda", engine="torch", precision="float16")


class HalfPrecisionTower:
    def __init__(self, tower: torch.nn.Module, device: str = "cuda") -> None:
        self._tower, self._device = tower.to(device), device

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
        with torch.inference_mode(), torch.autocast(self._device, torch.float16, enabled=half):
            features = self._tower(*(torch.from_numpy(each).to(self._device) for each in inputs))
        result: Vectors = features.float().cpu().numpy()
        return result
