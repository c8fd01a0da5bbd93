"""The image tower that gradients train: a backbone, pooling, and a projection into the shared space."""

from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, interpolate, layer_norm

from radseek.model.config import ImageTowerConfig, Timm
from radseek.model.networks.clip import ClipImageSide, dual_encoder
from radseek.model.networks.parts import Normalise, TimmMaps, projection

_GLANCE = 16
_VIEW_RANK = 16


class Reading(NamedTuple):
    vectors: Tensor
    features: Tensor  # before the projection
    maps: Tensor | None  # a CLIP has none


class AttentionPool(nn.Module):
    """A map's mean, and beside it a weighted mean for each head. Each head starts out looking at one place."""

    def __init__(self, width: int, places: int, heads: int) -> None:
        super().__init__()
        self.score = nn.Linear(width, heads, bias=False)
        grid = torch.cartesian_prod(*[torch.linspace(-1, 1, round(places**0.5))] * 2)
        self.place = nn.Parameter(-2 * torch.cdist(grid, 1.6 * torch.rand(heads, 2) - 0.8).square())

    def forward(self, maps: Tensor) -> Tensor:
        patches = maps.flatten(2).transpose(1, 2)
        weights = (self.score(patches) + self.place).softmax(1)
        return torch.cat([patches.mean(1), (weights.transpose(1, 2) @ patches).flatten(1)], 1)


def glance(pictures: Tensor) -> Tensor:
    """A picture's rough shape, whatever its brightness and contrast: enough to tell its view."""
    small = adaptive_avg_pool2d(pictures.float().mean(3).unsqueeze(1), _GLANCE).flatten(1)
    return layer_norm(small, (_GLANCE**2,))


class ViewProjection(nn.Module):
    """Each view's low-rank correction to the shared projection. The pixels tell the view, by a gate that is fixed."""

    gate: Tensor
    gate_bias: Tensor

    def __init__(self, width: int, dimension: int, views: int) -> None:
        super().__init__()
        self.register_buffer("gate", torch.zeros(views, _GLANCE**2))
        self.register_buffer("gate_bias", torch.zeros(views))
        self.down = nn.Linear(width, views * _VIEW_RANK)
        self.up = nn.Linear(views * _VIEW_RANK, dimension, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, features: Tensor, pictures: Tensor) -> Tensor:
        shares = ((glance(pictures).unsqueeze(1) * self.gate).sum(2) + self.gate_bias).softmax(1)
        correction: Tensor = self.up(
            (self.down(features).unflatten(1, (-1, _VIEW_RANK)) * shares[..., None]).flatten(1)
        )
        return correction


class ImageTower(nn.Module):
    centre: Tensor
    spread: Tensor

    def __init__(self, config: ImageTowerConfig, folder: Path, backbone: nn.Module | None = None) -> None:
        super().__init__()
        self.normalise, kind = Normalise(config.colours), config.backbone
        self.backbone = backbone or (
            TimmMaps(kind) if isinstance(kind, Timm) else ClipImageSide(dual_encoder(kind, folder))
        )
        heads, self.width = config.attention_heads, config.width * (1 + config.attention_heads)
        self.dimension = (self.width, *config.projection)[-1]
        self.attention = AttentionPool(config.width, config.places, heads) if heads else None
        self.register_buffer("centre", torch.zeros(self.width))
        self.register_buffer("spread", torch.ones(self.width))
        self.projection = projection(self.width, config.projection)
        self.views = ViewProjection(self.width, self.dimension, config.views) if config.views else None

    def read(self, pictures: Tensor) -> Reading:
        features, maps = self.backbone(self.normalise(pictures)), None
        if isinstance(features, list):
            maps = features[-1]
            features = self.attention(maps) if self.attention else maps.mean((2, 3))
        features = (features.float() - self.centre) / self.spread
        vectors = self.projection(features)
        if self.views:
            vectors = vectors + self.views(features, pictures)
        return Reading(vectors.float(), features, maps)

    def forward(self, pictures: Tensor) -> Tensor:
        return self.read(pictures).vectors


class Ensemble(nn.ModuleList):
    """Towers that were trained alike, but on other draws. On few pairs, each overfits in a way of its own."""

    margin = 0

    @classmethod
    def of(cls, config: ImageTowerConfig, folder: Path) -> Ensemble:
        ensemble = cls(ImageTower(config, folder) for _ in range(config.members))
        ensemble.margin = config.margin
        return ensemble

    def forward(self, pictures: Tensor) -> Tensor:
        shown = [pictures]
        if margin := self.margin:
            middle = pictures[:, margin:-margin, margin:-margin].permute(0, 3, 1, 2).float()
            shown.append(interpolate(middle, pictures.shape[1:3], mode="bilinear").permute(0, 2, 3, 1))
        return torch.stack([tower(each) for tower in self for each in shown]).mean(0)
