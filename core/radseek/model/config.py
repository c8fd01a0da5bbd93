"""What a model folder says about itself, and where its files are."""

from pathlib import Path

from pydantic import BaseModel, Field, JsonValue

from radseek.digest import checksums, digest, first_changed
from radseek.documents import read_document
from radseek.errors import InputError, RadseekError
from radseek.images import RENDERER
from radseek.reports import TEXT_RULE

FORMAT = 1
CONFIG = "radseek.json"
CARD = "training.json"
PATIENTS = "patients.txt"
IMAGE_TOWER = "image_tower.safetensors"
TEXT_TOWER = "text_tower"  # a folder, as transformers saves one
IMAGE_HEAD = "image_head.safetensors"
TEXT_HEAD = "text_head.safetensors"
FILES = {CONFIG, CARD, PATIENTS, IMAGE_TOWER, TEXT_TOWER, IMAGE_HEAD, TEXT_HEAD}


class ImageConfig(BaseModel, frozen=True):
    architecture: str  # timm's name for it
    arguments: dict[str, JsonValue]
    blocks: tuple[int, ...]  # whose outputs are read, counted from 1; the tower ends at the last
    grid: int  # each block's output is averaged over grid x grid cells
    side: int
    mean: tuple[float, ...]
    std: tuple[float, ...]


class TextConfig(BaseModel, frozen=True):
    piece_tokens: int  # a longer statement is read in pieces
    padding_id: int


class ModelConfig(BaseModel, frozen=True):
    format: int = FORMAT
    renderer: int = Field(RENDERER, le=RENDERER)
    text_rule: int = Field(TEXT_RULE, le=TEXT_RULE)
    image: ImageConfig
    text: TextConfig
    checksums: dict[str, str]  # of every other file that encoding reads

    @property
    def fingerprint(self) -> str:
        # Of the fields as stored: one that a later format adds must not change an older model's fingerprint.
        return digest(self.model_dump_json(exclude_unset=True))


def write_config(folder: Path, image: ImageConfig, text: TextConfig) -> ModelConfig:
    """Describe the files that the folder has now."""
    config = ModelConfig(image=image, text=text, checksums=checksums(folder, without=(CONFIG, CARD, PATIENTS)))
    (folder / CONFIG).write_text(config.model_dump_json(indent=2), encoding="utf-8")
    return config


def read_config(folder: Path) -> ModelConfig:
    if not (folder / CONFIG).is_file():
        raise InputError(f"{folder} is not a Radseek model: it has no {CONFIG}. Make one with radseek train.")
    config = read_document(folder / CONFIG, ModelConfig, FORMAT)
    if any(Path(name).is_absolute() or ".." in Path(name).parts for name in config.checksums):
        raise RadseekError(f"{folder / CONFIG} is damaged: it names a file outside the model.")
    if name := first_changed(folder, config.checksums):
        raise RadseekError(
            f"{folder / name} is missing, damaged, or belongs to another model. Copy the whole model again."
        )
    return config
