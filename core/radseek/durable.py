"""Write files and folders that appear whole or not at all, even across a power cut."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def staging(target: Path) -> Iterator[Path]:
    """An empty folder beside `target`, which takes its place if the block ends well."""
    draft = _sibling(target)
    draft.mkdir(parents=True)
    try:
        yield draft
        put_in_place(draft, target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def put_in_place(draft: Path, target: Path) -> None:
    """Both folders must be on one file system."""
    for path in (*draft.rglob("*"), draft):
        _sync(path)
    old = target.rename(_sibling(target)) if target.exists() else None
    draft.rename(target)
    _sync(target.parent)
    if old:
        shutil.rmtree(old)


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A name beside `target` for a file that takes its place if the block ends well."""
    draft = _sibling(target)
    try:
        yield draft
        _sync(draft)
        draft.replace(target)
        _sync(target.parent)
    finally:
        draft.unlink(missing_ok=True)


def replace_text(target: Path, text: str) -> None:
    with replacing(target) as draft:
        draft.write_text(text, encoding="utf-8")


def _sibling(target: Path) -> Path:
    return target.with_name(f".{target.name}.{secrets.token_hex(4)}")


def _sync(path: Path) -> None:
    if os.name == "posix":  # Windows can sync neither a folder nor a file opened for reading
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
