"""A contrastive batch that is larger than memory (GradCache).

Adding up the gradients of small batches gives each study no more negatives. So the whole batch is encoded first
without gradients; the loss gives each code its gradient; and each chunk is encoded again to pass that on.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

import torch
from torch import Tensor

Codes = dict[str, Tensor]
Chunk = TypeVar("Chunk")


def backward(encode: Callable[[Chunk], Codes], chunks: Sequence[Chunk], loss_of: Callable[[Codes], Tensor]) -> float:
    """Leaves the gradients of the whole batch's loss, and gives the loss."""
    if len(chunks) == 1:
        (loss := loss_of(encode(chunks[0]))).backward()
        return loss.item()
    seeds, cached = torch.randint(2**62, (len(chunks),)).tolist(), []
    for chunk, seed in zip(chunks, seeds, strict=True):
        torch.manual_seed(seed)  # so that both passes drop the same units
        with torch.no_grad():
            cached.append({name: codes.clone().requires_grad_() for name, codes in encode(chunk).items()})
    (loss := loss_of({name: torch.cat([each[name] for each in cached]) for name in cached[0]})).backward()
    for chunk, seed, leaves in zip(chunks, seeds, cached, strict=True):
        torch.manual_seed(seed)
        again = encode(chunk)
        used = [name for name, leaf in leaves.items() if leaf.grad is not None and again[name].requires_grad]
        torch.autograd.backward([again[name] for name in used], [leaves[name].grad for name in used])
    return loss.item()
