"""The InfoNCE loss, in which a query may have several right answers."""

import torch
from torch import Tensor
from torch.nn.functional import normalize


def cosines(queries: Tensor, keys: Tensor) -> Tensor:
    return normalize(queries, dim=-1) @ normalize(keys, dim=-1).T


def info_nce(scores: Tensor, right: Tensor, temperature: Tensor | float, hardness: float = 0) -> Tensor:
    """The loss of each row of cosines. Its right answers share the target equally, and are no negatives.

    With `hardness`, each negative counts in proportion to exp(hardness x cosine); together they count as before.
    """
    logits = scores / temperature
    if hardness:
        weights = (hardness * scores.detach()).exp() * ~right
        mean = weights.sum(1, keepdim=True) / (~right).sum(1, keepdim=True)
        logits = logits + torch.where(right, 0, (weights / mean).log())
    return logits.logsumexp(1) - (logits * right).sum(1) / right.sum(1)


def both_ways(scores: Tensor, right: Tensor, temperature: Tensor | float, hardness: float = 0) -> Tensor:
    """The symmetric loss of each pair, where row i and column i are a pair."""
    return (info_nce(scores, right, temperature, hardness) + info_nce(scores.T, right.T, temperature, hardness)) / 2
