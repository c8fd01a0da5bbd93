"""The studies that were deleted from an index, and how they are known again when a corpus still has them."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Self

from filelock import FileLock
from pydantic import BaseModel

from radseek.documents import read_document
from radseek.durable import replace_text
from radseek.marks import Marks

FORMAT = 1


class Tombstone(BaseModel, frozen=True):
    deleted: datetime
    marks: tuple[str, ...]  # of `Study.marks`, those that no other study had


class Deletions(BaseModel):
    """A file of its own, so that it waits for no build, and outlives a store that is restored or made anew."""

    format: int = FORMAT
    studies: dict[str, Tombstone] = {}

    @classmethod
    def read(cls, path: Path) -> Self:
        return read_document(path, cls, FORMAT) if path.exists() else cls()

    @classmethod
    @contextmanager
    def changing(cls, path: Path) -> Iterator[Self]:
        with FileLock(path.with_suffix(".lock")):
            yield (deletions := cls.read(path))
            replace_text(path, deletions.model_dump_json())

    def marks(self) -> Marks:
        return Marks(mark for tombstone in self.studies.values() for mark in tombstone.marks)
