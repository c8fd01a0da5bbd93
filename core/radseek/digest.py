"""Keys made from content."""

import hashlib
from collections.abc import Collection, Mapping
from pathlib import Path

_LENGTH = 32


def digest(*parts: str | bytes) -> str:
    total = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        total.update(b"%d:" % len(data))
        total.update(data)
    return total.hexdigest()[:_LENGTH]


def checksums(folder: Path, without: Collection[str] = ()) -> dict[str, str]:
    files = {file.relative_to(folder).as_posix(): file for file in sorted(folder.rglob("*")) if file.is_file()}
    return {name: _checksum(file) for name, file in files.items() if name not in without}


def first_changed(folder: Path, expected: Mapping[str, str]) -> str | None:
    """The name of a file that is missing, or is not what it was."""
    for name, checksum in expected.items():
        if not (folder / name).is_file() or _checksum(folder / name) != checksum:
            return name
    return None


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
