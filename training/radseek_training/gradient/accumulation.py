"""A contrastive batch that is larger than memory (GradCache), or shared among processes.

Adding up the gradients of small batches gives each study no more negatives. So the whole batch is encoded first
without gradients; the loss gives each code its gradient; and each chunk is encoded again to pass that on.
"""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor

from radseek_training import processes
from radseek_training.gradient.encoders import Codes


def backward[Chunk](
    encode: Callable[[Chunk], Codes],
    chunks: Sequence[Chunk | None],
    loss_of: Callable[[Codes], Tensor],
    device: torch.device,
) -> float:
    """Leaves the gradients of the whole batch's loss, and gives the loss. Another process has each chunk that is None.

    The encoders' gradients are those of this process's chunks alone.
    """
    seeds = torch.randint(2**62, (len(chunks),)).tolist()
    own = {place: chunk for place, chunk in enumerate(chunks) if chunk is not None}

    def encoded(place: int) -> Codes:
        torch.manual_seed(seeds[place])  # so that both passes drop the same units
        return encode(own[place])

    with torch.set_grad_enabled(once := len(own) == 1):
        first = {place: encoded(place) for place in own}
    leaves = [{name: codes.requires_grad_() for name, codes in each.items()} for each in of_all(first, device)]
    (loss := loss_of(joined(leaves))).backward()
    for place in own:
        again = first[place] if once else encoded(place)
        used = [name for name, leaf in leaves[place].items() if leaf.grad is not None and again[name].requires_grad]
        torch.autograd.backward([again[name] for name in used], [leaves[place][name].grad for name in used])
    return loss.item()


def of_all(own: Mapping[int, Codes], device: torch.device) -> list[Codes]:
    """Copies of the codes of every process's chunks, in their order."""
    via = torch.device("cpu") if processes.count() > 1 else device
    sent = {place: {name: x.detach().to(via, copy=True) for name, x in codes.items()} for place, codes in own.items()}
    every = {place: codes for each in processes.from_all(sent) for place, codes in each.items()}
    return [{name: x.to(device) for name, x in every[place].items()} for place in sorted(every)]


def joined(parts: Sequence[Codes]) -> Codes:
    return {name: torch.cat([each[name] for each in parts]) for name in parts[0]}
