"""The routes that change the index."""

from fastapi import APIRouter, Depends, Request, Response

from radseek_service import bodies
from radseek_service.auth import may_administer
from radseek_service.context import Context
from radseek_service.jobs import Job

router = APIRouter(prefix="/v1/admin", tags=["admin"], dependencies=[Depends(may_administer)])


@router.post("/rebuild", status_code=202)
async def rebuild(request: Request, response: Response, service: Context) -> Job:
    """Read the corpus again, and serve the result once it is whole. Searches go on meanwhile."""
    await bodies.refuse_options(request)
    job = service.rebuilds.start()
    response.headers["Location"] = f"/v1/admin/jobs/{job.id}"
    return job


@router.get("/jobs/{job_id}")
async def job(job_id: str, service: Context) -> Job:
    """A rebuild's state and progress. Once it has succeeded, its generation is being served."""
    return service.rebuilds.job(job_id)
