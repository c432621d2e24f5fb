"""JSON log lines that contain no user content.

Exception messages and request paths can both contain user content, so a line has only the exception's type
and traceback, and the route pattern.
"""

import json
import logging
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime

_PROJECT_PACKAGES = ("accounts", "memory", "workers", "openclaw_site")


request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class RedactingJsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        error, seen_ids, errors = record.exc_info[1] if record.exc_info else None, set(), []
        while error is not None and id(error) not in seen_ids:
            seen_ids.add(id(error))
            trace = [
                f"{frame.filename}:{frame.lineno} {frame.name}" for frame in traceback.extract_tb(error.__traceback__)
            ]
            errors.append({"type": type(error).__qualname__, "trace": trace})
            error = error.__cause__ or error.__context__
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "request": request_id.get(),
            "message": _get_redacted_message(record),
            "errors": errors,
        }
        return json.dumps({name: value for name, value in line.items() if value})


def _get_redacted_message(record: logging.LogRecord) -> str:
    if record.name.startswith(_PROJECT_PACKAGES):
        return record.getMessage()
    if request := getattr(record, "request", None):
        route = getattr(getattr(request, "resolver_match", None), "route", "(no route)")
        return f"{getattr(record, 'status_code', '')} {route}"
    # A library's log arguments may contain user content, so only its format string is logged. asyncio has none.
    return "an error in the event loop" if record.name == "asyncio" else str(record.msg)
