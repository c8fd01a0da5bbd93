"""Worker processes that decode files, so that a crashing or hanging codec costs one file.

Each worker has a pipe of its own. A pool whose workers share one, as Pebble's and the standard library's do, breaks
for good when an idle worker is killed.
"""

import math
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from queue import Queue
from typing import Any, Self

from radseek.errors import InputError, TooLargeError, UnavailableError
from radseek.images.source import DiskFile, MemoryFile, Source, is_remote
from radseek.machine import decoder_count
from radseek.parallel import in_threads
from radseek.process import be_expendable, keep_freed_memory, limit_memory, memory_file

TIMEOUT_SECONDS = 120
MAX_MEMORY = 6 * 2**30  # room for the largest file, a copy of it, and its frame
_START_SECONDS = 300
_MAX_SPARE_BYTES = 2**25
_FETCHING = 4  # threads that may wait for a PACS while every worker is busy


class Decoders:
    """The workers are spawned, not forked: they inherit no threads and never import torch."""

    def __init__(self, workers: int, timeout: float = TIMEOUT_SECONDS) -> None:
        self._workers, self._idle = [_Worker(timeout) for _ in range(workers)], Queue[_Worker]()
        for worker in self._workers:
            self._idle.put(worker)

    @classmethod
    def for_files(cls, count: int) -> Self:
        """A worker for each processor, unless starting them would take longer than the work."""
        return cls(min(decoder_count(), 1 + count // 8))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for worker in self._workers:
            worker.close()

    @property
    def failures(self) -> int:
        """How many files have crashed or hung a worker."""
        return sum(worker.failures for worker in self._workers)

    def run[Result](self, job: Callable[..., Result], source: Source, *arguments: object) -> Result:
        if is_remote(source):  # here, so that a slow network is not taken for a hanging codec
            source = MemoryFile(source.locator, source.read())
        worker = self._idle.get()
        try:
            result: Result = worker.run(job, source, arguments)
            return result
        finally:
            self._idle.put(worker)

    def map[Result](
        self, job: Callable[..., Result], sources: Iterable[Source], *arguments: object
    ) -> Iterator[Result | InputError]:
        """Each source's result or the reason for having none, in order, with a bounded number decoded ahead."""

        def outcome(source: Source) -> Result | InputError:
            try:
                return self.run(job, source, *arguments)
            except InputError as error:
                return error

        return in_threads(outcome, sources, len(self._workers) + _FETCHING, 32 + 4 * len(self._workers))


class _Worker:
    """One thread uses it at a time."""

    _pipe: Connection
    _ready: bool

    def __init__(self, timeout: float) -> None:
        self._timeout, self._closed, self.failures = timeout, False, 0
        # On Linux, an upload goes through a file in memory: a few times as fast as the pipe.
        self._shared = memory_file() if sys.platform == "linux" else None
        self._start()

    def close(self) -> None:
        self._closed = True
        self._process.kill()
        self._process.join()
        if self._shared:
            self._shared.close()

    def run(self, job: Callable[..., Any], source: Source, arguments: tuple[object, ...]) -> Any:
        try:
            return self._call(partial(job, self._share(source), *arguments))
        finally:
            if self._shared and isinstance(source, MemoryFile) and source.size > _MAX_SPARE_BYTES:
                self._shared.truncate(0)

    def _share(self, source: Source) -> Source:
        if not self._shared or not isinstance(source, MemoryFile):
            return source
        self._shared.seek(0)
        self._shared.write(source.data)
        self._shared.truncate()
        return DiskFile(Path(f"/proc/{os.getpid()}/fd/{self._shared.fileno()}"))

    def _call(self, task: Callable[[], Any]) -> Any:
        """A file is blamed only if a second worker dies of it too: the first may have been killed from outside."""
        for _ in range(2):
            try:
                if not self._ready and self._pipe.poll(_START_SECONDS):
                    self._ready = self._pipe.recv()
                self._pipe.send(task)
                if not self._pipe.poll(self._timeout):
                    self._replace()
                    self.failures += 1
                    raise InputError(f"The file was not decoded within {self._timeout:g} seconds.")
                error, result = self._pipe.recv()
            except EOFError, OSError:
                started = self._ready
                self._replace()
                continue
            if error:
                raise error
            return result
        if not started:
            raise UnavailableError("A decoder process could not start. The machine may lack memory.")
        self.failures += 1
        raise InputError("The file is damaged: it crashed the decoder. Export it again.")

    def _replace(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()
        if self._closed:
            raise UnavailableError("The decoders have been stopped.")
        self._start()

    def _start(self) -> None:
        context, self._ready = multiprocessing.get_context("spawn"), False
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_work, args=(theirs, self._timeout), daemon=True)
        # The worker inherits this mask, so that Ctrl-C cannot reach it before it has learned to ignore that.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT}) if os.name == "posix" else None
        try:
            self._process.start()
        finally:
            theirs.close()
            if mask is not None:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _work(pipe: Connection, timeout: float) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    keep_freed_memory()
    be_expendable()
    import_module("radseek.images.render")
    limit_memory(MAX_MEMORY)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # codecs print warnings, which may quote the file
    alarm = getattr(signal, "alarm", int)  # ends a hung worker whose parent has been killed
    with suppress(EOFError, ConnectionError):
        pipe.send(True)
        while task := pipe.recv():
            alarm(math.ceil(2 * timeout))
            outcome = _attempt(task)
            alarm(0)
            pipe.send(outcome)


def _attempt(task: Callable[[], object]) -> tuple[Exception | None, object]:
    try:
        return None, task()
    except Exception as error:
        if isinstance(error, MemoryError) or isinstance(error.__cause__, MemoryError):
            return TooLargeError(f"Decoding the file takes more than the limit of {MAX_MEMORY:,} bytes."), None
        return error, None
