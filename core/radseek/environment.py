"""Read settings from environment variables."""

from pydantic import ValidationError
from pydantic_settings import BaseSettings

from radseek.errors import InputError


def from_environment[Kind: BaseSettings](kind: type[Kind]) -> Kind:
    """An error names the variable, and never its value."""
    try:
        return kind()
    except ValidationError as error:
        prefix = kind.model_config["env_prefix"]
        problems = (f"{prefix}{str(each['loc'][0]).upper()}: {each['msg']}." for each in error.errors())
        raise InputError(" ".join(problems)) from None
