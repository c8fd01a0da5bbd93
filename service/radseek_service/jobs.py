"""A rebuild's record, kept in the index so that it outlives the service."""

import logging
import re
import secrets
from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from radseek.durable import replace_text
from radseek.errors import BusyError, NotFoundError, RadseekError
from radseek.index.folder import IndexFolder
from radseek.index.generation import read_manifest
from radseek.locks import holding
from radseek.progress import Progress

log = logging.getLogger("radseek.rebuild")
State = Literal["running", "succeeded", "failed", "cancelled"]
_REMEMBERED = 100


class Job(BaseModel):
    id: str = Field(default_factory=lambda: secrets.token_hex(8))
    state: State = "running"
    started: datetime = Field(default_factory=lambda: datetime.now(UTC))
    ended: datetime | None = None
    progress: Progress | None = None
    generation: str | None = None
    skipped: dict[str, int] = {}
    error: str | None = None

    def end(self, folder: IndexFolder, otherwise: State, error: str | None) -> Job:
        """However its process ended, it has succeeded if its generation became the current one."""
        outcome: dict[str, object] = {"state": otherwise, "error": error}
        with suppress(RadseekError, OSError):
            for built in (read_manifest(folder.generations / name) for name in folder.kept()):
                if built.job == self.id:
                    outcome = {"state": "succeeded", "generation": built.generation, "skipped": built.skipped}
                    break
        return self.model_copy(update={"ended": datetime.now(UTC), **outcome})


class Jobs:
    def __init__(self, folder: IndexFolder) -> None:
        self._folder, self._path = folder, folder.path / "jobs"

    def running(self, job: Job) -> AbstractContextManager[None]:
        """Held by the job's service. Where it is free, a job that says that it runs has been cut off."""
        return holding(self._path / f"{job.id}.lock", "")

    def save(self, job: Job) -> None:
        try:
            replace_text(self._path / f"{job.id}.json", job.model_dump_json())
            for old in sorted(self._path.glob("*.json"), key=lambda file: file.stat().st_mtime_ns)[:-_REMEMBERED]:
                old.with_suffix(".lock").unlink(missing_ok=True)
                old.unlink()
        except OSError as error:
            log.error("The state of rebuild %s cannot be saved: %s.", job.id, error.strerror)

    def ids(self) -> set[str]:
        return {file.stem for file in self._path.glob("*.json")}

    def find(self, job_id: str) -> Job:
        if (job := self._read(job_id)).state == "running":
            with suppress(BusyError, OSError), self.running(job):
                if (job := self._read(job_id)).state == "running":
                    self.save(job := job.end(self._folder, "failed", "The service was killed. Rebuild again."))
        return job

    def _read(self, job_id: str) -> Job:
        with suppress(FileNotFoundError, ValidationError):
            if re.fullmatch("[0-9a-f]{16}", job_id):
                return Job.model_validate_json((self._path / f"{job_id}.json").read_bytes())
        raise NotFoundError(f"There is no job with that id among the last {_REMEMBERED}.")
