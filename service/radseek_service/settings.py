"""Settings, from environment variables that start with RADSEEK_."""

from pydantic import PositiveInt, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from radseek.errors import InputError


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="RADSEEK_", env_ignore_empty=True, frozen=True)

    api_key: SecretStr | None = None
    admin_key: SecretStr | None = None
    max_upload_mb: PositiveInt = 1024


def read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        problems = (f"RADSEEK_{str(each['loc'][0]).upper()}: {each['msg']}." for each in error.errors())
        raise InputError(" ".join(problems)) from error
