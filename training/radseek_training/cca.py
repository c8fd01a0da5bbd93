"""Regularised canonical correlation between an image kernel and text features, in closed form."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

# Choosing directions overfits more easily than predicting along them, so it gets this much more ridge.
_CHOICE_RIDGE = 6


@dataclass(frozen=True)
class Linear:
    weights: Tensor
    bias: Tensor

    def __call__(self, rows: Tensor) -> Tensor:
        return rows @ self.weights + self.bias

    def then(self, matrix: Tensor) -> "Linear":
        return replace(self, weights=self.weights @ matrix, bias=self.bias @ matrix)


class CanonicalCorrelation:
    """Decomposes the chosen studies once, and then solves quickly for any ridges."""

    def __init__(self, kernel: Tensor, texts: Tensor, chosen: Tensor) -> None:
        """`kernel` is studies x studies, `texts` studies x features, and `chosen` a mask of studies."""
        self._chosen = chosen
        own = kernel[chosen][:, chosen]
        self._kernel_mean, self._text_mean = own.mean(0), texts[chosen].mean(0)
        centred = texts[chosen] - self._text_mean
        self._image_power, self._image_axes = _spectrum(
            own - self._kernel_mean - self._kernel_mean[:, None] + own.mean()
        )
        self._text_power, self._text_axes = _spectrum(centred.T @ centred / len(centred))
        self._cross = self._image_axes.T @ centred @ self._text_axes

    def solve(self, image_ridge: float, text_ridge: float, dimension: int) -> tuple[Linear, Linear]:
        """Maps from a row of the kernel, and from text features, to one space; the strongest direction first.

        A ridge is in units of its side's mean eigenvalue. Each direction is weighted by its correlation.
        """
        power, unit = self._image_power[:, None], self._image_power.mean()
        whiten = (self._text_power + text_ridge * self._text_power.mean()).rsqrt()
        cross = self._cross * whiten
        explained = cross.T @ (cross * power / (power + _CHOICE_RIDGE * image_ridge * unit)) / len(cross)
        strengths, directions = _spectrum(explained)
        directions = (directions * strengths.sqrt()).flip(1)[:, :dimension]

        duals = self._image_axes @ (cross @ directions / (power + image_ridge * unit))
        duals -= duals.mean(0)  # true already, but for rounding; it lets the kernel's centring fold into the bias
        image_weights = duals.new_zeros(len(self._chosen), duals.shape[1])
        image_weights[self._chosen] = duals
        text_weights = self._text_axes * whiten @ directions
        return Linear(image_weights, -self._kernel_mean @ duals), Linear(text_weights, -self._text_mean @ text_weights)


def _spectrum(matrix: Tensor) -> tuple[Tensor, Tensor]:
    values, vectors = torch.linalg.eigh(matrix)
    return values.clamp(min=1e-12), vectors
