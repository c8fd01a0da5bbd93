"""The stages of a query, for a caller who times them, or who may give up on the way."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from typing import Literal

Stage = Literal["receive", "queue", "choose files", "decode", "encode image", "encode text", "rank"]

timer: ContextVar[Callable[[Stage], AbstractContextManager[object]]] = ContextVar("timer", default=nullcontext)
giving_up: ContextVar[Callable[[], None]] = ContextVar("giving_up", default=lambda: None)  # it raises to do so


def checkpoint() -> None:
    giving_up.get()()


def stage(name: Stage) -> AbstractContextManager[object]:
    checkpoint()
    return timer.get()(name)
