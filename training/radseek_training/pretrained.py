"""Make the towers that a recipe names."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor
from transformers import AutoModel, AutoTokenizer

from radseek.errors import InputError
from radseek.model import config
from radseek.model.fetching import fetching, settings_of
from radseek.model.networks.frozen import FrozenTower
from radseek.model.networks.image import ImageTower
from radseek.model.networks.parts import TimmMaps
from radseek.model.networks.text import MeanTransformer, TextTower
from radseek.reports import Report
from radseek_training.recipe import LSTM, ClosedForm, Image, Projection, Text, TimmTower

_NOT_LATIN = re.compile(r"[^\W\d_a-zA-Z\u00aa-\u024f]{2}")
_ENGLISH = re.compile(r"\b(?:the|of|is|are|and|or|with|without|within|there|acute|left|right|seen|clear)\b", re.I)


def choose_text_tower(recipe: Text, texts: Sequence[str]) -> str:
    """The English tower is faster, but is taken only where nearly every report is English."""
    bodies = [Report(text).body for text in texts[:5000]]
    foreign, english = (sum(map(bool, map(pattern.search, bodies))) for pattern in (_NOT_LATIN, _ENGLISH))
    return recipe.english if foreign < 0.02 * len(bodies) and english > 0.4 * len(bodies) else recipe.multilingual


def frozen_tower(recipe: ClosedForm, side: int) -> tuple[config.FrozenTowerConfig, FrozenTower]:
    backbone, colours, network, maps = _timm(recipe, recipe.blocks, side)
    widths = tuple(each.shape[1] for each in maps)
    settings = config.FrozenTowerConfig(
        backbone=backbone, colours=colours, widths=widths, grid=recipe.grid, codes=recipe.codes
    )
    return settings, FrozenTower(settings, network).eval()


def image_tower(
    recipe: Image, side: int, projection: Projection, folder: Path
) -> tuple[config.ImageTowerConfig, ImageTower]:
    backbone, colours, network, (last,) = _timm(recipe, [recipe.depth] if recipe.depth else [], side)
    settings = config.ImageTowerConfig(
        backbone=backbone,
        colours=colours,
        width=last.shape[1],
        places=last.shape[2:].numel(),
        attention_heads=recipe.attention_heads,
        projection=_sizes(last.shape[1], projection),
        members=recipe.members,
    )
    return settings, ImageTower(settings, folder, network)


def text_tower(
    recipe: Text, texts: Sequence[str], folder: Path, projection: Projection | None = None
) -> tuple[config.TextTowerConfig, TextTower]:
    """Its tokenizer is saved in `folder`."""
    backbone: config.Lstm | config.Transformer = config.Lstm()
    network, width, tokens, padding = None, config.Lstm().width, recipe.tokens, 0
    if (name := choose_text_tower(recipe, texts)) != LSTM:
        with fetching(name), torch.no_grad():
            tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            model = AutoModel.from_pretrained(name, dtype=torch.float32, trust_remote_code=False)
            backbone, network = config.Transformer(settings=settings_of(model)), MeanTransformer(model)
            if tokens > tokenizer.model_max_length:
                raise InputError(f"text.tokens is {tokens}, and {name} reads {tokenizer.model_max_length} at most.")
            ones = torch.ones(1, tokens, dtype=torch.long)
            width, padding = network(ones, ones).shape[1], tokenizer.pad_token_id or 0
        tokenizer.save_pretrained(folder / config.TOKENIZER)
    settings = config.TextTowerConfig(
        backbone=backbone,
        width=width,
        projection=_sizes(width, projection) if projection else (),
        piece_tokens=tokens,
        padding_id=padding,
        long_reports=recipe.long_reports,
    )
    return settings, TextTower(settings, folder, network)


def _timm(
    recipe: TimmTower, blocks: Sequence[int], side: int
) -> tuple[config.Timm, config.Colours, TimmMaps, list[Tensor]]:
    """With the maps that it gives for a blank picture. No `blocks` means the last."""
    arguments: dict[str, Any] = recipe.arguments
    with fetching(recipe.tower, remote=recipe.pretrained), torch.no_grad():
        model: Any = timm.create_model(recipe.tower, pretrained=recipe.pretrained, **arguments).eval()
        trained, blank = model.pretrained_cfg, torch.zeros(1, 3, side, side)
        depth = len(model.forward_intermediates(blank, intermediates_only=True))
        if max(blocks, default=0) > depth:
            raise InputError(f"{recipe.tower} has {depth} blocks, so block {max(blocks)} cannot be read.")
        backbone = config.Timm(
            architecture=trained["architecture"], arguments=arguments, blocks=tuple(sorted(set(blocks or [depth])))
        )
        network = TimmMaps(backbone, model)
        return backbone, config.Colours(mean=trained["mean"], std=trained["std"]), network, network(blank)


def _sizes(width: int, projection: Projection) -> tuple[int, ...]:
    return (*[width] * (projection.layers - 1), projection.dimension)
