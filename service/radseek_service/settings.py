"""Settings, from environment variables that start with RADSEEK_."""

import os
import re
from pathlib import Path
from typing import Annotated

from pydantic import (
    AfterValidator,
    BeforeValidator,
    DirectoryPath,
    Field,
    FilePath,
    PositiveInt,
    SecretStr,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from radseek.environment import from_environment
from radseek.errors import InputError
from radseek.machine import memory_limit
from radseek.pacs.settings import PacsSettings


def _split(folders: str | tuple[Path, ...]) -> object:
    return tuple(filter(None, folders.split(os.pathsep))) if isinstance(folders, str) else folders


def _check_template(url: str) -> str:
    scheme = re.match(r"([a-z][a-z\d+.-]*):", url.lower())
    if not scheme or scheme[1] in ("javascript", "data", "vbscript", "blob"):
        raise ValueError("it must be a URL, such as https://viewer.example/open?accession={accession}")
    if not (fields := set(re.findall(r"\{(.*?)\}", url))) or fields - {"accession", "study_uid", "study_id"}:
        raise ValueError("it must hold {accession}, {study_uid} or {study_id}, and no other field")
    return url


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="RADSEEK_", env_ignore_empty=True, frozen=True)

    api_key: SecretStr | None = None
    api_key_file: Path | None = None
    admin_key: SecretStr | None = None
    admin_key_file: Path | None = None
    allowed_folders: Annotated[tuple[DirectoryPath, ...], NoDecode, BeforeValidator(_split)] = ()
    audit_log: Path | None = None
    viewer_url: Annotated[str, AfterValidator(_check_template)] | None = None
    tls_cert_file: FilePath | None = None
    tls_key_file: FilePath | None = None
    max_upload_mb: PositiveInt = 1024
    upload_memory_mb: PositiveInt = Field(default_factory=lambda: min(2048, memory_limit() // 4 // 2**20))
    max_queue: PositiveInt = 128
    timeout_seconds: PositiveInt = 60

    def allowed(self, path: str) -> Path:
        """Where a path that a caller gave really leads. The refusal does not tell what exists."""
        real = Path(os.path.realpath(path)) if Path(path).is_absolute() and "\0" not in path else None
        if not real or not any(real.is_relative_to(folder.resolve()) for folder in self.allowed_folders):
            raise InputError("Give an absolute path within a folder that RADSEEK_ALLOWED_FOLDERS names.")
        return real


def read_settings() -> Settings:
    from_environment(PacsSettings)  # a mistake there shows now, not at the first query
    return from_environment(Settings)
