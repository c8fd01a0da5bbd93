"""Fetch the towers that a recipe names, and keep them in a model's folder."""

import logging
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import timm
import torch
from safetensors.torch import save
from transformers import AutoModel, AutoTokenizer

from radseek.errors import RadseekError
from radseek.model.config import IMAGE_TOWER, TEXT_TOWER, ImageConfig, TextConfig
from radseek.model.networks import ImageTower
from radseek.reports import Report
from radseek_training.recipe import ImageRecipe, TextRecipe

log = logging.getLogger("radseek.training")
logging.getLogger("huggingface_hub").setLevel(logging.ERROR)

_PIECE_TOKENS = 128
_NOT_LATIN = re.compile(r"[^\W\d_a-zA-Z\u00aa-\u024f]{2}")
_ENGLISH = re.compile(r"\b(?:the|of|is|are|and|or|with|without|within|there|acute|left|right|seen|clear)\b", re.I)


def choose_text_tower(recipe: TextRecipe, reports: Sequence[Report]) -> str:
    """The English tower is faster, but is taken only where nearly every report is English."""
    foreign = sum(bool(_NOT_LATIN.search(report.body)) for report in reports)
    english = sum(bool(_ENGLISH.search(report.body)) for report in reports)
    return recipe.english if foreign < 0.02 * len(reports) and english > 0.4 * len(reports) else recipe.multilingual


def save_image_tower(recipe: ImageRecipe, folder: Path) -> ImageConfig:
    arguments: dict[str, Any] = recipe.arguments
    with _fetching(recipe.tower):
        backbone: Any = timm.create_model(recipe.tower, pretrained=recipe.pretrained, **arguments)
        trained = backbone.pretrained_cfg
        config = ImageConfig(
            architecture=trained["architecture"],
            arguments=recipe.arguments,
            blocks=tuple(sorted(set(recipe.blocks))),
            grid=recipe.grid,
            side=recipe.side,
            mean=trained["mean"],
            std=trained["std"],
        )
        tower = ImageTower(backbone, config).eval()
        tower(torch.zeros(1, recipe.side, recipe.side, 3))  # fails here if the side does not suit the tower
    (folder / IMAGE_TOWER).write_bytes(save(tower.backbone.half().state_dict()))
    return config


def save_text_tower(name: str, folder: Path) -> TextConfig:
    with _fetching(name):
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        backbone = AutoModel.from_pretrained(name, dtype=torch.float16, trust_remote_code=False)
    tokenizer.save_pretrained(folder / TEXT_TOWER)
    backbone.save_pretrained(folder / TEXT_TOWER)
    for file in (folder / TEXT_TOWER).iterdir():  # the weights come out private, and a container runs as another user
        shutil.copymode(folder / TEXT_TOWER / "config.json", file)
    return TextConfig(
        piece_tokens=min(_PIECE_TOKENS, tokenizer.model_max_length), padding_id=tokenizer.pad_token_id or 0
    )


@contextmanager
def _fetching(name: str) -> Iterator[None]:
    log.info("Loading the tower %s.", name)
    try:
        yield
    except Exception as error:  # the hubs' clients and each architecture raise their own types
        cause = str(error).strip().partition("\n")[0][:300]
        raise RadseekError(
            f"The tower {name} cannot be loaded: {cause} "
            "Check its settings in the recipe, and that huggingface.co can be reached the first time."
        ) from error
