"""The two closed forms: which directions of the text to keep, and how to predict them."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Linear:
    weights: Tensor
    bias: Tensor

    def __call__(self, rows: Tensor) -> Tensor:
        return rows @ self.weights + self.bias

    def scaled(self, gains: Tensor) -> Linear:
        return Linear(self.weights * gains, self.bias * gains)

    def beside(self, other: Linear) -> Linear:
        return Linear(torch.cat([self.weights, other.weights], 1), torch.cat([self.bias, other.bias]))


class CanonicalCorrelation:
    """The directions of the text features that an image kernel explains best.

    A ridge is in units of its side's mean eigenvalue.
    """

    def __init__(self, kernel: Tensor, texts: Tensor, image_ridge: float) -> None:
        """`kernel` is studies x studies, and `texts` studies x features."""
        self._mean = texts.mean(0)
        centred = texts - self._mean
        self._power, self._axes = _spectrum(centred.T @ centred / len(texts))
        kernel = kernel - kernel.mean(0) - kernel.mean(1, keepdim=True) + kernel.mean()
        targets, ridge = centred @ self._axes, image_ridge * float(kernel.diag().mean()) + 1e-6
        fitted = targets - ridge * torch.cholesky_solve(targets, _factor(kernel, ridge))
        self._explained = targets.T @ fitted / len(texts)

    def directions(self, text_ridge: float, count: int) -> Linear:
        """The strongest first, each weighted by its correlation."""
        whiten = (self._power + text_ridge * self._power.mean()).rsqrt()
        strengths, directions = _spectrum(whiten[:, None] * self._explained * whiten)
        weights = self._axes * whiten @ (directions * strengths.sqrt()).flip(1)[:, :count]
        return Linear(weights, -self._mean @ weights)

    def axes(self, count: int) -> Tensor:
        """Orthonormal, so that they keep inner products: those along which the images explain the most."""
        return self._axes @ _spectrum(self._explained)[1].flip(1)[:, :count]


class KernelRidge:
    """Regression on the rows of a kernel that a mask chooses, with an intercept."""

    def __init__(self, kernel: Tensor, chosen: Tensor, ridge: float) -> None:
        self._chosen, rows = chosen, chosen.nonzero()
        self._factor = _factor(kernel[rows, rows.T].add_(1), ridge)

    def fit(self, targets: Tensor) -> Linear:
        """A map from any row of the kernel. `targets` has a row for each, of which only the chosen are read."""
        weights = torch.zeros_like(targets)
        weights[self._chosen] = torch.cholesky_solve(targets[self._chosen], self._factor)
        return Linear(weights, weights.sum(0))


def _factor(kernel: Tensor, ridge: float) -> Tensor:
    """Of the kernel plus a ridge. It changes `kernel`, to spare a copy."""
    kernel.diagonal().add_(ridge)
    factor: Tensor = torch.linalg.cholesky(kernel)
    return factor


def _spectrum(matrix: Tensor) -> tuple[Tensor, Tensor]:
    values, vectors = torch.linalg.eigh(matrix)
    return values.clamp(min=1e-12), vectors
