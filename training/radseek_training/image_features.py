"""The training pictures as a kernel, in which a study is the mean of its pictures."""

import torch
from torch import Tensor

from radseek.model.image_head import ImageHead, Views
from radseek.vectors import Vectors

# Half of what a picture teaches goes to every view, and half to its own alone.
_SHARED = 0.5


class ImageFeatures:
    def __init__(self, features: Vectors, owners: Tensor, views: Views) -> None:
        self.owners, self._views = owners, views
        self._shares, self._standard = map(torch.from_numpy, views.standardise(features))

    def pool(self, rows: Tensor) -> Tensor:
        """From a row for each picture to their mean for each study."""
        counts = torch.bincount(self.owners)
        return rows.new_zeros(len(counts), rows.shape[1]).index_add_(0, self.owners, rows) / counts[:, None]

    def kernel(self) -> Tensor:
        """Pictures x studies."""
        parts = (shares[:, None] * (self._standard @ self._studies(shares).T) for shares in self._shares.T)
        return sum(parts, torch.zeros(()))

    def head(self, weights: Tensor, bias: Tensor) -> ImageHead:
        """The head that maps a picture as `kernel @ weights + bias` does. It keeps no study's own features."""
        projection = torch.stack([weights.T @ self._studies(shares) for shares in self._shares.T])
        return ImageHead(**vars(self._views), projection=projection.numpy(), bias=bias.numpy())

    def _studies(self, shares: Tensor) -> Tensor:
        """The studies as a picture of one view sees them, given every picture's share in that view."""
        weights = (_SHARED + (1 - _SHARED) * shares) / self._standard.shape[1]
        return self.pool(weights[:, None] * self._standard)
