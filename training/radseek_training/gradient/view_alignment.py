"""Draw a study's views to each other, and each to its report."""

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity

from radseek_training.infonce import cosines


def view_alignment(pictures: Tensor, owners: Tensor, reports: Tensor) -> Tensor:
    """The mean cosine distance between two pictures of a study, plus that from a picture to its report."""
    siblings = (owners[:, None] == owners) & ~torch.eye(len(owners), dtype=torch.bool, device=owners.device)
    between = ((1 - cosines(pictures, pictures)) * siblings).sum() / siblings.sum().clamp(min=1)
    return between + (1 - cosine_similarity(pictures, reports[owners])).mean()
