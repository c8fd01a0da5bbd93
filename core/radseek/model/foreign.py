"""Take a pretrained dual encoder as it is, into a model folder in the cache. An index of it then needs no hub."""

import json
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from PIL.Image import Resampling
from transformers import AutoModel, AutoProcessor

from radseek.durable import put_in_place
from radseek.errors import InputError
from radseek.extras import require
from radseek.images.framing import Framing
from radseek.machine import cache_folder
from radseek.model import config
from radseek.model.fetching import fetching, settings_of
from radseek.model.networks.clip import ClipImageSide, ClipTextSide
from radseek.model.networks.image import Ensemble, ImageTower
from radseek.model.networks.parts import save_weights
from radseek.model.networks.text import TextTower
from radseek.model.tokens import Tokens

_PROBE = "No pleural effusion; the heart is 14 cm wide."


@dataclass(frozen=True)
class _Foreign:
    model: Any
    backbone: config.Clip
    framing: Framing
    colours: config.Colours
    masked: bool
    probe: list[int]  # as its own tokenizer gives it, padded to the full length


def import_model(library: str, source: str) -> Path:
    if not source:
        raise InputError(f"Name a model after {library}:, by its name on the hub or its folder.")
    (models := cache_folder() / "models").mkdir(parents=True, exist_ok=True)
    with fetching(f"{library}:{source}"), TemporaryDirectory(dir=models) as name:
        (draft := Path(name, "model")).mkdir()
        read = _from_transformers if library == "hf" else _from_open_clip
        folder = models / _write(read(source, draft / config.TOKENIZER), draft).fingerprint
        if not (folder / config.CONFIG).exists():
            put_in_place(draft, folder)
    return folder


def _from_transformers(source: str, tokenizer_folder: Path) -> _Foreign:
    model = AutoModel.from_pretrained(source, dtype=torch.float32, trust_remote_code=False)
    if not all(hasattr(model, name) for name in ("get_image_features", "get_text_features")):
        raise InputError(f"hf:{source} is a {type(model).__name__}, not a dual encoder such as CLIP or SigLIP.")
    processor = AutoProcessor.from_pretrained(source, trust_remote_code=False)
    images, tokenizer = processor.image_processor, processor.tokenizer
    tokenizer.save_pretrained(tokenizer_folder)
    shortest = images.size.get("shortest_edge")
    side = images.crop_size["height"] if shortest else images.size["height"]
    resample: Any = Resampling(images.resample).name.lower()
    text = model.config.text_config
    length = min(tokenizer.model_max_length, text.max_position_embeddings)
    return _Foreign(
        model,
        config.Clip(library="transformers-clip", settings=settings_of(model)),
        Framing(side, crop=side / shortest if shortest else None, resample=resample),
        config.Colours(mean=images.image_mean, std=images.image_std),
        masked="siglip" not in text.model_type,  # SigLIP reads the last place of a padded text
        probe=tokenizer(_PROBE, padding="max_length", max_length=length)["input_ids"],
    )


def _from_open_clip(source: str, tokenizer_folder: Path) -> _Foreign:
    """`source` is a repository on the hub, a folder, or ARCHITECTURE:WEIGHTS from open_clip's own list."""
    open_clip = require("open_clip", "open-clip")
    name, _, weights = source.removeprefix("hf-hub:").removeprefix("local-dir:").partition(":")
    if Path(name).is_dir() or "/" in name:
        name = f"local-dir:{name}" if Path(name).is_dir() else f"hf-hub:{name}"
    elif not weights:
        tags = ", ".join(open_clip.list_pretrained_tags_by_model(name)) or "none"
        raise InputError(f"Name the weights too, as in open_clip:{name}:WEIGHTS. For {name}, open_clip has: {tags}.")
    model = open_clip.create_model(name, weights or None, require_pretrained=True, pretrained_text=False)
    tokenizer, images = open_clip.get_tokenizer(name), model.visual.preprocess_cfg
    sides = set(torch.tensor(images["size"]).flatten().tolist())
    if len(sides) > 1 or images["resize_mode"] == "longest":
        raise InputError(f"open_clip:{source} takes padded or oblong pictures, and Radseek's are square.")
    settings = open_clip.get_model_config(name)
    tokenizer_folder.mkdir()
    (tokenizer_folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": settings}), encoding="utf-8")
    if hasattr(tokenizer, "save_pretrained"):
        tokenizer.save_pretrained(tokenizer_folder)
    if settings["text_cfg"].get("hf_model_name"):
        model.text.config.save_pretrained(tokenizer_folder)
    return _Foreign(
        model,
        config.Clip(library="open_clip", settings=settings),
        Framing(
            sides.pop(), crop=1.0 if images["resize_mode"] == "shortest" else None, resample=images["interpolation"]
        ),
        config.Colours(mean=images["mean"], std=images["std"]),
        masked=False,
        probe=tokenizer([_PROBE])[0].tolist(),
    )


@torch.no_grad()
def _write(foreign: _Foreign, folder: Path) -> config.ModelConfig:
    image, side = ClipImageSide(foreign.model.eval()), foreign.framing.side
    width = image(torch.zeros(1, 3, side, side)).shape[1]
    image_tower = config.ImageTowerConfig(backbone=foreign.backbone, colours=foreign.colours, width=width)
    text_tower = config.TextTowerConfig(
        backbone=foreign.backbone,
        width=width,
        piece_tokens=len(foreign.probe),
        padding_id=foreign.probe[-1],
        always_padded=not foreign.masked,
    )
    tokens = Tokens(folder, text_tower)
    ours = tokens.pieces(_PROBE)[0]
    if ours + foreign.probe[-1:] * (len(foreign.probe) - len(ours)) != foreign.probe:
        raise InputError("This model's tokenizer arranges a text in a way that Radseek cannot reproduce.")
    save_weights(Ensemble([ImageTower(image_tower, folder, image)]), folder / config.IMAGE_TOWER)
    text = ClipTextSide(foreign.model, masked=foreign.masked)
    save_weights(TextTower(text_tower, folder, text), folder / config.TEXT_TOWER)
    architecture = config.Architecture(framing=foreign.framing, image_tower=image_tower, text_tower=text_tower)
    return config.write_config(folder, architecture)
