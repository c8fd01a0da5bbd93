"""Vectors, as they pass between the model, the store and the indexes."""

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]


def normalise(vectors: Vectors) -> Vectors:
    """Unit length along the last axis; a zero vector stays zero."""
    unit: Vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), np.float32(1e-12))
    return unit
