"""How to reach a PACS, from environment variables that start with RADSEEK_PACS_. None of it is stored."""

from base64 import b64encode
from pathlib import Path

from pydantic import Field, PositiveFloat, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from radseek.errors import PacsError
from radseek.pacs.address import RootUrl


class PacsSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="RADSEEK_PACS_", env_ignore_empty=True, frozen=True)

    url: RootUrl | None = None  # for queries
    user: str | None = None
    password: SecretStr | None = None
    password_file: Path | None = None
    token: SecretStr | None = None
    token_file: Path | None = None
    connections: int = Field(4, ge=1, le=64)
    timeout_seconds: PositiveFloat = 60
    attempts: int = Field(5, ge=1, le=20)

    def authorization(self) -> str | None:
        """A file is read each time, since a token may be renewed during a long build."""
        password, token = _secret(self.password, self.password_file), _secret(self.token, self.token_file)
        if bool(self.user) != bool(password) or (password and token):
            raise PacsError("Set either RADSEEK_PACS_USER and RADSEEK_PACS_PASSWORD, or RADSEEK_PACS_TOKEN.")
        if password:
            return f"Basic {b64encode(f'{self.user}:{password}'.encode(errors='surrogateescape')).decode()}"
        if not (token.isascii() and token.isprintable()):
            raise PacsError("The PACS's token must be one line of ASCII.")
        return f"Bearer {token.strip()}" if token else None


def _secret(value: SecretStr | None, file: Path | None) -> str:
    try:
        return file.read_text("utf-8-sig").rstrip("\r\n") if file else value.get_secret_value() if value else ""
    except OSError, UnicodeError:
        raise PacsError(f"The PACS's credentials cannot be read from {file}, which must be UTF-8 text.") from None
