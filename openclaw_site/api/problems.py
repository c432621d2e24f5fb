"""Errors as RFC 9457 problem documents whose `detail` names the cause."""

import sys
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, JsonResponse
from pydantic import BaseModel, Field
from rest_framework import exceptions

from accounts.error_codes import ErrorCode
from accounts.errors import Unauthenticated
from openclaw_site import failures
from openclaw_site.failures import Failure

MEDIA_TYPE = "application/problem+json"


class Problem(BaseModel):
    type: str
    title: str
    status: int
    detail: str
    code: str = Field(description="Identifies the error. Unlike `detail`, it does not change between releases.")


def build_problem_body(failure: Failure) -> dict[str, Any]:
    title = HTTPStatus(failure.status).phrase
    problem = Problem(type="about:blank", title=title, status=failure.status, detail=failure.detail, code=failure.code)
    return problem.model_dump()


def _convert_to_failure(error: Exception) -> Failure | None:
    if isinstance(error, exceptions.NotAuthenticated):
        return failures.convert_exception(Unauthenticated(ErrorCode.TOKEN_MISSING))
    if isinstance(error, exceptions.UnsupportedMediaType):
        return Failure(415, "Send JSON, with Content-Type: application/json")
    if isinstance(error, exceptions.APIException):
        return Failure(error.status_code, str(error.detail))
    return failures.convert_exception(error)


def describe_error(error: Exception) -> dict[str, Any] | None:
    """Returns the problem document for `error`, or None if the error is unexpected."""
    failure = _convert_to_failure(error)
    return failure and build_problem_body(failure)


def build_problem_response(failure: Failure) -> JsonResponse:
    problem = build_problem_body(failure)
    return JsonResponse(problem, status=failure.status, content_type=MEDIA_TYPE, headers=failure.headers)


def handle_exception(error: Exception, context: Any = None) -> JsonResponse | None:
    failure = _convert_to_failure(error)
    return failure and build_problem_response(failure)


def wrap_view_errors(view: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """Converts errors to problem responses, for a view outside DRF."""

    def handle_request(request: HttpRequest) -> HttpResponse:
        try:
            return view(request)
        except Exception as error:
            if (problem := handle_exception(error)) is None:
                raise
            return problem

    return handle_request


def handle_bad_request(request: HttpRequest, exception: Exception) -> JsonResponse:
    if isinstance(exception, DisallowedHost):
        return build_problem_response(
            Failure(400, "This server does not answer to that name. Add it to OPENCLAW_ALLOWED_HOSTS.")
        )
    return build_problem_response(Failure(400, f"The request is malformed ({type(exception).__name__})."))


def handle_not_found(request: HttpRequest, exception: Exception) -> JsonResponse:
    return build_problem_response(Failure(404, "No such address. Paths have no trailing slash; /api/docs lists them."))


def handle_server_error(request: HttpRequest) -> JsonResponse:
    # The admin pages and the session middleware do not handle an unavailable database themselves.
    error = sys.exception()
    return (isinstance(error, Exception) and handle_exception(error)) or build_problem_response(
        Failure(500, "An internal error. The server's log has its trace.")
    )
