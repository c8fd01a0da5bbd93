"""Weigh each pair's loss by how hard the pair is, so that a mismatched one does not lead a step."""

import torch
from torch import Tensor, nn

_REACH = 1.0  # no weight is more than exp(2 x this) times another


class PairWeights(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        last = nn.Linear(16, 1, bias=False)
        nn.init.zeros_(last.weight)
        self.network = nn.Sequential(nn.Linear(3, 16), nn.Tanh(), last)

    def weights(self, scores: Tensor, right: Tensor, losses: Tensor) -> Tensor:
        """Their mean is always 1: free weights would lower the loss by falling to zero."""
        hardest = scores.masked_fill(right, -1).amax(1)
        difficulty = torch.stack([scores.diag(), hardest, losses - losses.mean()], 1).detach()
        weights: Tensor = len(losses) * (_REACH * self.network(difficulty)[:, 0].tanh()).softmax(0)
        return weights

    def forward(self, scores: Tensor, right: Tensor, losses: Tensor) -> Tensor:
        """The weighted loss, plus the weights' divergence from equal ones."""
        weights = self.weights(scores, right, losses)
        return (weights * (losses + weights.log())).mean()
