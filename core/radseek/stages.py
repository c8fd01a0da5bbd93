"""The stages of a query, for a caller who times them, or who gives up between two."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from typing import Literal

Stage = Literal["receive", "queue", "choose files", "decode", "encode image", "encode text", "rank"]
Watcher = Callable[[Stage], AbstractContextManager[object]]

watcher: ContextVar[Watcher] = ContextVar("watcher", default=nullcontext)


def stage(name: Stage) -> AbstractContextManager[object]:
    return watcher.get()(name)
