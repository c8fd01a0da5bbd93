"""Run a tower on a GPU, in half precision."""

from typing import Any

import torch
from numpy.typing import NDArray

from radseek.results import Runtime
from radseek.vectors import Vectors

RUNTIME = Runtime(device="cuda", engine="torch", precision="float16")


class HalfPrecisionTower:
    def __init__(self, tower: torch.nn.Module, device: str = "cuda") -> None:
        self._tower, self._device = tower.to(device), device

    def __call__(self, *inputs: NDArray[Any]) -> Vectors:
        # Autocast keeps norms and the residual stream in float32, where float16 could overflow.
        with torch.inference_mode(), torch.autocast(self._device, torch.float16):
            features = self._tower(*(torch.from_numpy(each).to(self._device) for each in inputs))
        result: Vectors = features.float().cpu().numpy()
        return result
