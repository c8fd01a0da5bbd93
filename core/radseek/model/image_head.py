"""From an image tower's features to the shared space, by way of the picture's view."""

from dataclasses import dataclass

import numpy as np

from radseek.vectors import Vectors


@dataclass(frozen=True)
class Views:
    """The kinds of picture that an archive has (frontal and lateral, say), told apart by their pixels."""

    gate: Vectors  # views x features
    gate_bias: Vectors
    mean: Vectors  # views x features
    scale: Vectors

    def standardise(self, features: Vectors) -> tuple[Vectors, Vectors]:
        """Each picture's share in each view, and how it differs from the usual picture of its view."""
        logits = np.einsum("nf,vf->nv", features, self.gate) + self.gate_bias
        shares = np.exp(logits - logits.max(1, keepdims=True))
        shares /= shares.sum(1, keepdims=True)
        mean, scale = (np.einsum("nv,vf->nf", shares, each) for each in (self.mean, self.scale))
        return shares, (features - mean) / scale


@dataclass(frozen=True)
class ImageHead(Views):
    projection: Vectors  # views x dimensions x features
    bias: Vectors
    gains: Vectors  # it was fitted to give the text side's vector, times these

    def __call__(self, features: Vectors) -> Vectors:
        shares, standard = self.standardise(features)
        vectors = np.tile(self.bias, (len(features), 1))
        for share, projection in zip(shares.T, self.projection, strict=True):
            if (rows := share > 1e-4).any():
                # Not BLAS, whose threads would spin against the tower's for long after a product this small.
                vectors[rows] += share[rows, None] * np.einsum("nf,df->nd", standard[rows], projection)
        return vectors
