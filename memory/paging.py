"""Keyset pagination, so that every page costs the same as the first."""

import base64
import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Model, Q, QuerySet

from accounts.error_codes import ErrorCode
from accounts.errors import Invalid


@dataclass(frozen=True)
class Page[Item]:
    results: list[Item]
    cursor: str | None


def paginate_queryset[Row: Model](
    queryset: QuerySet[Row], *, order_by: tuple[str, str], newest_first: bool, cursor: str | None, limit: int
) -> Page[Row]:
    """`order_by` names a timestamp column and a tie-breaker column that is unique for each timestamp."""
    time_column, tie_column = order_by
    if cursor:
        comparison = "lt" if newest_first else "gt"
        try:
            last_time, last_tie_value = json.loads(base64.urlsafe_b64decode(cursor))
            last_time = datetime.fromisoformat(last_time).astimezone()
            after_cursor = Q(**{f"{time_column}__{comparison}": last_time}) | Q(
                **{f"{tie_column}__{comparison}": last_tie_value}
            )
            queryset = queryset.filter(after_cursor, **{f"{time_column}__{comparison}e": last_time})
        except ValueError, TypeError, OverflowError, ValidationError:
            raise Invalid(ErrorCode.INVALID_CURSOR) from None
    results = list(queryset.order_by(*(f"-{name}" if newest_first else name for name in order_by))[: limit + 1])
    if len(results) <= limit:
        return Page(results, None)
    cursor_values: list[Any] = [getattr(results[limit - 1], name) for name in order_by]
    return Page(results[:limit], base64.urlsafe_b64encode(json.dumps(cursor_values, default=str).encode()).decode())
