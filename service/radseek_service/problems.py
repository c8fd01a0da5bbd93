"""Every error as an RFC 9457 problem document."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from radseek import errors

log = logging.getLogger("radseek.request")
_MEDIA_TYPE = "application/problem+json"
_STATUSES = {
    errors.TooLargeError: 413,
    errors.InputError: 422,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.RadseekError: 503,
}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="The cause, and the remedy.")


DOCUMENTED: dict[int | str, dict[str, Any]] = {
    status: {"description": meaning, "content": {_MEDIA_TYPE: {"schema": Problem.model_json_schema()}}}
    for status, meaning in (("4XX", "The request was refused."), ("503", "The service cannot answer now."))
}


def explain_errors(app: FastAPI) -> None:
    for kind in (errors.RadseekError, HTTPException, RequestValidationError, ClientDisconnect, OSError):
        app.add_exception_handler(kind, _explain)


async def _explain(request: Request, error: Exception) -> Response:
    response = _present(error)
    # The tracebacks hold the upload in a cycle, which only a full garbage collection would free.
    error.__traceback__ = error.__cause__ = error.__context__ = None
    return response


def _present(error: Exception) -> Response:
    match error:
        case errors.RadseekError():
            return problem(next(status for kind, status in _STATUSES.items() if isinstance(error, kind)), str(error))
        case HTTPException(status_code=404 | 405):
            return problem(error.status_code, "There is no such route or method. /docs lists them.", error.headers)
        case HTTPException():
            return problem(error.status_code, error.detail, error.headers)
        case RequestValidationError():
            return problem(422, errors.describe(error.errors()))
        case ClientDisconnect():
            return problem(400, "The connection closed before the answer was ready.")
        case _:
            log.error("The request failed.", exc_info=error)
            return problem(503, f"The service's disk or system failed: {getattr(error, 'strerror', None)}.")


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    # A path or a caller's name for a file may hold what is no character.
    document = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail.encode(errors="replace").decode())
    later = {"Retry-After": "1"} if status in (429, 503) else {}
    return Response(document.model_dump_json(), status, {**later, **(headers or {})}, _MEDIA_TYPE)
