"""Align frozen towers: the closed form finds the directions, and InfoNCE learns how much each should count.

On the pairs that it was fitted to, the closed form looks nearly perfect, and a loss would learn nothing true
there. So InfoNCE sees only pairs that were held out of a fit, and the same loss chooses the ridges.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor

from radseek.progress import Observer, track
from radseek_training.closed_form import CanonicalCorrelation, KernelRidge, Linear
from radseek_training.image_features import ImageFeatures
from radseek_training.infonce import info_nce
from radseek_training.recipe import AlignmentRecipe

Ridges = tuple[float, float]  # of the image side and the text side

FOLDS = 5
# Choosing directions overfits more easily than predicting along them, so it has a stronger ridge.
_DIRECTION_RIDGE = 3.0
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
    kernel = images.kernel()
    pooled = images.pool(kernel)
    between_studies = images.pool(pooled.T)
    queries = torch.where(torch.rand(len(pooled), 1) < 0.5, pooled, kernel[_one_picture_each(images.owners)])

    def fit(chosen: Tensor) -> dict[Ridges, tuple[Linear, Linear]]:
        """Whole studies choose the directions, and each picture learns to predict them alone."""
        correlation = CanonicalCorrelation(between_studies[chosen][:, chosen], texts[chosen], _DIRECTION_RIDGE)
        text_maps = {ridge: correlation.directions(ridge, recipe.dimension) for ridge in recipe.text_ridges}
        maps = {}
        for image_ridge in recipe.image_ridges:
            regression = KernelRidge(kernel, chosen[images.owners], image_ridge)
            for text_ridge, text in text_maps.items():
                maps[image_ridge, text_ridge] = regression.fit(text(texts)[images.owners]), text
        return maps

    held_out = [folds == fold for fold in folds.unique()]
    masks = [torch.ones_like(folds, dtype=torch.bool), *(~mask for mask in held_out)]
    whole, *parts = map(fit, track(masks, len(masks), "Fitting", observer))

    def weigh(ridges: Ridges) -> Alignment:
        (image, text), batches = whole[ridges], []
        for part, mask in zip(parts, held_out, strict=True):
            part_image, part_text = part[ridges]
            turn = _rotation(part_text(texts), text(texts))
            for rows in mask.nonzero()[:, 0].tensor_split(max(1, int(mask.sum()) // _BATCH)):
                batches.append(_Batch(part_image(queries[rows]) @ turn, part_text(texts[rows]) @ turn, reports[rows]))
        image_gains, text_gains, loss = _learn_gains(batches)
        return Alignment(image.scaled(image_gains), text.scaled(text_gains), *ridges, loss)

    return min(map(weigh, track(whole, len(whole), "InfoNCE", observer)), key=lambda each: each.loss)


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
    """On a busy machine, threads that wait for each other after every small step are many times as slow."""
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
