"""The correspondence autoencoder: each side's code must also rebuild features (Feng, Wang and Li, 2014)."""

from itertools import product

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, mse_loss, normalize


class Autoencoder(nn.Module):
    """`rebuilds` is "own", "other" or "both"."""

    def __init__(self, dimension: int, widths: tuple[int, int], rebuilds: str) -> None:
        super().__init__()
        ways = product(range(2), repeat=2)
        self.ways = [(source, goal) for source, goal in ways if rebuilds != ("other" if source == goal else "own")]
        self.decoders = nn.ModuleList(nn.Linear(dimension, widths[goal]) for _, goal in self.ways)

    def forward(self, codes: tuple[Tensor, Tensor], features: tuple[Tensor, Tensor]) -> Tensor:
        # Detached and normalised, or a tower would shrink its features to make them easy.
        goals = [layer_norm(each.detach(), each.shape[1:]) for each in features]
        errors = [
            mse_loss(decoder(normalize(codes[source]) * codes[source].shape[1] ** 0.5), goals[goal])
            for decoder, (source, goal) in zip(self.decoders, self.ways, strict=True)
        ]
        return torch.stack(errors).mean()
