"""JSON parsing and rendering."""

from collections.abc import Iterable
from typing import IO, Any

import pydantic_core
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import BaseParser
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request

from memory.inputs import parse_json


class JsonParser(BaseParser):
    media_type = "application/json"

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> Any:
        return parse_json(stream.read())


class JsonRenderer(BaseRenderer):
    media_type = "application/json"
    format = "json"
    charset = None

    def render(self, data: Any, accepted_media_type: str | None = None, renderer_context: Any = None) -> bytes:
        return b"" if data is None else pydantic_core.to_json(data)


class AlwaysJson(DefaultContentNegotiation):
    """DRF's default would return 406 to a client that accepts only an event stream."""

    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> Any:
        return next(iter(renderers)), JsonRenderer.media_type
