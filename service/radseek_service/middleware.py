"""What every request gets: an id, headers that keep its answer private, a log line and metrics."""

import logging
import re
import secrets
import time

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from radseek_service import metrics
from radseek_service.logs import Visit, visit
from radseek_service.problems import problem

log = logging.getLogger("radseek.request")
_GIVEN_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
_PRIVATE = [
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"no-referrer"),
]
_PROBES = ("/healthz", "/readyz", "/metrics")


class Observed:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        given, began, status = Headers(scope=scope).get("x-request-id", ""), time.perf_counter(), 0
        request_id = given if _GIVEN_ID.fullmatch(given) else secrets.token_hex(8)
        token = visit.set(Visit(request_id, scope["client"] and scope["client"][0]))

        async def answer(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *_PRIVATE, (b"x-request-id", request_id.encode())]
            await send(message)

        try:
            await self._app(scope, receive, answer)
        except Exception:
            log.exception("The request failed.")
            if not status:
                await problem(500, f"The service failed. Its log has the cause, under {request_id}.")(
                    scope, receive, answer
                )
        finally:
            _record(scope, status, time.perf_counter() - began)
            visit.reset(token)


def _record(scope: Scope, status: int, seconds: float) -> None:
    """By the route's pattern, since a URL holds study ids, and whatever else a caller puts there."""
    route = getattr(scope.get("route"), "path_format", "other")
    metrics.requests.labels(route, status).inc()
    metrics.request_seconds.labels(route).observe(seconds)
    if route not in _PROBES or status != 200:
        fields = {"method": scope["method"], "route": route, "status": status, "ms": round(1000 * seconds, 1)}
        log.info("Request", extra={"fields": fields})
