"""What a model folder says about itself, and where its files are."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, JsonValue

from radseek.digest import checksums, digest, first_changed
from radseek.documents import read_document
from radseek.errors import DamagedError, InputError, RadseekError
from radseek.images import RENDERER
from radseek.images.framing import Framing
from radseek.reports import TEXT_RULE

FORMAT = 1
CONFIG = "radseek.json"
FROZEN_TOWER = "frozen_tower.safetensors"
IMAGE_TOWER = "image_tower.safetensors"
TEXT_TOWER = "text_tower.safetensors"
TOKENIZER = "tokenizer"  # a folder
IMAGE_HEAD = "image_head.safetensors"
TEXT_HEAD = "text_head.safetensors"
HISTORY_HEAD = "history_head.safetensors"
FINDINGS_HEAD = "findings_head.safetensors"
SERIES_HEAD = "series_head.safetensors"
CARD = "training.json"
CURVES = "curves.html"
PATIENTS = "patients.txt"
RECORDS = {CARD, CURVES, PATIENTS}  # of the training; encoding reads none
HEADS = {IMAGE_HEAD, TEXT_HEAD, HISTORY_HEAD, FINDINGS_HEAD, SERIES_HEAD}
FILES = {CONFIG, FROZEN_TOWER, IMAGE_TOWER, TEXT_TOWER, TOKENIZER, *HEADS, *RECORDS}

LongReports = Literal["pieces", "essentials"]


class Timm(BaseModel, frozen=True):
    library: Literal["timm"] = "timm"
    architecture: str
    arguments: dict[str, JsonValue]
    blocks: tuple[int, ...]  # whose outputs are read, counted from 1; the tower ends at the last


class Transformer(BaseModel, frozen=True):
    library: Literal["transformers"] = "transformers"
    settings: dict[str, JsonValue]


class Clip(BaseModel, frozen=True):
    """One side of a dual encoder."""

    library: Literal["transformers-clip", "open_clip"]
    settings: dict[str, JsonValue]


class Lstm(BaseModel, frozen=True):
    library: Literal["lstm"] = "lstm"
    buckets: int = 2**14  # that words are hashed into
    width: int = 256


class Colours(BaseModel, frozen=True):
    mean: tuple[float, ...]
    std: tuple[float, ...]


class FrozenTowerConfig(BaseModel, frozen=True):
    """Gives features, which the closed form's heads read."""

    backbone: Timm
    colours: Colours
    widths: tuple[int, ...]  # of each block that is read
    grid: int  # each block's output is averaged over grid x grid cells
    codes: int  # in each block's codebook


class ImageTowerConfig(BaseModel, frozen=True):
    """Gives vectors of the shared space."""

    backbone: Annotated[Timm | Clip, Field(discriminator="library")]
    colours: Colours
    width: int  # of the backbone
    places: int = 0  # in its last map, where that is pooled by attention
    attention_heads: int = 0
    projection: tuple[int, ...] = ()  # the size of each layer's output
    views: int = 0  # of the view-aware projection
    members: int = 1  # towers of this shape, whose vectors are averaged
    margin: int = 0  # each also reads the picture without so many pixels at its edges


class TextTowerConfig(BaseModel, frozen=True):
    backbone: Annotated[Transformer | Clip | Lstm, Field(discriminator="library")]
    width: int
    projection: tuple[int, ...] = ()
    piece_tokens: int  # a longer text is read in pieces
    padding_id: int
    always_padded: bool = False  # to `piece_tokens`, with no mask, as the tower was trained
    long_reports: LongReports = "pieces"


class Architecture(BaseModel, frozen=True):
    """With a frozen tower, the heads make the shared space; without one, the towers do."""

    framing: Framing
    frozen_tower: FrozenTowerConfig | None = None
    image_tower: ImageTowerConfig | None = None
    text_tower: TextTowerConfig
    tuned_share: float = 0  # of the image tower in a picture's vector, beside a frozen one


class ModelConfig(Architecture, frozen=True):
    format: int = FORMAT
    renderer: int = Field(RENDERER, le=RENDERER)
    text_rule: int = Field(TEXT_RULE, le=TEXT_RULE)
    checksums: dict[str, str]  # of every other file that encoding reads

    @property
    def fingerprint(self) -> str:
        # Of the fields as stored: one that a later format adds must not change an older model's fingerprint.
        return digest(self.model_dump_json(exclude_unset=True))


def write_config(folder: Path, architecture: Architecture) -> ModelConfig:
    """Describe the files that the folder has now."""
    parts = {name: getattr(architecture, name) for name in Architecture.model_fields}
    config = ModelConfig(**parts, checksums=checksums(folder, without={CONFIG, *RECORDS}))
    (folder / CONFIG).write_text(config.model_dump_json(indent=2), encoding="utf-8")
    return config


def read_config(folder: Path) -> ModelConfig:
    if not (folder / CONFIG).is_file():
        raise InputError(f"{folder} is not a Radseek model: it has no {CONFIG}. Make one with radseek train.")
    config = read_document(folder / CONFIG, ModelConfig, FORMAT)
    if any(Path(name).is_absolute() or ".." in Path(name).parts for name in config.checksums):
        raise RadseekError(f"{folder / CONFIG} is damaged: it names a file outside the model.")
    if name := first_changed(folder, config.checksums):
        raise DamagedError(
            f"{folder / name} is missing, damaged, or belongs to another model. Copy the whole model again."
        )
    return config
