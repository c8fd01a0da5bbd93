"""Read uploaded files as they arrive, into memory."""

from collections.abc import Callable
from io import BytesIO
from typing import NamedTuple

from fastapi import Request
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from radseek.errors import InputError, TooLargeError
from radseek.images.source import MemoryFile
from radseek_service.bodies import MAX_TEXT_BYTES, content_type, declared_length, limited_chunks
from radseek_service.settings import Settings

MAX_FILES = 5000
_MAX_RESERVED = 2**25


class Upload(NamedTuple):
    files: list[MemoryFile]
    text: str | None = None


async def read_upload(request: Request, settings: Settings, hold: Callable[[int], None]) -> Upload:
    """The multipart fields named `file` and `text`; or the whole body, as one file. `hold` may refuse a size."""
    media_type, parameters = content_type(request)
    chunks = limited_chunks(request, settings.max_upload_mb * 2**20, settings, hold)
    if media_type != b"multipart/form-data":
        body = _room_for(declared_length(request))
        async for chunk in chunks:
            body.write(chunk)
        return Upload([_written("The body", body)])
    if not parameters.get(b"boundary"):
        raise InputError("The multipart Content-Type names no boundary. Let your HTTP client set that header.")
    form = _Form(declared_length(request))
    try:
        parser = form.parser(parameters[b"boundary"])
        async for chunk in chunks:
            parser.write(chunk)
    except FormParserError as error:
        raise InputError("The multipart body is malformed. Let your HTTP client build it.") from error
    if not form.complete:
        raise InputError("The multipart body is cut off before its closing boundary. Send it again.")
    return Upload(form.files, form.text)


def _room_for(size: int) -> BytesIO:
    """A buffer that grows step by step costs more in page faults than receiving the upload does."""
    return BytesIO(bytes(min(size, _MAX_RESERVED)))


def _written(name: str, buffer: BytesIO) -> MemoryFile:
    buffer.truncate()
    return MemoryFile(name, buffer.getvalue())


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
            self.text = part.data[:MAX_TEXT_BYTES].decode("utf-8-sig", "surrogateescape")
        self._data, self._disposition = BytesIO(), {}

    def _end(self) -> None:
        self.complete = True
