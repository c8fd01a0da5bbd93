"""The routes for monitoring. They need no key, show no patient data, and wait in no queue."""

from fastapi import APIRouter, Depends, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from radseek_service.auth import local_unless_guarded
from radseek_service.context import Context
from radseek_service.metrics import registry

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def alive() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@router.get("/readyz")
def ready(service: Context) -> dict[str, str]:
    """Searches can be answered: the towers are loaded, and the store can be read."""
    service.searcher.check()
    return {"status": "ready"}


@router.get("/metrics", response_class=PlainTextResponse, dependencies=[Depends(local_unless_guarded)])
def metrics() -> Response:
    """For Prometheus."""
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
