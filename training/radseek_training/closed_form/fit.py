"""Write a closed-form model into a folder: from pretrained towers, or from an earlier model."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from pydantic import BaseModel
from torch import Tensor

from radseek.errors import InputError
from radseek.images.framing import Framing
from radseek.model import Model, config
from radseek.model.fitted import FittedSpace
from radseek.model.networks.parts import save_weights
from radseek.model.tensors import save_arrays
from radseek.model.towers import Towers
from radseek.reports import Report
from radseek_training import pretrained
from radseek_training.closed_form.alignment import align
from radseek_training.closed_form.codebooks import fit_codebooks
from radseek_training.closed_form.image_features import ImageFeatures, balance
from radseek_training.closed_form.regression import KernelRidge
from radseek_training.closed_form.text_features import text_features
from radseek_training.pairs import FOLDS, Pairs, TrainingSet
from radseek_training.recipe import ClosedForm, Text
from radseek_training.views import find_views

_CODEBOOK_PICTURES = 400
_MAX_NOVELTY = 0.7


class Fitted(BaseModel, frozen=True):
    studies: int
    pictures: int
    views: int
    image_ridge: float
    text_ridge: float | None  # none where the text side came from an earlier model
    held_out_loss: float


def fit(data: TrainingSet, recipe: ClosedForm, text: Text, framing: Framing, folder: Path) -> Fitted:
    data = data.first(recipe.max_studies)
    torch.manual_seed(data.seed)
    frozen_config, frozen = pretrained.frozen_tower(recipe, framing.side)
    text_config, text_tower = pretrained.text_tower(text, data.texts, folder)
    if recipe.codes and (sample := [square for _, square in islice(data.preview(framing), _CODEBOOK_PICTURES)]):
        fit_codebooks(frozen, sample)
    save_weights(frozen, folder / config.FROZEN_TOWER, half=True)
    save_weights(text_tower, folder / config.TEXT_TOWER, half=True)
    del frozen, text_tower
    architecture = config.Architecture(framing=framing, frozen_tower=frozen_config, text_tower=text_config)
    towers = Towers(folder, config.write_config(folder, architecture))

    pairs = data.encode(towers.frozen_features, framing, recipe.max_pictures)
    texts = text_features(pairs.reports, towers.text_vectors, data.seed, data.observer)
    torch.manual_seed(data.seed)  # again: loading a tower draws random numbers, unless it is cached
    views = balance(find_views(pairs.pictures, data.seed), frozen_config)
    images = ImageFeatures(pairs.pictures, torch.from_numpy(pairs.owners), views)
    reports = torch.from_numpy(pairs.distinct_reports()[1])
    alignment = align(images, texts, reports, _folds(pairs), recipe, data.observer)
    save_arrays(alignment.image, folder / config.IMAGE_HEAD)
    save_arrays(alignment.body, folder / config.TEXT_HEAD)
    save_arrays(alignment.history, folder / config.HISTORY_HEAD)
    save_arrays(alignment.findings, folder / config.FINDINGS_HEAD)
    config.write_config(folder, architecture)
    return _record(pairs, len(views.gate), *alignment.ridges, alignment.loss)


def refit(data: TrainingSet, recipe: ClosedForm, model: Model, space: FittedSpace, folder: Path) -> Fitted:
    """Keep the text side, and add to the image head what it gets wrong on the new pairs."""
    data = data.first(recipe.max_studies)
    if np.mean([space.novelty(report) for report in map(Report, data.texts) if report.findings] or 0) > _MAX_NOVELTY:
        raise InputError(
            "The model knows few words of these reports, and continuing it keeps its text side. Train without --from."
        )
    pairs, head = data.encode(model.towers.frozen_features, model.framing, recipe.max_pictures), space.image_head
    images = ImageFeatures(pairs.pictures, torch.from_numpy(pairs.owners), head)
    wanted = space.read(pairs.reports, with_history=True)[pairs.owners] * head.gains
    kernel, errors, folds = (
        images.kernel(),
        torch.from_numpy(wanted - head(pairs.pictures)),
        _folds(pairs)[images.owners],
    )

    def held_out_error(ridge: float) -> float:
        masks = [folds == fold for fold in folds.unique()]
        left = [KernelRidge(kernel, ~mask, ridge).fit(errors)(kernel[mask]) - errors[mask] for mask in masks]
        return float(torch.cat(left).square().sum(1).mean())

    # The largest ridge changes next to nothing, which is right where the new pairs are like the old.
    loss, ridge = min((held_out_error(each), each) for each in (*recipe.image_ridges, 16.0, 64.0, 1e4))
    change = images.head(KernelRidge(kernel, folds >= 0, ridge).fit(errors), torch.from_numpy(head.gains))
    model.copy_to(folder)
    changed = replace(head, projection=head.projection + change.projection, bias=head.bias + change.bias)
    save_arrays(changed, folder / config.IMAGE_HEAD)
    config.write_config(folder, model.config)
    return _record(pairs, len(head.gate), ridge, None, loss)


def _folds(pairs: Pairs) -> Tensor:
    fold_of = {patient: place % FOLDS for place, patient in enumerate(dict.fromkeys(pairs.patients))}
    return torch.tensor([fold_of[patient] for patient in pairs.patients])


def _record(pairs: Pairs, views: int, image_ridge: float, text_ridge: float | None, loss: float) -> Fitted:
    return Fitted(
        studies=len(pairs),
        pictures=len(pairs.pictures),
        views=views,
        image_ridge=image_ridge,
        text_ridge=text_ridge,
        held_out_loss=round(loss, 4),
    )
