"""The loss of a batch: the sum of what its recipe switches on."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from radseek_training.gradient.autoencoder import Autoencoder
from radseek_training.gradient.batches import Batch
from radseek_training.gradient.pair_weights import PairWeights
from radseek_training.gradient.view_alignment import view_alignment
from radseek_training.infonce import both_ways, cosines, info_nce
from radseek_training.recipe import Loop, Recipe

# Codes from outside the batch, and for each study of the batch which of them are right answers.
Outsiders = list[tuple[Tensor, Tensor]]
_MIN_TEMPERATURE = 0.01


class Objective(nn.Module):
    def __init__(self, recipe: Recipe, loop: Loop, dimension: int, widths: tuple[int, int]) -> None:
        """`widths` are those of the features of a study and of a report."""
        super().__init__()
        self.recipe = recipe
        self.log_temperature = nn.Parameter(torch.tensor(math.log(loop.temperature)), loop.learn_temperature)
        self.pair_weights = PairWeights() if recipe.pair_weights.learned else None
        rebuilding = recipe.autoencoder
        self.autoencoder = Autoencoder(dimension, widths, rebuilding.rebuilds) if rebuilding.weight else None

    @property
    def temperature(self) -> Tensor:
        temperature = self.log_temperature.exp()
        return temperature.clamp(min=_MIN_TEMPERATURE) if temperature.requires_grad else temperature

    def forward(self, codes: dict[str, Tensor], batch: Batch, images: Outsiders, reports: Outsiders) -> Tensor:
        recipe, losses = self.recipe, []
        for image, text, weight in recipe.targets.grains():
            scores, right = grain_scores(codes[image], codes[text]), batch.right[text]
            if (image, text) == ("study", "report"):
                losses.append(weight * self._main(codes, scores, right, images, reports))
            else:
                losses.append(weight * both_ways(scores, right, self.temperature, recipe.negatives.hardness).mean())
        if weight := recipe.targets.regression:
            wanted = codes["report features"].detach()[batch.owners]
            losses.append(weight * mse_loss(codes["pictures"], wanted) / wanted.square().mean().clamp(min=1e-8))
        if weight := recipe.views.alignment:
            losses.append(weight * view_alignment(codes["pictures"], batch.owners, codes["report"]))
        if self.autoencoder:
            sides, features = (codes["study"], codes["report"]), (codes["study features"], codes["report features"])
            losses.append(recipe.autoencoder.weight * self.autoencoder(sides, features))
        return torch.stack(losses).sum()

    def _main(
        self, codes: dict[str, Tensor], scores: Tensor, right: Tensor, images: Outsiders, reports: Outsiders
    ) -> Tensor:
        def one_way(queries: Tensor, inside: Tensor, outside: Outsiders) -> Tensor:
            every_score = torch.cat([inside, *(cosines(queries, keys) for keys, _ in outside)], 1)
            every_right = torch.cat([right, *(each for _, each in outside)], 1)
            return info_nce(every_score, every_right, self.temperature, self.recipe.negatives.hardness)

        losses = (one_way(codes["study"], scores, reports) + one_way(codes["report"], scores.T, images)) / 2
        loss: Tensor = self.pair_weights(scores, right, losses) if self.pair_weights else losses.mean()
        return loss


def grain_scores(images: Tensor, texts: Tensor) -> Tensor:
    """Studies x texts. Where a study has a code for each region, a text scores with the region that fits it best."""
    scores = cosines(images, texts)
    return scores.amax(1) if scores.ndim == 3 else scores
