"""The routes that change the index."""

import asyncio

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, Field

from radseek.index import upkeep
from radseek.index.upkeep import Deletion
from radseek.model.config import read_config
from radseek.results import IndexInfo
from radseek_service import bodies
from radseek_service.auth import may_administer
from radseek_service.bodies import NoOptions
from radseek_service.context import Context
from radseek_service.jobs import Job

router = APIRouter(prefix="/v1/admin", tags=["admin"], dependencies=[Depends(may_administer)])


class Rebuild(BaseModel, extra="forbid"):
    model: str | None = Field(None, max_length=4096, description="Move to this model, in RADSEEK_ALLOWED_FOLDERS.")
    allow_loss: bool = Field(False, description="Go on even if much of the index would be lost.")


async def _no_options(request: Request, service: Context) -> None:
    """A caller who names a generation, say, must not think that it was used."""
    await bodies.read_options(request, NoOptions, service.settings)


_PLAIN = [Depends(_no_options)]
_REBUILD_BODY = {"content": {"application/json": {"schema": Rebuild.model_json_schema(), "example": {}}}}


@router.post("/rebuild", status_code=202, openapi_extra={"requestBody": _REBUILD_BODY})
async def rebuild(request: Request, response: Response, service: Context) -> Job:
    """Read the corpus again, and serve the result once it is whole. Searches go on meanwhile."""
    options = await bodies.read_options(request, Rebuild, service.settings)
    if model := None if options.model is None else service.settings.allowed(options.model):
        await asyncio.to_thread(read_config, model)
    job = service.rebuilds.start(model, allow_loss=options.allow_loss)
    service.audit.record("rebuild", job=job.id, model=model and str(model), allow_loss=options.allow_loss)
    response.headers["Location"] = f"/v1/admin/jobs/{job.id}"
    return job


@router.get("/jobs", dependencies=_PLAIN)
def jobs(service: Context) -> list[Job]:
    """The last hundred rebuilds, the newest first."""
    return service.rebuilds.jobs()


@router.get("/jobs/{job_id}", dependencies=_PLAIN)
def job(job_id: str, service: Context) -> Job:
    """A rebuild's state and progress. Once it has succeeded, its generation is being served."""
    return service.rebuilds.job(job_id)


@router.post("/jobs/{job_id}/cancel", dependencies=_PLAIN)
async def cancel(job_id: str, service: Context) -> Job:
    """End a rebuild. The next one goes on from what it has encoded."""
    job = await service.rebuilds.cancel(job_id)
    service.audit.record("cancel", job=job.id)
    return job


@router.post("/rollback", dependencies=_PLAIN)
def rollback(service: Context) -> IndexInfo:
    """Serve the previous generation. No deleted study comes back."""
    service.audit.record("rollback", generation=upkeep.roll_back(service.searcher.folder).generation)
    service.searcher.refresh()
    return service.searcher.info()


@router.delete("/studies/{study_id:path}", dependencies=_PLAIN)
def delete_study(study_id: str, service: Context) -> Deletion:
    """Take a study out of every answer at once, and out of every later rebuild. It is then erased from the disk."""
    deletion = upkeep.delete(service.searcher.folder, study_id)
    service.audit.record("delete", [study_id])
    return deletion


@router.get("/deletions", dependencies=_PLAIN)
def deletions(service: Context) -> list[Deletion]:
    """The deleted studies, and whether each has left the disk."""
    return upkeep.list_deletions(service.searcher.folder)


@router.delete("/deletions/{study_id:path}", status_code=204, dependencies=_PLAIN)
def lift_deletion(study_id: str, service: Context) -> None:
    """Let the next rebuild take the study in again."""
    upkeep.lift(service.searcher.folder, study_id)
    service.audit.record("lift", [study_id])
