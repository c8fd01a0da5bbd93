"""Rebuilds: the indexer as a child process, followed to its end."""

import asyncio
import logging
import os
import sys
from asyncio.subprocess import PIPE
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from pydantic import ValidationError

from radseek.errors import BusyError, ConflictError, NotFoundError, RadseekError
from radseek.progress import Progress
from radseek.searcher import Searcher
from radseek_service import metrics
from radseek_service.jobs import Job, Jobs, State

log = logging.getLogger("radseek.rebuild")


class Rebuilds:
    def __init__(self, searcher: Searcher) -> None:
        self._searcher, self._jobs = searcher, Jobs(searcher.folder)
        self._latest: Job | None = None  # also on a disk too full to record it
        self._task: asyncio.Task[None] | None = None
        self._cancelled = False

    def start(self, model: Path | None, *, allow_loss: bool) -> Job:
        if self._latest and self._latest.state == "running":
            raise BusyError(f"Rebuild {self._latest.id} is running. Wait for it to end, or cancel it.")
        self._searcher.folder.check_changeable()
        job = Job()
        with ExitStack() as locks:
            locks.enter_context(self._searcher.folder.building())
            locks.enter_context(self._jobs.running(job))
            self._jobs.save(job)
            options = [f"--job={job.id}", *[f"--model={model}"] * bool(model), *["--allow-loss"] * allow_loss]
            self._latest, self._cancelled = job, False
            self._task = asyncio.create_task(self._follow(job, options, locks.pop_all()))
        return job

    def job(self, job_id: str) -> Job:
        if self._latest and self._latest.id == job_id:
            return self._latest
        return self._jobs.find(job_id)

    def jobs(self) -> list[Job]:
        """The newest first."""
        found = []
        for job_id in self._jobs.ids() | ({self._latest.id} if self._latest else set()):
            with suppress(NotFoundError):
                found.append(self.job(job_id))
        return sorted(found, key=lambda job: job.started, reverse=True)

    async def cancel(self, job_id: str) -> Job:
        if (job := self.job(job_id)).state != "running":
            raise ConflictError(f"The job has ended already, as {job.state}.")
        if job is not self._latest:
            raise ConflictError("Another service runs this job. Cancel it there.")
        await self.stop()
        return self.job(job_id)

    async def stop(self) -> None:
        if self._task:
            self._cancelled = True
            await asyncio.wait([self._task])

    async def _follow(self, job: Job, options: Sequence[str], locks: ExitStack) -> None:
        with locks, metrics.rebuilding.track_inprogress():
            try:
                error = await self._run_indexer(job, options)
            except OSError as failure:
                error = f"The indexer could not be run: {failure.strerror}."
            otherwise: State = "cancelled" if self._cancelled else "failed"
            ended = job.end(self._searcher.folder, otherwise, error if otherwise == "failed" else None)
            try:
                if ended.state == "succeeded":
                    await asyncio.to_thread(self._searcher.refresh)
            except Exception as failure:
                cause = failure if isinstance(failure, RadseekError | OSError) else type(failure).__name__
                ended.state, ended.error = "failed", f"The new generation cannot be served: {cause}"
            self._jobs.save(ended)
            self._latest = ended
        metrics.rebuilds.labels(ended.state).inc()
        # Not its error, which may quote the corpus.
        log.log(logging.ERROR if ended.error else logging.INFO, "Rebuild %s: %s.", job.id, ended.state)

    async def _run_indexer(self, job: Job, options: Sequence[str]) -> str:
        """Gives the error, should it have failed."""
        # -P keeps the working directory off the module path.
        command = (sys.executable, "-P", "-m", "radseek_indexer", str(self._searcher.folder.path), *options)
        environment = {name: value for name, value in os.environ.items() if not _is_key(name.upper())}
        child = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=environment)
        assert child.stdout
        assert child.stderr
        said = bytearray()

        async def listen(stream: asyncio.StreamReader) -> None:
            while piece := await stream.read(2**16):
                said[:] = (said + piece)[-(2**16) :]

        # Not until the pipes close: the child's own children hold them too.
        readers = asyncio.gather(listen(child.stderr), _read_progress(child.stdout, job), return_exceptions=True)
        while child.returncode is None:
            if self._cancelled:
                with suppress(ProcessLookupError):
                    child.kill()  # a build may be cut off at any point
            await asyncio.sleep(0.05)
        await asyncio.wait([readers], timeout=1)
        if child.returncode < 0:
            return f"The indexer was ended by signal {-child.returncode}, perhaps for lack of memory."
        return _explain(said.decode(errors="replace"), child.returncode)


def _explain(said: str, status: int) -> str:
    _, found, message = f"\n{said}".rpartition("\nError: ")
    # Of a traceback, the kind of exception alone: its words may quote a report.
    kind = said.strip().rpartition("\n")[2].partition(":")[0]
    return (
        message.strip() if found else f"The indexer ended with status {status} ({kind}). Run radseek index to see why."
    )


def _is_key(variable: str) -> bool:
    return variable.startswith("RADSEEK_") and "_KEY" in variable


async def _read_progress(lines: asyncio.StreamReader, job: Job) -> None:
    async for line in lines:
        with suppress(ValidationError):  # a library may print too
            job.progress = Progress.model_validate_json(line)
