"""The symmetric InfoNCE loss."""

from torch import Tensor
from torch.nn.functional import cross_entropy, normalize


def info_nce(images: Tensor, texts: Tensor, reports: Tensor, temperature: Tensor | float) -> Tensor:
    """Row i of `images` and of `texts` are a pair; `reports[i]` numbers its text.

    Pairs with an identical report are each other's positives, in equal parts.
    """
    logits = normalize(images) @ normalize(texts).T / temperature
    positives = (reports[:, None] == reports).to(logits.dtype)
    targets = positives / positives.sum(1, keepdim=True)
    return (cross_entropy(logits, targets) + cross_entropy(logits.T, targets)) / 2
