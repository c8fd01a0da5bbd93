"""Bounded queues before the searcher: one for each kind of work, so that a flood of one leaves the others free."""

import asyncio
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import copy_context
from typing import Any, NoReturn

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from radseek import stages
from radseek.errors import UnavailableError
from radseek.machine import has_gpu, processors
from radseek_service import metrics
from radseek_service.settings import Settings

_MB = 2**20


class Queue:
    """Only the event loop counts, so the counts need no lock."""

    def __init__(self, name: str, threads: int, settings: Settings) -> None:
        self._name, self._settings, self._threads = name, settings, ThreadPoolExecutor(threads, name)
        self._requests = self._bytes = 0
        self._waiting = metrics.waiting.labels(name)
        metrics.admitted.labels(name).set_function(lambda: self._requests)

    @contextmanager
    def place(self) -> Iterator[None]:
        """Taken before the body is read, and kept until the work has ended."""
        if self._requests >= self._settings.max_queue:
            self._refuse("full", f"{self._requests} requests of this kind are under way")
        self._requests += 1
        try:
            yield
        finally:
            self._requests -= 1

    @contextmanager
    def memory(self) -> Iterator[Callable[[int], None]]:
        """Gives a function that is told the size of an upload as it grows. One that is alone always fits."""
        held = 0

        def hold(size: int) -> None:
            nonlocal held
            more = max(0, size - held)
            if more and held < self._bytes > self._settings.upload_memory_mb * _MB - more:
                self._refuse("memory", "other uploads fill its memory")
            held, self._bytes = held + more, self._bytes + more
            metrics.upload_bytes.inc(more)

        try:
            yield hold
        finally:
            self._bytes -= held
            metrics.upload_bytes.dec(held)

    async def run[Answer](self, request: Request, work: Callable[[], Answer]) -> Answer:
        """In a thread. The body has been read. Once the client has gone or the time is up, the work goes no further."""
        gone, patience = asyncio.create_task(_disconnection(request)), self._settings.timeout_seconds
        since, pending = time.monotonic(), [work]

        def give_up(*, anyway: bool = False) -> None:
            if gone.done():
                metrics.dropped.labels(self._name, "gone").inc()
                raise ClientDisconnect
            if anyway or time.monotonic() - since > patience:
                metrics.dropped.labels(self._name, "timeout").inc()
                raise UnavailableError(f"The service is overloaded, or the query too large: it took over {patience} s.")

        def in_turn() -> Answer:
            nonlocal since
            self._waiting.dec()
            metrics.stage_seconds.labels("queue").observe(time.monotonic() - since)
            since = time.monotonic()
            stages.timer.set(timed)
            stages.giving_up.set(give_up)
            return pending.pop()()

        self._waiting.inc()
        answer = asyncio.wrap_future(queued := self._threads.submit(copy_context().run, in_turn))
        try:
            either: list[asyncio.Future[Any]] = [answer, gone]
            await asyncio.wait(either, timeout=patience, return_when=asyncio.FIRST_COMPLETED)
            if queued.cancel():
                self._waiting.dec()
                pending.clear()  # the pool keeps what was cancelled until its turn, and with it the upload
                give_up(anyway=True)
            return await answer
        finally:
            gone.cancel()

    def _refuse(self, reason: str, cause: str) -> NoReturn:
        metrics.dropped.labels(self._name, reason).inc()
        raise HTTPException(429, f"The service is busy: {cause}. Send it again in a moment.")


class Queues:
    def __init__(self, settings: Settings) -> None:
        # Enough at once to keep the decoders busy and to fill the towers' batches.
        self.images = Queue("images", max(32 if has_gpu() else 8, 2 * processors()), settings)
        self.pacs = Queue("pacs", 4, settings)
        self.texts = Queue("texts", 16, settings)
        self.lookups = Queue("lookups", 4, settings)


def timed(stage: stages.Stage) -> AbstractContextManager[object]:
    return metrics.stage_seconds.labels(stage).time()


async def _disconnection(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
