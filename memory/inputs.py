"""Input limits, as types that every interface uses for validation."""

import unicodedata
from codecs import BOM_UTF8
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Annotated, Any

import pydantic_core
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, SkipValidation, ValidationError

from accounts.error_codes import ErrorCode
from accounts.errors import Invalid

MAX_MESSAGE_BYTES = 2**20
MAX_BATCH = 1000
_VALID_YEARS = range(1900, 2200)
_MAX_REPORTED_ERRORS = 5


class Input(BaseModel):
    # Unknown fields are rejected, so that a misspelt `expires_at` cannot silently disable expiry.
    model_config = ConfigDict(extra="forbid")


def limit_message_size(text: str) -> str:
    if len(text.encode()) > MAX_MESSAGE_BYTES:
        raise ValueError(f"is longer than the limit of 1 MB ({MAX_MESSAGE_BYTES} bytes)")
    return text


def _require_not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text


def _require_url_path_safe(name: str) -> str:
    if any(unicodedata.category(character) == "Cc" for character in name):
        raise ValueError("must not contain control characters")
    if name.endswith("/messages") or {".", ".."} & set(name.split("/")):
        raise ValueError("must not end in '/messages' or have '.' or '..' as a path segment")
    return name


def parse_iso_time(value: object, *, years: range = _VALID_YEARS) -> datetime:
    try:
        timestamp = value if isinstance(value, datetime) else datetime.fromisoformat(str(value).upper())
    except ValueError:
        raise ValueError("must be an ISO 8601 time, such as 2026-03-10T09:30:00+08:00") from None
    if timestamp.year not in years:
        raise ValueError(f"must be between the years {years[0]} and {years[-1]}")
    # Postgres rejects UTC offsets of 16 hours or more.
    return timestamp.astimezone(UTC) if abs(timestamp.utcoffset() or timedelta()) >= timedelta(hours=16) else timestamp


Content = Annotated[str, AfterValidator(limit_message_size)]
Text = Annotated[str, Field(min_length=1), AfterValidator(_require_not_blank), AfterValidator(limit_message_size)]
Name = Annotated[str, Field(min_length=1, max_length=255), AfterValidator(_require_not_blank)]
# A name that is stored as plain text, where Postgres cannot hold a NUL.
Label = Annotated[str, Field(max_length=255, pattern=r"^[^\x00]+$"), AfterValidator(_require_not_blank)]
Phrase = Annotated[str, Field(min_length=1, max_length=2000), AfterValidator(_require_not_blank)]
SessionName = Annotated[Name, AfterValidator(_require_url_path_safe)]
Timestamp = Annotated[datetime, BeforeValidator(parse_iso_time)]


def parse_json(body: bytes) -> Any:
    try:
        # The string cache would retain user content in memory for the lifetime of the process.
        return pydantic_core.from_json(body.removeprefix(BOM_UTF8), allow_inf_nan=False, cache_strings=False)
    except ValueError as error:
        cause = str(error).replace("recursion limit exceeded", "nesting is deeper than the limit of 200")
        raise Invalid(ErrorCode.INVALID_JSON, cause=cause) from None


def validate_input[Schema: BaseModel](schema: type[Schema], data: Any, *, context: object = None) -> Schema:
    if not isinstance(data, dict):
        raise Invalid(ErrorCode.BODY_NOT_AN_OBJECT)
    try:
        return schema.model_validate(data, context=context)
    except ValidationError as error:
        errors = error.errors(include_url=False, include_input=False, include_context=False)
        causes = [
            f"{_format_field_prefix(e['loc'])}{e['msg'].removeprefix('Value error, ')}"
            for e in errors[:_MAX_REPORTED_ERRORS]
        ]
        raise Invalid(ErrorCode.VALIDATION_FAILED, reason="; ".join(causes) + ".") from None


def _format_field_prefix(location: tuple[int | str, ...]) -> str:
    return "".join(f"[{segment}]" if isinstance(segment, int) else f".{segment[:50]}" for segment in location).lstrip(
        "."
    ) + ": " * bool(location)


parse_stored_time = partial(parse_iso_time, years=range(1000, 9000))
StoredTimestamp = Annotated[datetime, BeforeValidator(parse_stored_time)]


# Validation would convert an `ErrorText` to a plain string, which cannot be translated.
ErrorString = SkipValidation[str]
