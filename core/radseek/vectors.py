"""Vectors, as they pass between the model, the store and the indexes."""

import numpy as np
from numpy.typing import NDArray

from radseek.errors import RadseekError

Vectors = NDArray[np.float32]


def normalise(vectors: Vectors) -> Vectors:
    """Unit length along the last axis; a zero vector stays zero."""
    unit: Vectors = np.divide(vectors, np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12))
    return unit


def finite(vectors: Vectors) -> Vectors:
    if not np.isfinite(vectors).all():
        raise RadseekError("The model gave a vector that is not a number, so it is faulty. Train it again.")
    return vectors
