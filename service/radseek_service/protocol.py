"""Limits on a request's headers, which uvicorn's fast parser lacks. They apply before any key is checked."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEADER_BYTES, HEADER_SECONDS = 2**16, 30


class LimitedProtocol(HttpToolsProtocol):
    _header_bytes: int | None = 0  # none while a body arrives

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._patience = self.loop.call_later(HEADER_SECONDS, transport.close)

    def connection_lost(self, exc: Exception | None) -> None:
        self._patience.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._header_bytes is not None:
            room = MAX_HEADER_BYTES - self._header_bytes
            self._header_bytes += min(room, len(data))
            super().data_received(data[:room])
            if not (data := data[room:]) or self.transport.is_closing():
                return
            if self._header_bytes == MAX_HEADER_BYTES:
                self.send_400_response(
                    f"The request's headers are larger than the limit of {MAX_HEADER_BYTES:,} bytes."
                )
                return
        super().data_received(data)

    def on_message_begin(self) -> None:
        self._patience.cancel()
        self._patience = self.loop.call_later(HEADER_SECONDS, self.transport.close)
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._patience.cancel()
        self._header_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._header_bytes = 0
        super().on_message_complete()
