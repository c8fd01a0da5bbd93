"""`radseek` with a record of each process's gradients, before they are clipped: GRADIENTS names a folder."""

import os
from itertools import count

import torch

from radseek_cli.main import main

clip, steps = torch.nn.utils.clip_grad_norm_, count()


def record(parameters, limit):
    parameters = list(parameters)
    name = f"{os.environ['GRADIENTS']}/{os.environ.get('RANK', 'alone')}-{next(steps)}.pt"
    torch.save([each.grad for each in parameters], name)
    return clip(parameters, limit)


if __name__ == "__main__":
    torch.nn.utils.clip_grad_norm_ = record
    main()
