"""Align frozen towers: the closed form finds the directions, and InfoNCE learns how much each should count.

On the pairs that it was fitted to, the closed form looks nearly perfect, and a loss would learn nothing true
there. So InfoNCE sees only pairs that were held out of a fit, and the same loss chooses the ridges.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor

from radseek.model.image_head import ImageHead
from radseek.model.text_head import FindingsHead, HistoryHead, TextHead
from radseek.progress import Observer, track
from radseek_training.closed_form.image_features import ImageFeatures
from radseek_training.closed_form.regression import CanonicalCorrelation, KernelRidge, Linear
from radseek_training.closed_form.text_features import TextFeatures
from radseek_training.infonce import both_ways, cosines
from radseek_training.recipe import ClosedForm

Ridges = tuple[float, float]  # of the image side and the text side

_HISTORY_DIMENSION, _FINDINGS_DIMENSION = 8, 24
# Choosing directions overfits more easily than predicting along them, so it has a stronger ridge.
_DIRECTION_RIDGE = 3.0
_KNOTS = 6
_STEPS = 60
_BATCH = 512


@dataclass(frozen=True)
class Alignment:
    image: ImageHead
    body: TextHead
    history: HistoryHead
    findings: FindingsHead
    ridges: Ridges
    loss: float  # on held-out pairs


@dataclass(frozen=True)
class _Fit:
    body: Linear
    history: Linear
    texts: Tensor  # what those two give for each study, side by side
    look: Linear  # from a row of the kernel to the same
    findings: Linear


@dataclass(frozen=True)
class _Batch:
    """Held-out pairs. Queries come as whole studies and as single pictures, so half of the rows are each."""

    images: Tensor
    texts: Tensor
    identical: Tensor


def align(
    images: ImageFeatures, texts: TextFeatures, reports: Tensor, folds: Tensor, recipe: ClosedForm, observer: Observer
) -> Alignment:
    """`reports` (a number for each distinct one) and `folds` have a row for each study."""
    kernel = images.kernel()
    pooled = images.pool(kernel)
    between_studies = images.pool(pooled.T)
    queries = torch.where(torch.rand(len(pooled), 1) < 0.5, pooled, kernel[_one_picture_each(images.owners)])
    axes = CanonicalCorrelation(between_studies, texts.topics, _DIRECTION_RIDGE).axes(_FINDINGS_DIMENSION)
    findings = (texts.topics - texts.topics.mean(0)) @ axes

    def fit(chosen: Tensor) -> dict[Ridges, _Fit]:
        """Whole studies choose the directions, and each picture learns to predict them alone."""
        of_body, of_history = (
            CanonicalCorrelation(between_studies[chosen][:, chosen], rows[chosen], _DIRECTION_RIDGE)
            for rows in (texts.body.rows, texts.history_rows)
        )
        fits = {}
        for image_ridge in recipe.image_ridges:
            regression = KernelRidge(kernel, chosen[images.owners], image_ridge)
            to_findings = regression.fit(findings[images.owners])
            for ridge in recipe.text_ridges:
                body, history = (
                    of_body.directions(ridge, recipe.dimension),
                    of_history.directions(ridge, _HISTORY_DIMENSION),
                )
                both = torch.cat([body(texts.body.rows), texts.history_rows @ history.weights], 1)
                fits[image_ridge, ridge] = _Fit(body, history, both, regression.fit(both[images.owners]), to_findings)
        return fits

    held_out = [folds == fold for fold in folds.unique()]
    masks = [torch.ones_like(folds, dtype=torch.bool), *(~mask for mask in held_out)]
    whole, *parts = map(fit, track(masks, len(masks), "Fitting", observer))

    def weigh(ridges: Ridges) -> Alignment:
        final, batches, found = whole[ridges], [], []
        sizes = [len(final.body.bias), len(final.history.bias)]
        for part, mask in zip((each[ridges] for each in parts), held_out, strict=True):
            turn = torch.block_diag(
                *map(_rotation, part.texts.split(sizes, 1), final.texts.split(sizes, 1), strict=True)
            )
            found.append(part.findings(queries[mask]))
            for rows in mask.nonzero()[:, 0].tensor_split(max(1, int(mask.sum()) // _BATCH)):
                identical = reports[rows, None] == reports[rows]
                batches.append(_Batch(part.look(queries[rows]) @ turn, part.texts[rows] @ turn, identical))
        image_gains, text_gains, loss = _learn_gains(batches, *sizes)
        # Each half of a study that was not trained on gets a length of about 1.
        image_gains /= _length(torch.cat([batch.images for batch in batches]) * image_gains)
        findings_gains = torch.ones(axes.shape[1]) / _length(torch.cat(found))
        image = final.look.scaled(image_gains).beside(final.findings.scaled(findings_gains))
        body_gains, history_gains = text_gains.split(sizes)
        return Alignment(
            images.head(image, torch.cat([image_gains / text_gains, findings_gains])),
            texts.body_head(final.body.scaled(body_gains)),
            texts.history_head(final.history.scaled(history_gains)),
            texts.findings_head(axes),
            ridges,
            loss,
        )

    return min(map(weigh, track(whole, len(whole), "InfoNCE", observer)), key=lambda each: each.loss)


def _length(rows: Tensor) -> Tensor:
    return rows.square().sum(1).mean().sqrt().clamp(min=1e-6)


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
def _learn_gains(batches: Sequence[_Batch], body: int, history: int) -> tuple[Tensor, Tensor, float]:
    """On each side, gains that are smooth over the ranks of the body's directions, and one for the history.

    A free matrix overfits even here.
    """
    places = torch.arange(body).log1p() / torch.tensor(max(body, 2)).log() * (_KNOTS - 1)
    between_knots = (1 - (places[:, None] - torch.arange(_KNOTS)).abs()).clamp(min=0)
    between_knots = torch.block_diag(between_knots, torch.ones(history, 1))
    knots, log_temperature = torch.zeros(2, _KNOTS + 1, requires_grad=True), torch.tensor(-1.5, requires_grad=True)
    optimiser = torch.optim.Adam([knots, log_temperature], lr=0.05)
    for _ in range(_STEPS):
        image_gains, text_gains = (knots @ between_knots.T).exp()
        losses = [
            both_ways(
                cosines(each.images * image_gains, each.texts * text_gains), each.identical, log_temperature.exp()
            )
            for each in batches
        ]
        loss = torch.cat(losses).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return image_gains.detach(), text_gains.detach(), loss.item()
