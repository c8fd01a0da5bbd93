"""The networks of a gradient run: made or loaded, fitted to the archive's pictures, and written out."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from safetensors.torch import load_file

from radseek.errors import InputError
from radseek.images.framing import Framing
from radseek.model import Model, config
from radseek.model.fitted import FittedSpace
from radseek.model.networks.image import Ensemble, ImageTower, ViewProjection, glance
from radseek.model.networks.parts import load_weights, save_weights
from radseek.model.networks.text import TextTower
from radseek.model.tokens import Tokens
from radseek_training import pretrained
from radseek_training.device import autocast, choose_attention, training_device
from radseek_training.gradient.encoders import Encoders, FixedTexts, LearnedTexts, SeriesPooling
from radseek_training.gradient.examples import Examples
from radseek_training.recipe import Recipe
from radseek_training.views import find_views

log = logging.getLogger("radseek.training")
_VIEW_STUDIES, _STANDARD_STUDIES = 2000, 96
_GLANCE_SILHOUETTE = 0.2  # pixels cluster more loosely than features: frontal and lateral chests reach 0.28


@dataclass(frozen=True)
class Networks:
    architecture: config.Architecture
    members: list[Encoders]  # several only beside a closed form, and they differ in the image tower alone
    text_width: int

    def write(self, folder: Path, tuned_share: float) -> None:
        """Into a folder that has the rest of the model."""
        encoders = self.members[0]
        save_weights(Ensemble(each.image for each in self.members), folder / config.IMAGE_TOWER)
        if isinstance(encoders.texts, LearnedTexts):
            save_weights(encoders.texts.tower, folder / config.TEXT_TOWER)
            tuned_share = 0
        if encoders.series:
            save_weights(encoders.series, folder / config.SERIES_HEAD)
        config.write_config(folder, self.architecture.model_copy(update={"tuned_share": tuned_share}))


def framing_for(recipe: Recipe, base: Model | None) -> Framing:
    """Trained here, a tower sees the whole picture, even if it used to see a crop: findings sit at the edges too."""
    if base is None:
        return Framing(recipe.side or 0, recipe.series.frames)
    frames = recipe.series.frames if "frames" in recipe.series.model_fields_set else base.framing.frames
    return replace(base.framing, crop=None, frames=frames)


def make_networks(recipe: Recipe, base: Model | None, examples: Examples, seed: int, folder: Path) -> Networks:
    """What `base` has is continued, and the rest is new. `folder` holds a copy of `base`, or nothing."""
    torch.manual_seed(seed)
    framing = framing_for(recipe, base)
    text_config, texts = _texts(recipe, base, examples.texts, folder)
    image_config, towers = _image(recipe, base, framing, examples, folder)
    for tower in towers:
        choose_attention(tower, framing.side)
    image = towers[0]
    if image.views and not recipe.views.projection and "projection" in recipe.views.model_fields_set:
        raise InputError("views.projection=false cannot be honoured: the model has one, and keeps it.")
    if recipe.views.projection and not image.views:
        _add_view_projections(towers, examples, seed)
        image_config = image_config.model_copy(update={"views": len(image.views.gate) if image.views else 0})
    regions = any(grain == "region" for grain, _, _ in recipe.targets.grains())
    if regions and not isinstance(image_config.backbone, config.Timm):
        raise InputError("A region target cannot be honoured: a CLIP gives one vector for a picture, and no map.")
    frozen = base.config.frozen_tower if base else None
    series = _series(recipe, folder, image.dimension)
    return Networks(
        config.Architecture(framing=framing, frozen_tower=frozen, image_tower=image_config, text_tower=text_config),
        [Encoders(tower, texts, series, image_config.width * regions) for tower in towers],
        image.dimension if frozen else text_config.width,
    )


def _texts(
    recipe: Recipe, base: Model | None, texts: Sequence[str], folder: Path
) -> tuple[config.TextTowerConfig, LearnedTexts | FixedTexts]:
    if base is None:
        assert recipe.text  # the recipe has checked
        settings, tower = pretrained.text_tower(recipe.text, texts, folder, recipe.projection)
    elif isinstance(base.space, FittedSpace):
        return base.config.text_tower, FixedTexts(base.space)
    else:
        settings = base.config.text_tower
        tower = load_weights(TextTower(settings, folder), folder / config.TEXT_TOWER)
    return settings, LearnedTexts(tower, Tokens(folder, settings))


def _image(
    recipe: Recipe, base: Model | None, framing: Framing, examples: Examples, folder: Path
) -> tuple[config.ImageTowerConfig, list[ImageTower]]:
    if base and (settings := base.config.image_tower):
        towers = [ImageTower(settings, folder) for _ in range(settings.members)]
        load_weights(Ensemble(towers), folder / config.IMAGE_TOWER)
        return settings, towers
    assert recipe.image  # the recipe has checked
    projection = recipe.projection.model_copy(update={"dimension": base.dimension}) if base else recipe.projection
    made = [pretrained.image_tower(recipe.image, framing.side, projection, folder) for _ in range(recipe.image.members)]
    for _, tower in made:
        if recipe.image.standardise:
            _standardise(tower, examples)
        if base:  # it starts out adding next to nothing to the closed form
            for weights in tower.projection[-1].parameters():
                weights.data *= 0.01
    margin = round(recipe.image.margin * framing.side)
    return made[0][0].model_copy(update={"margin": margin}), [tower for _, tower in made]


@torch.no_grad()
def _standardise(tower: ImageTower, examples: Examples) -> None:
    """An archive's pictures are much alike, so what tells them apart is a small part of a tower's features."""
    device = training_device()
    tower.to(device).eval()
    with autocast(device):
        studies = range(min(len(examples), _STANDARD_STUDIES))
        features = torch.cat([tower.read(examples.pictures(study).to(device)).features for study in studies])
    tower.centre, tower.spread = features.mean(0), features.std(0) + 0.1 * features.std(0).mean() + 1e-6


def _add_view_projections(towers: Sequence[ImageTower], examples: Examples, seed: int) -> None:
    glances = torch.cat([glance(examples.pictures(study)) for study in range(min(len(examples), _VIEW_STUDIES))])
    views = find_views(glances.numpy(), seed, _GLANCE_SILHOUETTE)
    if len(views.gate) == 1:
        log.info("The pictures fall into no distinct views, so one projection serves them all.")
        return
    for tower in towers:
        tower.views = ViewProjection(tower.width, tower.dimension, len(views.gate))
        tower.views.gate, tower.views.gate_bias = torch.tensor(views.gate), torch.tensor(views.gate_bias)


def _series(recipe: Recipe, folder: Path, dimension: int) -> SeriesPooling | None:
    series = recipe.series
    if not (folder / config.SERIES_HEAD).exists():
        return SeriesPooling(series, dimension) if series.attended or series.temporal else None
    weights = load_file(folder / config.SERIES_HEAD)
    learned = {"attended": int(weights["key_frames"]), "temporal": bool(len(weights["back"]))}
    if any(getattr(series, name) != learned[name] for name in series.model_fields_set & set(learned)):
        raise InputError("The recipe's [series] cannot be honoured: the model has learned another pooling.")
    return load_weights(SeriesPooling(series.model_copy(update=learned), dimension), folder / config.SERIES_HEAD)
