"""Read a recipe from TOML: its base, what it changes on a GPU, and the switches of a command line."""

import tomllib
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from radseek.errors import InputError, describe
from radseek.machine import has_gpu
from radseek_training.recipe import Recipe

Tables = dict[str, Any]
_BUILT_IN = {file.name.removesuffix(".toml"): file for file in (files(__package__) / "recipes").iterdir()}


def read_recipe(name_or_file: str, switches: Sequence[str] = ()) -> Recipe:
    """Each switch is `table.key=value`, with the value as TOML writes it; a word needs no quotes."""
    tables = _read(name_or_file)
    on_gpu = tables.pop("gpu", {})
    other = _merge(tables, on_gpu) if isinstance(on_gpu, dict) else {"gpu": on_gpu}
    plain, with_gpu = (switched(each, switches, f"The recipe {name_or_file}") for each in (tables, other))
    return with_gpu if on_gpu and has_gpu() else plain


def switched(tables: Tables, switches: Sequence[str], name: str) -> Recipe:
    for switch in switches:
        tables = _merge(tables, _parse(switch))
    try:
        return Recipe.model_validate(tables)
    except ValidationError as error:
        problems = describe(error.errors()).replace("input: Value error, ", "")
        raise InputError(f"{name} cannot be used: {problems}") from error


def _read(name_or_file: str) -> Tables:
    file = _BUILT_IN.get(name_or_file, Path(name_or_file))
    if not file.is_file():
        raise InputError(f"There is no recipe {name_or_file}. Name a TOML file, or one of: {_names()}.")
    try:
        tables = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"The recipe {name_or_file} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"The recipe {name_or_file} is not valid TOML: {error}.") from error
    if (base := tables.pop("base", None)) is None:
        return tables
    if str(base) not in _BUILT_IN:
        raise InputError(f"The base of the recipe {name_or_file} must be one of: {_names()}.")
    inherited = _read(base)
    # What a recipe sets holds on a GPU too, whatever its base would do there.
    on_gpu = {"gpu": _merge(inherited["gpu"], tables)} if "gpu" in inherited else {}
    on_gpu.get("gpu", {}).pop("gpu", None)
    return _merge(inherited | on_gpu, tables)


def _parse(switch: str) -> Tables:
    key, equals, value = switch.partition("=")
    if not equals or not key.strip():
        raise InputError(f"A switch is table.key=value, such as negatives.queue=4096, not {switch}.")
    try:
        found = tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        found = value.strip()
    for name in reversed(key.strip().split(".")):
        found = {name: found}
    return dict(found)


def _merge(tables: Tables, changes: Tables) -> Tables:
    """`arguments` are replaced whole, since one tower's do not suit another."""
    inner = {key for key in changes if all(isinstance(each.get(key), dict) for each in (tables, changes))}
    return tables | changes | {key: _merge(tables[key], changes[key]) for key in inner - {"arguments"}}


def _names() -> str:
    return ", ".join(sorted(_BUILT_IN))
