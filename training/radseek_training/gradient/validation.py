"""Rank the validation studies between epochs."""

from collections.abc import Callable, Sequence
from itertools import batched

import numpy as np
import torch
from pydantic import BaseModel

from radseek.model import Model
from radseek.model.networks.image import Ensemble
from radseek.reports import Report
from radseek.vectors import Vectors, normalise
from radseek_training.device import autocast
from radseek_training.evaluation.metrics import percent
from radseek_training.evaluation.pool import Pool
from radseek_training.gradient.examples import Examples
from radseek_training.gradient.trainer import Trainer


class Standing(BaseModel, frozen=True):
    study_to_text: float  # R@10, in percent
    text_to_image: float
    typical_rank: float  # the geometric mean over both: steadier than recall, so it chooses the epoch

    def __str__(self) -> str:
        return f"R@10 {self.study_to_text} and {self.text_to_image}, typical rank {self.typical_rank:.1f}"


@torch.no_grad()
def standing(
    trainers: Sequence[Trainer],
    examples: Examples,
    blend: Callable[[Vectors], Vectors],
    finish: Callable[[Vectors], Vectors],
) -> Standing:
    """`blend` changes the tower's vectors of all pictures, and `finish` those of the studies, as the model will."""
    towers = Ensemble(each.encoders.image for each in trainers).eval()
    encoders, device = trainers[0].encoders.eval(), trainers[0].device
    with autocast(device, trainers[0].loop.precision):
        studies = batched(map(examples.pictures, range(len(examples))), 8)
        pictures = torch.cat([towers(torch.cat(list(each)).to(device)) for each in studies])
        texts = torch.cat([encoders.texts(each, device)[0] for each in batched(map(Report, examples.texts), 32)])
    pooled = encoders.pool(torch.from_numpy(blend(pictures.cpu().numpy())).to(device), examples.counts.tolist())
    return _standing(finish(pooled.cpu().numpy()), normalise(texts.float().cpu().numpy()), examples)


def standing_of_model(model: Model, pictures: Vectors, examples: Examples) -> Standing:
    """Given its vector of every picture."""
    images = model.pool_each(np.split(pictures, np.cumsum(examples.counts)[:-1]))
    return _standing(images, model.encode_reports(list(map(Report, examples.texts)), with_history=True), examples)


def _standing(images: Vectors, reports: Vectors, examples: Examples) -> Standing:
    ranks = Pool(images, images, reports, reports, examples.reports, examples.patients).ranks()
    to_text, to_image = ranks.study_to_text.first, ranks.text_to_image.first
    return Standing(
        study_to_text=percent((to_text <= 10).mean()),
        text_to_image=percent((to_image <= 10).mean()),
        typical_rank=round(float(np.exp(np.log([to_text, to_image]).mean())), 3),
    )
