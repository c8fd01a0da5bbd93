"""The training pictures as a kernel."""

import torch
from torch import Tensor

from radseek.model.image_head import ImageHead, Views
from radseek.vectors import Vectors

# This much of what a picture teaches goes to every view, and the rest to its own alone.
_SHARED = 0.3


class ImageFeatures:
    def __init__(self, features: Vectors, owners: Tensor, views: Views) -> None:
        self.owners, self._views = owners, views
        self._shares, self._standard = map(torch.from_numpy, views.standardise(features))
        # How much each picture tells about each view.
        self._bearing = (_SHARED + (1 - _SHARED) * self._shares) / features.shape[1]

    def pool(self, rows: Tensor) -> Tensor:
        """From a row for each picture to their mean for each study."""
        counts = torch.bincount(self.owners)
        return rows.new_zeros(len(counts), rows.shape[1]).index_add_(0, self.owners, rows) / counts[:, None]

    def kernel(self) -> Tensor:
        """Pictures x pictures, with about 1 on the diagonal."""
        return (self._standard @ self._standard.T).mul_(self._shares @ self._bearing.T)

    def head(self, weights: Tensor, bias: Tensor) -> ImageHead:
        """The head that maps a picture as `kernel @ weights + bias` does. It keeps no picture's own features."""
        projection = torch.stack([weights.T * bearing @ self._standard for bearing in self._bearing.T])
        return ImageHead(**vars(self._views), projection=projection.numpy(), bias=bias.numpy())
