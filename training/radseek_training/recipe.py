"""A recipe: which towers a model starts from, and how they are aligned."""

import tomllib
from importlib.resources import files
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, JsonValue, PositiveFloat, PositiveInt, ValidationError

from radseek.errors import InputError, describe


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class ImageRecipe(_Table):
    tower: str
    arguments: dict[str, JsonValue] = {}
    pretrained: bool = True
    side: PositiveInt
    blocks: tuple[PositiveInt, ...] = Field(min_length=1)
    grid: PositiveInt


class TextRecipe(_Table):
    english: str
    multilingual: str


class AlignmentRecipe(_Table):
    dimension: PositiveInt
    image_ridges: tuple[PositiveFloat, ...] = Field(min_length=1)
    text_ridges: tuple[PositiveFloat, ...] = Field(min_length=1)
    max_studies: PositiveInt
    max_pictures: PositiveInt


class Recipe(_Table):
    image: ImageRecipe
    text: TextRecipe
    alignment: AlignmentRecipe


def read_recipe(name_or_file: str) -> Recipe:
    built_in = {file.name.removesuffix(".toml"): file for file in (files(__package__) / "recipes").iterdir()}
    file = built_in.get(name_or_file, Path(name_or_file))
    if not file.is_file():
        raise InputError(f"There is no recipe {name_or_file}. Name a TOML file, or one of: {', '.join(built_in)}.")
    try:
        return Recipe.model_validate(tomllib.loads(file.read_text(encoding="utf-8-sig")))
    except UnicodeDecodeError as error:
        raise InputError(f"The recipe {name_or_file} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"The recipe {name_or_file} is not valid TOML: {error}.") from error
    except ValidationError as error:
        raise InputError(f"The recipe {name_or_file} cannot be used. {describe(error.errors())}") from error
