"""Put the routes together around one searcher."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

import radseek
from radseek.searcher import Searcher
from radseek_service import admin_routes, health_routes, page_routes, problems, search_routes
from radseek_service.audit import Audit
from radseek_service.context import Service
from radseek_service.keys import Keys
from radseek_service.middleware import Observed
from radseek_service.queues import Queues
from radseek_service.rebuilds import Rebuilds
from radseek_service.settings import Settings
from radseek_service.upkeep import keep_up


def create_app(searcher: Searcher, settings: Settings) -> FastAPI:
    audit = Audit(settings.audit_log, searcher.folder)
    service = Service(settings, Keys(settings), searcher, Queues(settings), Rebuilds(searcher), audit)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        upkeep = asyncio.create_task(keep_up(searcher))
        yield
        upkeep.cancel()
        await service.rebuilds.stop()

    app = FastAPIOffline(
        title="Radseek",
        summary="Ranked reports for a radiology image, and ranked images for a report.",
        version=radseek.__version__,
        redoc_url=None,  # ReDoc loads its logo from the internet
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},
        # OpenTelemetry's records would hold the study ids in URLs, and the text of refused queries.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        redirect_slashes=False,  # the redirect would go wherever the Host header says
        lifespan=lifespan,
    )
    app.state.service = service
    app.add_middleware(Observed)
    problems.explain_errors(app)
    for routes in (search_routes, admin_routes, health_routes, page_routes):
        app.include_router(routes.router, responses=problems.DOCUMENTED)
    return app
