"""Worker processes that decode images, so that a crashing or hanging codec costs one file."""

import multiprocessing
import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import TracebackType
from typing import BinaryIO, Self, TypeVar

from pebble import ProcessExpired, ProcessPool

from radseek.errors import InputError
from radseek.images.framing import Framing
from radseek.images.source import DiskFile, MemoryFile, Source
from radseek.machine import keep_freed_memory, processors

Result = TypeVar("Result")
TIMEOUT_SECONDS = 120
_MAX_SPARE_BYTES = 2**25


class Decoders:
    """The workers are spawned, not forked: they inherit no threads and never import torch."""

    def __init__(self, workers: int, timeout: float = TIMEOUT_SECONDS) -> None:
        self._workers, self._timeout = workers, timeout
        self._spare_files: list[BinaryIO] = []
        self._pool = ProcessPool(workers, initializer=_prepare_worker, context=multiprocessing.get_context("spawn"))

    @classmethod
    def for_files(cls, count: int) -> Self:
        """A worker for each processor, unless starting them would take longer than the work."""
        return cls(min(processors(), 1 + count // 8))

    def __enter__(self) -> Self:
        # The workers inherit this mask, so that Ctrl-C cannot reach one before it has learned to ignore it.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT}) if os.name == "posix" else None
        try:
            self._pool.schedule(int)  # starts them
        finally:
            if mask is not None:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._pool.stop()
        self._pool.join()
        for shared in self._spare_files:
            shared.close()

    def run(self, job: Callable[[Source, Framing], Result], file: MemoryFile, framing: Framing) -> Result:
        with self._share(file) as source:
            return self._result(self._pool.schedule(job, (source, framing), timeout=self._timeout))

    def map(
        self, job: Callable[[Source, Framing], Result], sources: Iterable[Source], framing: Framing
    ) -> Iterator[Result | InputError]:
        """Each source's result or the reason for having none, in order, with a bounded number decoded ahead."""
        pending: deque[Future[Result]] = deque()
        for source in sources:
            pending.append(self._pool.schedule(job, (source, framing), timeout=self._timeout))
            if len(pending) > 32 + 4 * self._workers:
                yield self._outcome(pending.popleft())
        yield from map(self._outcome, pending)

    @contextmanager
    def _share(self, file: MemoryFile) -> Iterator[Source]:
        """On Linux, as a file in memory that a worker can open: a few times as fast as the pool's pipe."""
        if sys.platform != "linux":
            yield file
            return
        try:
            shared = self._spare_files.pop()  # its pages are mapped already
        except IndexError:
            shared = open(os.memfd_create("radseek-upload"), "r+b")  # noqa: SIM115, PTH123
        try:
            shared.seek(0)
            shared.write(file.data)
            shared.truncate()
            yield DiskFile(Path(f"/proc/{os.getpid()}/fd/{shared.fileno()}"))
        finally:
            if len(file.data) <= _MAX_SPARE_BYTES and len(self._spare_files) < self._workers:
                self._spare_files.append(shared)
            else:
                shared.close()

    def _outcome(self, future: Future[Result]) -> Result | InputError:
        try:
            return self._result(future)
        except InputError as error:
            return error

    def _result(self, future: Future[Result]) -> Result:
        try:
            return future.result()
        except ProcessExpired as error:
            raise InputError("The file is damaged: it crashed the decoder. Export it again.") from error
        except TimeoutError as error:
            raise InputError(f"The file was not decoded within {self._timeout:g} seconds.") from error


def _prepare_worker() -> None:
    keep_freed_memory()
    import_module("radseek.images.render")
