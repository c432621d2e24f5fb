"""The errors that operations raise. Each interface converts them to its own response format.

An error's text is shown to the caller and may be logged, so its parameters never contain stored content.
"""

import json
from collections.abc import Callable
from typing import Any, Self

from accounts.error_codes import ErrorCode


class ErrorText(str):
    """An error's English text, with the code and parameters from which another language's text is rendered."""

    code: ErrorCode
    params: dict[str, object]

    def __new__(cls, code: ErrorCode, /, **params: object) -> Self:
        text = super().__new__(cls, code.value.format(**params))
        text.code, text.params = code, params
        return text

    def __getnewargs_ex__(self) -> tuple[tuple[ErrorCode], dict[str, object]]:
        return (self.code,), self.params


def add_location(location: str, cause: str) -> ErrorText:
    """`location` identifies a part of an input, such as a file name or a line number."""
    return ErrorText(ErrorCode.INVALID_ITEM, location=location, cause=cause)


def translate_error(value: Any, translate: Callable[[str], str]) -> Any:
    """Renders an `ErrorText` with the templates that `translate` returns. Any other `value` is returned unchanged."""
    if not isinstance(value, ErrorText):
        return value
    params = {name: translate_error(param, translate) for name, param in value.params.items()}
    return translate(value.code.value).format(**params)


def serialize_errors(errors: object) -> str:
    """Returns JSON for an `ErrorText`, a plain string, or a list of them."""

    def encode_value(value: object) -> object:
        if isinstance(value, ErrorText):
            return {
                "code": value.code.name,
                "params": {name: encode_value(param) for name, param in value.params.items()},
            }
        return [encode_value(item) for item in value] if isinstance(value, list) else value

    return json.dumps(encode_value(errors), default=str)


def deserialize_errors(serialized: str) -> Any:
    """The inverse of `serialize_errors`. Release 0.1.0 stored plain text, which is returned unchanged."""

    def decode_value(value: Any) -> Any:
        if isinstance(value, dict):
            params = {name: decode_value(param) for name, param in value["params"].items()}
            return ErrorText(ErrorCode[value["code"]], **params)
        return [decode_value(item) for item in value] if isinstance(value, list) else value

    try:
        return decode_value(json.loads(serialized))
    except json.JSONDecodeError:
        return serialized


class ApplicationError(Exception):
    def __init__(self, reason: ErrorCode | ErrorText, /, **params: object) -> None:
        self.detail = reason if isinstance(reason, ErrorText) else ErrorText(reason, **params)
        super().__init__(self.detail)


class Invalid(ApplicationError):
    pass


class NotFound(ApplicationError):
    """The resource does not exist or belongs to another user. The caller cannot distinguish the two cases."""


class Unauthenticated(ApplicationError):
    pass


class Forbidden(ApplicationError):
    pass


class Conflict(ApplicationError):
    """The request conflicts with the current state of the resource."""


class TooLarge(ApplicationError):
    pass


class OverLimit(ApplicationError):
    """A rate limit or quota was exceeded. The same call can succeed after `wait` seconds."""

    def __init__(self, code: ErrorCode, *, wait: float) -> None:
        super().__init__(code)
        self.wait = wait


class Unavailable(ApplicationError):
    """A service that the operator runs is unavailable or not configured. The same call can succeed later."""


class CannotStart(Exception):
    """The installation is in a state that only the operator can fix. The message gives the fix."""
