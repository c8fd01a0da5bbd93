"""How long work tells its caller where it is."""

from collections.abc import Callable, Iterable, Iterator

from pydantic import BaseModel


class Progress(BaseModel, frozen=True):
    stage: str
    done: int
    total: int


Observer = Callable[[Progress], None]


def unobserved(progress: Progress) -> None:
    pass


def track[Item](items: Iterable[Item], total: int, stage: str, observer: Observer) -> Iterator[Item]:
    """The items, with about a hundred reports on the way."""
    if total:
        observer(Progress(stage=stage, done=0, total=total))
    for done, item in enumerate(items, 1):
        yield item
        if done == total or done % max(1, total // 100) == 0:
            observer(Progress(stage=stage, done=done, total=total))
