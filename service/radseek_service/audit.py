"""The record of which key saw or changed which studies, and when."""

import logging
import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import BinaryIO

from radseek.errors import InputError
from radseek.index.folder import IndexFolder
from radseek_service.logs import json_line

log = logging.getLogger("radseek.audit")


class Audit:
    """A line that its file cannot take goes to the log, so that a full disk neither stops searches nor hides them."""

    def __init__(self, path: Path | None, folder: IndexFolder) -> None:
        self._path = path or (None if folder.is_read_only() else folder.path / "audit.jsonl")
        try:
            if path:
                _open(path).close()
        except OSError as error:
            raise InputError(f"RADSEEK_AUDIT_LOG: {path} cannot be written ({error.strerror}).") from error

    def record(self, action: str, studies: Iterable[str] = (), **particulars: object) -> None:
        fields = {"action": action, "studies": list(studies), **particulars}
        try:
            if self._path:
                with _open(self._path) as file:  # anew each time, so that the file can be rotated
                    file.write(f"{json_line(**fields)}\n".encode())
                return
            log.info("Audit", extra={"fields": fields})
        except OSError as error:
            log.error("Audit; its file cannot be written (%s)", error.strerror, extra={"fields": fields})


def _open(path: Path) -> BinaryIO:
    return open(path, "ab", opener=partial(os.open, mode=0o600))
