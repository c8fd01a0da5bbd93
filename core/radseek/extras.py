"""Libraries that only some users need."""

from importlib import import_module
from typing import Any

from radseek.errors import RadseekError


def require(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise RadseekError(
            f"This needs {module}, which is not installed. In Radseek's folder, run: pip install '.[{extra}]'"
        ) from error
