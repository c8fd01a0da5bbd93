"""The training pictures as a kernel."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from radseek.model.config import FrozenTowerConfig
from radseek.model.image_head import ImageHead, Views
from radseek.vectors import Vectors
from radseek_training.closed_form.regression import Linear

# This much of what a picture teaches goes to every view, and the rest to its own alone.
_SHARED = 0.3
# The shares of the kernel: of the grids, of the codes' averages, and of their maxima.
_GRID, _AVERAGES, _MAXIMA = 0.4, 0.35, 0.25


def balance(views: Views, tower: FrozenTowerConfig) -> Views:
    """Give each kind of feature its share, however many of them there are."""
    cells, books = sum(tower.widths) * tower.grid**2, len(tower.widths)
    per_book = np.repeat([_AVERAGES, _MAXIMA], tower.codes) / max(1, tower.codes * books)
    shares = np.concatenate([np.full(cells, _GRID / cells), np.tile(per_book, books)])
    return replace(views, scale=views.scale / np.sqrt(shares / shares.mean(), dtype=np.float32))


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

    def head(self, fitted: Linear, gains: Tensor) -> ImageHead:
        """The head that maps a picture as `fitted` maps its row of the kernel. It keeps no picture's own features."""
        projection = torch.stack([fitted.weights.T * bearing @ self._standard for bearing in self._bearing.T])
        views = self._views
        return ImageHead(
            views.gate, views.gate_bias, views.mean, views.scale, projection.numpy(), fitted.bias.numpy(), gains.numpy()
        )
