"""Find the typical patches of an archive's pictures."""

from collections.abc import Sequence
from itertools import batched
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from radseek.images.picture import Pixels
from radseek.model.networks.frozen import Codebook, FrozenTower
from radseek_training.device import autocast, training_device

_PATCHES = 60_000
_ROUNDS = 4


@torch.no_grad()
def fit_codebooks(tower: FrozenTower, squares: Sequence[Pixels]) -> None:
    device, blocks = training_device(), []
    tower.to(device)
    for batch in batched(squares, 8):
        with autocast(device):
            maps = tower.maps(tower.normalise(torch.from_numpy(np.stack(batch)).to(device)))
        blocks.append([_some(each.movedim(1, 3).flatten(0, 2), _PATCHES * len(batch) // len(squares)) for each in maps])
    for codebook, patches in zip(tower.codebooks, zip(*blocks, strict=True), strict=True):
        _fit(cast(Codebook, codebook), torch.cat(patches).float())
    tower.cpu()


def _fit(codebook: Codebook, patches: Tensor) -> None:
    """Whiten the patches, then cluster their directions."""
    power, axes = (each[..., -codebook.whiten.out_features :] for each in torch.linalg.eigh(torch.cov(patches.T)))
    codebook.whiten.weight.copy_((axes / (power + 0.1 * power.mean() + 1e-8).sqrt()).T)
    codebook.whiten.bias.copy_(-codebook.whiten.weight @ patches.mean(0))
    points = normalize(codebook.whiten(patches)).cpu()  # a GPU adds up in no fixed order
    codes = points[torch.randint(len(points), (codebook.codes.out_features,))]
    for _ in range(_ROUNDS):
        nearest = torch.cat([(part @ codes.T).argmax(1) for part in points.split(4096)])
        codes = normalize((1e-3 * codes).index_add_(0, nearest, points))
    codebook.codes.weight.copy_(codes)


def _some(rows: Tensor, count: int) -> Tensor:
    return rows[torch.randperm(len(rows))[:count]]
