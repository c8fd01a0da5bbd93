"""The frozen image tower: what is where in a picture, and what is anywhere in it."""

import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, normalize

from radseek.model.config import FrozenTowerConfig
from radseek.model.networks.parts import Normalise, TimmMaps

_WHITENED = 128


class Codebook(nn.Module):
    """How much of a picture resembles each of an archive's typical patches, and how closely its nearest patch does.

    An average over a cell drowns a small thing, such as a clip or a nodule. Here it has a code to itself.
    """

    def __init__(self, width: int, codes: int) -> None:
        super().__init__()
        self.whiten = nn.Linear(width, min(width, _WHITENED))
        self.codes = nn.Linear(min(width, _WHITENED), codes, bias=False)

    def forward(self, patches: Tensor) -> Tensor:
        likeness = self.codes(normalize(self.whiten(patches), dim=2)).relu()
        return torch.cat([likeness.square().mean(1).float().sqrt(), likeness.amax(1).float()], 1)


class FrozenTower(nn.Module):
    """Pictures to features: each block's grid of averages, then each block's codebook."""

    def __init__(self, config: FrozenTowerConfig, maps: TimmMaps | None = None) -> None:
        super().__init__()
        self.normalise, self.maps, self.grid = Normalise(config.colours), maps or TimmMaps(config.backbone), config.grid
        self.codebooks = nn.ModuleList(Codebook(width, config.codes) for width in config.widths if config.codes)

    def forward(self, pictures: Tensor) -> Tensor:
        maps = self.maps(self.normalise(pictures))
        features = [adaptive_avg_pool2d(each.float(), self.grid).flatten(1) for each in maps]
        features += [book(each.flatten(2).transpose(1, 2)) for book, each in zip(self.codebooks, maps, strict=False)]
        return torch.cat(features, 1)
