"""Put the routes together around one searcher."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import APIRouter, FastAPI
from fastapi.responses import RedirectResponse
from fastapi_offline import FastAPIOffline

import radseek
from radseek.searcher import Searcher
from radseek_service import admin_routes, problems, search_routes
from radseek_service.context import Service
from radseek_service.jobs import Rebuilds
from radseek_service.settings import Settings

log = logging.getLogger("radseek.service")
_FOLLOW_SECONDS = 1

health = APIRouter(tags=["health"])


@health.get("/healthz")
async def alive() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@health.get("/readyz")
async def ready() -> dict[str, str]:
    """Searches can be answered: the service listens only once its index and both towers are loaded."""
    return {"status": "ready"}


@health.get("/", include_in_schema=False)
async def home() -> RedirectResponse:
    return RedirectResponse("docs")


def create_app(searcher: Searcher, settings: Settings) -> FastAPI:
    service = Service(settings, searcher, Rebuilds(searcher))

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        following = asyncio.create_task(_follow_index(searcher))
        yield
        following.cancel()
        await service.rebuilds.stop()

    app = FastAPIOffline(
        title="Radseek",
        summary="Ranked reports for a radiology image, and ranked images for a report.",
        version=radseek.__version__,
        redoc_url=None,  # ReDoc loads its logo from the internet
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},
        # OpenTelemetry's records would hold the study ids in URLs, and the text of refused queries.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        lifespan=lifespan,
    )
    app.state.service = service
    problems.explain_errors(app)
    app.include_router(search_routes.router, responses=problems.DOCUMENTED)
    app.include_router(admin_routes.router, responses=problems.DOCUMENTED)
    app.include_router(health)
    return app


async def _follow_index(searcher: Searcher) -> None:
    """Serve each generation that an indexer publishes, whoever started it."""
    complaint = ""
    while True:
        await asyncio.sleep(_FOLLOW_SECONDS)
        try:
            await asyncio.to_thread(searcher.refresh)
            complaint = ""
        except Exception as error:
            if str(error) != complaint:
                complaint = str(error)
                log.error("Still serving the last generation: %s", complaint)
