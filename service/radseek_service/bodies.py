"""Read a query from a request's body: after the key is checked, under a limit, and never onto disk."""

import asyncio
import codecs
from collections.abc import AsyncIterator, Callable
from io import BytesIO
from typing import NamedTuple, TypeVar

from fastapi import HTTPException, Request
from pydantic import BaseModel, Field, ValidationError
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from radseek.errors import InputError, TooLargeError, describe
from radseek.images.source import MemoryFile
from radseek.options import ImageOptions, Options, StudyOptions
from radseek.reports import MAX_CHARACTERS
from radseek_service.settings import Settings

Body = TypeVar("Body", bound=BaseModel)
MAX_FILES = 5000
_MAX_RESERVED = 2**25
_MIN_BYTES_A_SECOND = 10_000
_MAX_TEXT_BYTES = 12 * MAX_CHARACTERS + 1024  # JSON may spend 12 bytes on a character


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


class Upload(NamedTuple):
    files: list[MemoryFile]
    text: str | None = None


async def read_text(request: Request, url_options: Options, settings: Settings) -> TextQuery:
    """JSON, with the options as fields; or plain text, with the options in the URL."""
    media_type, parameters = _content_type(request)
    if media_type not in (b"application/json", b"text/plain"):
        raise HTTPException(415, "Send a text query with the Content-Type application/json or text/plain.")
    body = b"".join([chunk async for chunk in _chunks(request, _MAX_TEXT_BYTES, settings)])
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


async def read_options(request: Request, kind: type[Body], settings: Settings) -> Body:
    """JSON, or no body at all."""
    body = b"".join([chunk async for chunk in _chunks(request, _MAX_TEXT_BYTES, settings)])
    return _json(request, body.strip() or b"{}", kind)


def _json(request: Request, body: bytes, kind: type[Body]) -> Body:
    if misplaced := ", ".join(request.query_params):
        raise InputError(f"{misplaced}: with a JSON body, options are its fields, not URL parameters.")
    try:
        return kind.model_validate_json(body.removeprefix(codecs.BOM_UTF8), strict=True)
    except ValidationError as error:
        raise InputError(describe(error.errors())) from error


async def read_upload(request: Request, settings: Settings, hold: Callable[[int], None]) -> Upload:
    """The multipart fields named `file` and `text`; or the whole body, as one file. `hold` may refuse a size."""
    media_type, parameters = _content_type(request)
    chunks = _chunks(request, settings.max_upload_mb * 2**20, settings, hold)
    if media_type != b"multipart/form-data":
        body = _room_for(_length(request))
        async for chunk in chunks:
            body.write(chunk)
        return Upload([_written("The body", body)])
    if not parameters.get(b"boundary"):
        raise InputError("The multipart Content-Type names no boundary. Let your HTTP client set that header.")
    form = _Form(_length(request))
    try:
        parser = form.parser(parameters[b"boundary"])
        async for chunk in chunks:
            parser.write(chunk)
    except FormParserError as error:
        raise InputError("The multipart body is malformed. Let your HTTP client build it.") from error
    if not form.complete:
        raise InputError("The multipart body is cut off before its closing boundary. Send it again.")
    return Upload(form.files, form.text)


def _content_type(request: Request) -> tuple[bytes, dict[bytes, bytes]]:
    media_type, parameters = parse_options_header(request.headers.get("content-type"))
    return media_type.lower(), parameters


def _length(request: Request) -> int:
    return int(request.headers.get("content-length", 0))


def _room_for(size: int) -> BytesIO:
    """A buffer that grows step by step costs more in page faults than receiving the upload does."""
    return BytesIO(bytes(min(size, _MAX_RESERVED)))


def _written(name: str, buffer: BytesIO) -> MemoryFile:
    buffer.truncate()
    return MemoryFile(name, buffer.getvalue())


def _chunks(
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

    admit(_length(request))
    return chunks()


class _Form:
    """Collects the files as the parser meets them. (FastAPI's UploadFile would spool them to disk.)"""

    def __init__(self, length: int) -> None:
        self.files: list[MemoryFile] = []
        self.text: str | None = None
        self.complete = False
        self._header, self._value, self._data = bytearray(), bytearray(), _room_for(length)
        self._disposition: dict[bytes, bytes] = {}

    def parser(self, boundary: bytes) -> MultipartParser:
        """Not kept on the form: that cycle would hold every upload in memory until a garbage collection."""
        return MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, start, end: self._header.extend(data[start:end]),
                "on_header_value": lambda data, start, end: self._value.extend(data[start:end]),
                "on_header_end": self._end_header,
                "on_headers_finished": self._check_part,
                "on_part_data": self._add_data,
                "on_part_end": self._end_part,
                "on_end": self._end,
            },
        )

    def _end_header(self) -> None:
        if self._header.lower() == b"content-disposition":
            _, self._disposition = parse_options_header(bytes(self._value))
        self._header, self._value = bytearray(), bytearray()

    def _check_part(self) -> None:
        if (name := self._disposition.get(b"name", b"")) == b"text" and self.text is not None:
            raise InputError("The form field 'text' is given twice. Give it once.")
        if name not in (b"file", b"text"):
            field = name.decode(errors="replace")[:100]
            raise InputError(
                f"The form field {field!r} is unknown. Send images as 'file', words as 'text', and options in the URL."
            )
        if len(self.files) == MAX_FILES:
            raise TooLargeError(f"The request has more than the limit of {MAX_FILES:,} files.")

    def _add_data(self, data: bytes, start: int, end: int) -> None:
        self._data.write(memoryview(data)[start:end])

    def _end_part(self) -> None:
        name = self._disposition.get(b"filename", b"").decode(errors="replace")[:200]
        part = _written(name or f"File {len(self.files) + 1}", self._data)
        if self._disposition[b"name"] == b"file":
            self.files.append(part)
        else:  # a report refuses what is too long, and what was not UTF-8
            self.text = part.data[:_MAX_TEXT_BYTES].decode("utf-8-sig", "surrogateescape")
        self._data, self._disposition = BytesIO(), {}

    def _end(self) -> None:
        self.complete = True
