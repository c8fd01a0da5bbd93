"""Read a query from a request's body: after the key is checked, under a limit, and never onto disk."""

import asyncio
import codecs
from collections.abc import AsyncIterator, Callable

from fastapi import HTTPException, Request
from pydantic import BaseModel, Field, ValidationError
from python_multipart.multipart import parse_options_header

from radseek.errors import InputError, TooLargeError, describe
from radseek.options import ImageOptions, Options, StudyOptions
from radseek.reports import MAX_CHARACTERS
from radseek_service.settings import Settings

_MIN_BYTES_A_SECOND = 10_000
MAX_TEXT_BYTES = 12 * MAX_CHARACTERS + 1024  # JSON may spend 12 bytes on a character


class NoOptions(BaseModel, extra="forbid"):
    """Makes any option an error."""


class TextQuery(Options):
    text: str = Field(description="A report, or a few words.")


class StudyQuery(StudyOptions):
    study_id: str = Field(description="A study of the index.")
    text: str | None = Field(None, description="What the hits should also show.")


class PacsQuery(ImageOptions):
    study: str = Field(description="The UID or accession number of a study in the PACS.")
    text: str | None = Field(None, description="What the hits should also show.")


async def read_text(request: Request, url_options: Options, settings: Settings) -> TextQuery:
    """JSON, with the options as fields; or plain text, with the options in the URL."""
    media_type, parameters = content_type(request)
    if media_type not in (b"application/json", b"text/plain"):
        raise HTTPException(415, "Send a text query with the Content-Type application/json or text/plain.")
    body = b"".join([chunk async for chunk in limited_chunks(request, MAX_TEXT_BYTES, settings)])
    if media_type == b"text/plain":
        charset = parameters.get(b"charset", b"utf-8").decode("latin-1")
        try:
            if codecs.lookup(charset).name in ("punycode", "idna"):  # no charsets, and quadratic
                raise LookupError
            text = body.decode(charset).removeprefix("\ufeff").encode().decode()  # half a surrogate pair is no text
            return TextQuery(text=text, **vars(url_options))
        except (ValueError, LookupError) as error:
            raise InputError("The text is not UTF-8, nor in the charset that Content-Type names.") from error
    return _json(request, body, TextQuery)


async def read_options[Body: BaseModel](request: Request, kind: type[Body], settings: Settings) -> Body:
    """JSON, or no body at all."""
    body = b"".join([chunk async for chunk in limited_chunks(request, MAX_TEXT_BYTES, settings)])
    return _json(request, body.strip() or b"{}", kind)


def _json[Body: BaseModel](request: Request, body: bytes, kind: type[Body]) -> Body:
    if misplaced := ", ".join(request.query_params):
        raise InputError(f"{misplaced}: with a JSON body, options are its fields, not URL parameters.")
    try:
        return kind.model_validate_json(body.removeprefix(codecs.BOM_UTF8), strict=True)
    except ValidationError as error:
        raise InputError(describe(error.errors())) from error


def content_type(request: Request) -> tuple[bytes, dict[bytes, bytes]]:
    media_type, parameters = parse_options_header(request.headers.get("content-type"))
    return media_type.lower(), parameters


def declared_length(request: Request) -> int:
    return int(request.headers.get("content-length", 0))


def limited_chunks(
    request: Request, limit: int, settings: Settings, hold: Callable[[int], object] = int
) -> AsyncIterator[bytes]:
    """A length that is declared is refused at once."""

    def admit(size: int) -> None:
        if size > limit:
            raise TooLargeError(f"The body is larger than this route's limit of {limit:,} bytes.")
        hold(size)

    async def chunks() -> AsyncIterator[bytes]:
        size, stream, began = 0, request.stream(), asyncio.get_running_loop().time()
        try:
            while True:
                now = asyncio.get_running_loop().time()
                async with asyncio.timeout_at(min(now, began + size / _MIN_BYTES_A_SECOND) + settings.timeout_seconds):
                    chunk = await anext(stream, b"")
                if not chunk:
                    return
                admit(size := size + len(chunk))
                yield chunk
        except TimeoutError as error:
            raise HTTPException(408, "The body has stalled. Send it again.", {"Connection": "close"}) from error

    admit(declared_length(request))
    return chunks()
