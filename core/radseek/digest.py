"""Keys made from content."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from radseek.machine import processors
from radseek.parallel import in_threads

_LENGTH = 32


def digest(*parts: str | bytes) -> str:
    total = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        total.update(b"%d:" % len(data))
        total.update(data)
    return total.hexdigest()[:_LENGTH]


def checksums(folder: Path, without: Collection[str] = ()) -> dict[str, str]:
    names = (file.relative_to(folder).as_posix() for file in sorted(folder.rglob("*")) if file.is_file())
    return _checksums(folder, [name for name in names if name not in without])


def first_changed(folder: Path, expected: Mapping[str, str]) -> str | None:
    """The name of a file that is missing, or is not what it was."""
    found = _checksums(folder, [name for name in expected if (folder / name).is_file()])
    return next((name for name, checksum in expected.items() if found.get(name) != checksum), None)


def _checksums(folder: Path, names: Sequence[str]) -> dict[str, str]:
    """Side by side, since most of a large index's start is spent here."""
    found = in_threads(_checksum, (folder / name for name in names), processors(), len(names))
    return dict(zip(names, found, strict=True))


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
