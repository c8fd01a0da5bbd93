"""Limits on a request's headers, which uvicorn's fast parser lacks. They apply before any key is checked."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEADER_BYTES, HEADER_SECONDS = 2**16, 30


class LimitedProtocol(HttpToolsProtocol):
    _in_body = False
    _held = 0  # bytes of headers, or of trailers, that the parser keeps
    _patience: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._expect_headers(True)

    def connection_lost(self, exc: Exception | None) -> None:
        self._expect_headers(False)
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        while data and not self.transport.is_closing():
            if self._held >= MAX_HEADER_BYTES:
                self.send_400_response(
                    f"The request's headers are larger than the limit of {MAX_HEADER_BYTES:,} bytes."
                )
                return
            room = len(data) if self._in_body else MAX_HEADER_BYTES - self._held
            piece, data = data[:room], data[room:]
            self._held += len(piece)
            super().data_received(piece)

    def on_headers_complete(self) -> None:
        self._in_body, self._held = True, 0
        self._expect_headers(False)
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._held = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._in_body, self._held = False, 0
        super().on_message_complete()

    def on_response_complete(self) -> None:
        self._expect_headers(not self.pipeline)
        super().on_response_complete()

    def _expect_headers(self, expected: bool) -> None:
        if self._patience:
            self._patience.cancel()
        self._patience = self.loop.call_later(HEADER_SECONDS, self.transport.close) if expected else None
