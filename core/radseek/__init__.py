"""Cross-modal search for radiology."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from radseek.errors import InputError, NotFoundError, RadseekError, UnavailableError

if TYPE_CHECKING:
    from radseek.client import Client
    from radseek.searcher import Searcher

__all__ = ["Client", "InputError", "NotFoundError", "RadseekError", "Searcher", "UnavailableError"]
__version__ = "0.1.0"

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"


def __getattr__(name: str) -> Any:
    """Import on first use, so that `radseek --help` and the decoders load neither FAISS nor a model runtime."""
    if name in ("Client", "Searcher"):
        return getattr(import_module(f"radseek.{name.lower()}"), name)
    raise AttributeError(f"module 'radseek' has no attribute {name!r}")
