"""Maps exceptions to an HTTP status, a message and headers, for every interface."""

import math
from http import HTTPStatus
from typing import NamedTuple

from django.db import InterfaceError, OperationalError
from django.utils.translation import gettext

from accounts.error_codes import ErrorCode
from accounts.errors import (
    ApplicationError,
    Conflict,
    ErrorText,
    Forbidden,
    Invalid,
    NotFound,
    OverLimit,
    TooLarge,
    Unauthenticated,
    Unavailable,
    translate_error,
)
from memory.providers.connection import BadResponse, ProviderUnavailable
from openclaw_site import outage

# The first matching type applies.
_STATUS_BY_ERROR_TYPE = {
    Invalid: 400,
    Unauthenticated: 401,
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    TooLarge: 413,
    OverLimit: 429,
    BadResponse: 502,
    ProviderUnavailable: 502,
    Unavailable: 503,
}


class Failure(NamedTuple):
    status: int
    detail: str
    headers: dict[str, str] = {}

    @property
    def code(self) -> str:
        """The error code in lower case. For an error from the HTTP layer, it is the name of the HTTP status."""
        return (self.detail.code if isinstance(self.detail, ErrorText) else HTTPStatus(self.status)).name.lower()


def convert_exception(error: Exception) -> Failure | None:
    """Returns None for an unexpected exception, which indicates a bug."""
    if isinstance(error, ApplicationError):
        status = next(status for error_type, status in _STATUS_BY_ERROR_TYPE.items() if isinstance(error, error_type))
        headers = {"WWW-Authenticate": "Bearer"} if isinstance(error, Unauthenticated) else {}
        if retry_after := getattr(error, "wait", 0):
            headers["Retry-After"] = str(math.ceil(retry_after))
        return Failure(status, error.detail, headers)
    if isinstance(error, OperationalError | InterfaceError):
        outage.record_database_error(error)
        return Failure(503, ErrorText(ErrorCode.DATABASE_UNAVAILABLE), {"Retry-After": "2"})
    return None


def localize_error(text: str) -> str:
    """Returns `text` in the active language, if it is an `ErrorText`."""
    return str(translate_error(text, gettext))
