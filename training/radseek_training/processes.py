"""The processes that torchrun or accelerate has started. Without either, there is one, and all this does nothing."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor, distributed

_PATIENCE = timedelta(days=7)  # the others wait while the first decodes the archive


@contextmanager
def joined() -> Iterator[None]:
    if int(os.environ.get("WORLD_SIZE", 1)) < 2 or "LOCAL_RANK" not in os.environ:
        yield
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo", timeout=_PATIENCE)
    yield
    distributed.destroy_process_group()


def count() -> int:
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


def rank() -> int:
    """0 for the leader, which alone reads the corpus, validates and writes."""
    return distributed.get_rank() if count() > 1 else 0


def from_leader[Value](value: Value) -> Value:
    box = [value]
    if count() > 1:
        distributed.broadcast_object_list(box)
    return box[0]


def from_all[Value](value: Value) -> list[Value]:
    values = [value] * count()
    if count() > 1:
        distributed.all_gather_object(values, value)
    return values


def copy_from_leader(tensors: Iterable[Tensor]) -> None:
    for tensor in tensors if count() > 1 else ():
        distributed.broadcast(whole := tensor.detach().contiguous(), 0)
        tensor.detach().copy_(whole)


def add_up_gradients(parameters: Iterable[Tensor]) -> None:
    """A parameter that no process has used keeps none, as it would in one."""
    if count() == 1:
        return
    everything = list(parameters)
    reached = zip(*from_all([each.grad is not None for each in everything]), strict=True)
    used: list[Any] = [each for each, by in zip(everything, reached, strict=True) if any(by)]
    total = torch.cat([(torch.zeros_like(each) if each.grad is None else each.grad).flatten() for each in used])
    distributed.all_reduce(total)
    for each, gradient in zip(used, total.split([each.numel() for each in used]), strict=True):
        each.grad = torch.empty_like(each).copy_(gradient.view(each.shape))
