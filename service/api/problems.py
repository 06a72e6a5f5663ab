"""The one place that turns errors into replies: RFC 9457 problems."""

from http import HTTPStatus

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from softgauge.core.events import Refused, UnknownLab
from softgauge.service.errors import BadInput, describe, field_errors
from softgauge.service.hub.hub import NotFound
from softgauge.service.hub.routing import TooLarge
from softgauge.service.hub.writer import Unavailable
from softgauge.service.store.base import StoreError
from softgauge.service.store.records import Json

_STATUS: dict[type[Exception], int] = {
    BadInput: 422,
    NotFound: 404,
    UnknownLab: 404,
    Refused: 409,
    TooLarge: 413,
    Unavailable: 503,
    StoreError: 503,
}
EXPECTED: tuple[type[Exception], ...] = (HTTPException, RequestValidationError, *_STATUS)


def problem(error: Exception) -> Json:
    extra = {}
    if isinstance(error, HTTPException):
        status, detail = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):
        # The first part of a location only says whether it is in the body, the path or the query.
        extra["errors"] = field_errors({**found, "loc": found["loc"][1:] or found["loc"]} for found in error.errors())
        status, detail = 422, describe(extra["errors"])
    else:
        status, detail = next(code for kind, code in _STATUS.items() if isinstance(error, kind)), str(error)
    return {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail, **extra}


def problem_response(error: Exception) -> Response:
    body = problem(error)
    headers = {"Retry-After": "1"} if body["status"] == 503 else getattr(error, "headers", None)
    return Response(orjson.dumps(body), body["status"], headers, "application/problem+json")


def install(app: FastAPI) -> None:
    async def handle(request: Request, error: Exception) -> Response:
        return problem_response(error)

    for kind in EXPECTED:
        app.add_exception_handler(kind, handle)
