"""Streams the items of a JSON or JSON Lines file, so that memory use is independent of the file size."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from accounts.error_codes import ErrorCode
from accounts.errors import ErrorText, Invalid

MAX_ITEM_CHARACTERS = 128 * 2**20
_READ_SIZE = 2**18
_ARRAY_START = re.compile(r'\s*(?:\{\s*"(?:results|memories|conversations)"\s*:\s*)?\[')
_ITEM_SEPARATOR = re.compile(r"[\s,]*")
_MAX_ITEM_MB = MAX_ITEM_CHARACTERS // 2**20


class JsonItem(NamedTuple):
    # Identifies the item in error messages without quoting its content, for example "line 3".
    location: str
    value: Any
    error: ErrorText | None = None


def is_json_lines(prefix: str) -> bool:
    """Returns whether one of the first lines of `prefix` starts a JSON object. Earlier lines may be a title."""
    return re.match(r'(?:\s*(?![\[{\s]).*\n){0,3}\s*\{[ \t]*"', prefix) is not None and not _ARRAY_START.match(prefix)


def is_json(prefix: str) -> bool:
    return re.match(r'\s*(?:\[\s*[\[{\]]|\{\s*["}])', prefix) is not None or is_json_lines(prefix)


def _get_error_code(error: Exception) -> ErrorCode:
    return ErrorCode.JSON_NESTED_TOO_DEEP if isinstance(error, RecursionError) else ErrorCode.JSON_MALFORMED


def parse_json_lines(stream: IO[str]) -> Iterator[JsonItem]:
    for number, line in enumerate(iter(lambda: stream.readline(MAX_ITEM_CHARACTERS), ""), 1):
        if len(line) == MAX_ITEM_CHARACTERS:
            raise Invalid(ErrorCode.LINE_TOO_LONG, number=number, limit=_MAX_ITEM_MB)
        try:
            yield from [JsonItem(f"line {number}", json.loads(line))] if line.strip() else []
        except (ValueError, RecursionError) as error:
            yield JsonItem(f"line {number}", None, ErrorText(_get_error_code(error), subject="It"))


def parse_json_values(stream: IO[str]) -> Iterator[JsonItem]:
    """Yields the elements of a JSON array, or else a sequence of concatenated JSON values."""
    buffer, decoder, number = stream.read(_READ_SIZE), json.JSONDecoder(), 1
    array_start = _ARRAY_START.match(buffer)
    offset = array_start.end() if array_start else 0
    while True:
        offset = _ITEM_SEPARATOR.match(buffer, offset).end()  # type: ignore[union-attr]
        if array_start and buffer.startswith("]", offset):
            return
        try:
            value, offset = decoder.raw_decode(buffer, offset)
        except (ValueError, RecursionError) as error:
            buffer, offset = buffer[offset:], 0
            if len(buffer) > MAX_ITEM_CHARACTERS:
                raise Invalid(ErrorCode.JSON_ITEM_TOO_LONG, number=number, limit=_MAX_ITEM_MB) from None
            # Doubling the buffer keeps the parse time linear in the item's length.
            if isinstance(error, RecursionError) or not (next_text := stream.read(max(_READ_SIZE, len(buffer)))):
                if buffer or array_start:
                    raise Invalid(_get_error_code(error), subject=f"Item {number}") from None
                return
            buffer += next_text
        else:
            yield JsonItem(f"item {number}", value)
            number += 1
