"""More negatives than a batch holds: the codes of recent batches, from towers that change slowly (MoCo)."""

import torch
from torch import Tensor, nn


class Queue(nn.Module):
    codes: Tensor
    studies: Tensor
    pushed: Tensor

    def __init__(self, size: int, dimension: int) -> None:
        super().__init__()
        self.register_buffer("codes", torch.zeros(size, 2, dimension))
        self.register_buffer("studies", torch.zeros(size, dtype=torch.long))
        self.register_buffer("pushed", torch.tensor(0))

    def filled(self) -> tuple[Tensor, Tensor, Tensor]:
        """Images, reports, and whose they are."""
        count = int(self.pushed)
        return self.codes[:count, 0], self.codes[:count, 1], self.studies[:count]

    def push(self, images: Tensor, reports: Tensor, studies: Tensor) -> None:
        size = len(self.studies)
        slots = ((self.pushed + torch.arange(len(studies), device=self.pushed.device)) % size)[-size:]
        self.codes[slots], self.studies[slots] = torch.stack([images, reports], 1)[-size:], studies[-size:]
        self.pushed += len(studies)


@torch.no_grad()
def follow(slow: nn.Module, fast: nn.Module, momentum: float) -> None:
    for kept, current in zip(slow.parameters(), fast.parameters(), strict=True):
        if current.requires_grad:
            kept.lerp_(current, 1 - momentum)
    for statistic, latest in zip(slow.buffers(), fast.buffers(), strict=True):
        statistic.copy_(latest)
