"""Align frozen towers: the closed form finds the directions, and InfoNCE learns how much each should count.

On the pairs that it was fitted to, the closed form looks nearly perfect, and a loss would learn nothing true
there. So InfoNCE sees only pairs that were held out of a fit, and the same loss chooses the ridges.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product

import torch
from torch import Tensor

from radseek.progress import Observer, track
from radseek_training.cca import CanonicalCorrelation, Linear
from radseek_training.image_features import ImageFeatures
from radseek_training.infonce import info_nce
from radseek_training.recipe import AlignmentRecipe

FOLDS = 5
_KNOTS = 6
_STEPS = 60
_BATCH = 512


@dataclass(frozen=True)
class Alignment:
    image: Linear  # from a row of the kernel
    text: Linear
    image_ridge: float
    text_ridge: float
    loss: float  # on held-out pairs


@dataclass(frozen=True)
class _Batch:
    """Held-out pairs. Queries come as whole studies and as single pictures, so half of the rows are each."""

    images: Tensor
    texts: Tensor
    reports: Tensor


def align(
    images: ImageFeatures, texts: Tensor, reports: Tensor, folds: Tensor, recipe: AlignmentRecipe, observer: Observer
) -> Alignment:
    """`texts`, `reports` (a number for each distinct one) and `folds` have a row for each study."""
    pictures = images.kernel()
    studies = images.pool(pictures)
    queries = torch.where(torch.rand(len(studies), 1) < 0.5, studies, pictures[_one_picture_each(images.owners)])
    held_out = [folds == fold for fold in folds.unique()]
    masks = [torch.ones_like(folds, dtype=torch.bool), *(~mask for mask in held_out)]
    whole, *parts = (
        CanonicalCorrelation(studies, texts, mask) for mask in track(masks, len(masks), "Fitting", observer)
    )

    def candidate(image_ridge: float, text_ridge: float) -> Alignment:
        image, text = whole.solve(image_ridge, text_ridge, recipe.dimension)
        batches = []
        for part, mask in zip(parts, held_out, strict=True):
            part_image, part_text = part.solve(image_ridge, text_ridge, recipe.dimension)
            turn = _rotation(part_text(texts), text(texts))
            for rows in mask.nonzero()[:, 0].tensor_split(max(1, int(mask.sum()) // _BATCH)):
                batches.append(_Batch(part_image(queries[rows]) @ turn, part_text(texts[rows]) @ turn, reports[rows]))
        image_gains, text_gains, loss = _learn_gains(batches)
        return Alignment(image.then(image_gains.diag()), text.then(text_gains.diag()), image_ridge, text_ridge, loss)

    ridges = list(product(recipe.image_ridges, recipe.text_ridges))
    return min(
        (candidate(*pair) for pair in track(ridges, len(ridges), "InfoNCE", observer)), key=lambda each: each.loss
    )


def _one_picture_each(owners: Tensor) -> Tensor:
    counts = torch.bincount(owners)
    return counts.cumsum(0) - counts + (torch.rand(len(counts)) * counts).long().minimum(counts - 1)


def _rotation(source: Tensor, target: Tensor) -> Tensor:
    """Two fits give nearly the same space, in other axes: the orthogonal map from one to the other."""
    left, _, right = torch.linalg.svd(source.T @ target)
    turn: Tensor = left @ right
    return turn


@contextmanager
def _one_thread() -> Iterator[None]:
    """On a busy machine, threads that wait for each other after every small step are twenty times as slow."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@_one_thread()
def _learn_gains(batches: Sequence[_Batch]) -> tuple[Tensor, Tensor, float]:
    """A gain for each direction on each side, smooth over their ranks: a free matrix overfits even here."""
    dimension = batches[0].images.shape[1]
    places = torch.arange(dimension).log1p() / torch.tensor(max(dimension, 2)).log() * (_KNOTS - 1)
    between_knots = (1 - (places[:, None] - torch.arange(_KNOTS)).abs()).clamp(min=0)
    knots, log_temperature = torch.zeros(2, _KNOTS, requires_grad=True), torch.tensor(-1.5, requires_grad=True)
    optimiser = torch.optim.Adam([knots, log_temperature], lr=0.05)
    for _ in range(_STEPS):
        image_gains, text_gains = (knots @ between_knots.T).exp()
        temperature = log_temperature.exp()
        losses = [info_nce(b.images * image_gains, b.texts * text_gains, b.reports, temperature) for b in batches]
        loss = torch.stack(losses).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return image_gains.detach(), text_gains.detach(), loss.item()
