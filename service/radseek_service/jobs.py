"""Rebuilds: the indexer as a child process, followed to its end."""

import asyncio
import logging
import os
import secrets
import sys
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import suppress
from typing import Literal

from pydantic import BaseModel, ValidationError

from radseek.errors import BusyError, NotFoundError, RadseekError
from radseek.progress import Progress
from radseek.searcher import Searcher

log = logging.getLogger("radseek.rebuild")
_REMEMBERED = 100


class Job(BaseModel):
    id: str
    state: Literal["running", "succeeded", "failed", "cancelled"] = "running"
    progress: Progress | None = None
    generation: str | None = None
    skipped: dict[str, int] = {}
    error: str | None = None


class Rebuilds:
    def __init__(self, searcher: Searcher) -> None:
        self._searcher = searcher
        self._jobs: dict[str, Job] = {}
        self._task: asyncio.Task[None] | None = None

    def start(self) -> Job:
        if running := next((job for job in self._jobs.values() if job.state == "running"), None):
            raise BusyError(f"Rebuild {running.id} is running. Wait for it to end.")
        self._searcher.folder.check_writable()
        with self._searcher.folder.writing():  # refuses while an indexer that was started by hand holds the lock
            job = Job(id=secrets.token_hex(8))
        self._jobs = dict([*self._jobs.items(), (job.id, job)][-_REMEMBERED:])
        self._task = asyncio.create_task(self._follow(job))
        return job

    def job(self, job_id: str) -> Job:
        if job_id not in self._jobs:
            raise NotFoundError("There is no job with that id since the service started.")
        return self._jobs[job_id]

    async def stop(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _follow(self, job: Job) -> None:
        try:
            await self._run_indexer(job)
            await asyncio.to_thread(self._searcher.refresh)
        except asyncio.CancelledError:
            job.state = "cancelled"
            raise
        except Exception as error:
            job.state, job.error = "failed", str(error)
            log.error("Rebuild %s failed: %s", job.id, error)
        else:
            served = self._searcher.info()
            job.state, job.generation, job.skipped = "succeeded", served.generation, served.skipped
            log.info("Rebuild %s succeeded; skipped: %s.", job.id, served.skipped or "nothing")

    async def _run_indexer(self, job: Job) -> None:
        # -P keeps the working directory off the module path.
        command = (sys.executable, "-P", "-m", "radseek_indexer", str(self._searcher.folder.path))
        environment = {name: value for name, value in os.environ.items() if not _is_key(name)}
        child = await asyncio.create_subprocess_exec(*command, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, env=environment)
        assert child.stdout
        assert child.stderr
        try:
            said, _ = await asyncio.gather(child.stderr.read(), _read_progress(child.stdout, job))
            status = await child.wait()
        finally:
            if child.returncode is None:
                child.terminate()
                await child.wait()
        if status < 0:
            raise RadseekError(f"The indexer was ended by signal {-status}, perhaps for lack of memory.")
        if status:
            last_line = said.decode(errors="replace").strip().rpartition("\n")[2]
            raise RadseekError(last_line.removeprefix("Error: ") or f"The indexer ended with status {status}.")


def _is_key(variable: str) -> bool:
    return variable.startswith("RADSEEK_") and variable.endswith("_KEY")


async def _read_progress(lines: asyncio.StreamReader, job: Job) -> None:
    async for line in lines:
        with suppress(ValidationError):  # a library may print too
            job.progress = Progress.model_validate_json(line)
