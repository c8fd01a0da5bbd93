"""Read the versioned JSON documents that describe a model or an index."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from radseek.errors import DamagedError, NewerFormatError, describe


class _Versioned(BaseModel):
    format: int


def read_document[Document: BaseModel](path: Path, kind: type[Document], newest_format: int) -> Document:
    try:
        data = path.read_bytes()
        if (found := _Versioned.model_validate_json(data).format) > newest_format:
            raise NewerFormatError(
                f"{path} has format {found}; this Radseek reads up to {newest_format}. Upgrade Radseek."
            )
        return kind.model_validate_json(data)
    except ValidationError as error:
        raise DamagedError(f"{path} is damaged: {describe(error.errors())}") from error
