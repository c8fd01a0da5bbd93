"""Every error as an RFC 9457 problem document."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from radseek import errors

_MEDIA_TYPE = "application/problem+json"
_STATUSES = {
    errors.TooLargeError: 413,
    errors.InputError: 422,
    errors.NotFoundError: 404,
    errors.BusyError: 409,
    errors.ReadOnlyError: 409,
    errors.RadseekError: 503,
}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="The cause, and the remedy.")


DOCUMENTED: dict[int | str, dict[str, Any]] = {
    "4XX": {
        "description": "The request was refused.",
        "content": {_MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
    }
}


def explain_errors(app: FastAPI) -> None:
    for kind in (errors.RadseekError, HTTPException, RequestValidationError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _explain)


async def _explain(request: Request, error: Exception) -> Response:
    match error:
        case errors.RadseekError():
            return _problem(next(status for kind, status in _STATUSES.items() if isinstance(error, kind)), str(error))
        case HTTPException(status_code=404 | 405):
            return _problem(error.status_code, "There is no such route or method. /docs lists them.", error.headers)
        case HTTPException():
            return _problem(error.status_code, error.detail, error.headers)
        case RequestValidationError():
            return _problem(422, errors.describe(error.errors()))
        case ClientDisconnect():
            return _problem(400, "The connection closed before the body was complete.")
        case _:
            return _problem(500, "The service failed on this request. Its log has the cause.")


def _problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    problem = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail)
    return Response(problem.model_dump_json(), status, headers, _MEDIA_TYPE)
