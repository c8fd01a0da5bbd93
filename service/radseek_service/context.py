"""What the routes work with, as FastAPI dependencies."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from radseek.searcher import Searcher
from radseek_service.audit import Audit
from radseek_service.keys import Keys
from radseek_service.queues import Queues
from radseek_service.rebuilds import Rebuilds
from radseek_service.settings import Settings


@dataclass(frozen=True)
class Service:
    settings: Settings
    keys: Keys
    searcher: Searcher
    queues: Queues
    rebuilds: Rebuilds
    audit: Audit


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Context = Annotated[Service, Depends(_service)]
