"""Where a PACS is, and which of its studies are wanted."""

from datetime import date
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, Field, model_validator


def is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def _root(url: str) -> str:
    parts = urlsplit(url)
    if "@" in url or parts.query or parts.fragment:  # an index records the URL
        raise ValueError(
            "it must hold no password and no query. Set RADSEEK_PACS_USER and RADSEEK_PACS_PASSWORD, "
            "or RADSEEK_PACS_TOKEN"
        )
    if not is_url(url) or not parts.hostname or parts.port == 0:
        raise ValueError("it must be a DICOMweb root, such as https://pacs.example/dicom-web")
    return parts.geturl().rstrip("/")


RootUrl = Annotated[str, AfterValidator(_root)]


class Pacs(BaseModel, frozen=True):
    url: RootUrl
    date_from: date | None = None
    date_to: date | None = None
    modality: tuple[Annotated[str, Field(pattern=r"^\w{1,16}$"), AfterValidator(str.upper)], ...] = ()

    def __str__(self) -> str:
        return self.url

    @model_validator(mode="after")
    def _dates_are_in_order(self) -> Self:
        if self.date_from and self.date_to and self.date_from > self.date_to:
            raise ValueError("date_from is after date_to")
        return self
