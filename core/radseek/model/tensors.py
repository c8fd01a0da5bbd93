"""Keep a dataclass of arrays in a safetensors file."""

from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load, save


def save_arrays(head: Any, path: Path) -> None:
    path.write_bytes(save({name: np.ascontiguousarray(array) for name, array in vars(head).items()}))


def load_arrays[Head](kind: type[Head], path: Path) -> Head:
    return kind(**load(path.read_bytes()))
