"""Shared view support: the same pydantic models validate and document each view's input."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast
from uuid import UUID

from django.http import HttpResponseBase
from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import BaseModel, Field
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from accounts.scope import Actor
from memory.inputs import Input, validate_input
from memory.paging import Page
from openclaw_site import uploads
from openclaw_site.api import problems


class PageResponse[Item](BaseModel):
    results: list[Item]
    next: str | None

    @classmethod
    def model_parametrized_name(cls, params: tuple[Any, ...]) -> str:
        return f"{params[0].__name__}List"


class SpaceInput(Input):
    space: UUID | None = None


class PageQuery(Input):
    cursor: str | None = Field(None, description="From the previous page's `next`.")
    limit: int = Field(100, ge=1, le=1000)


class SpacePageQuery(PageQuery, SpaceInput):
    pass


def get_actor(request: Request) -> Actor:
    return cast(Actor, request.auth)


def _build_form_schema(fields: type[BaseModel]) -> dict[str, Any]:
    properties = {"file": {"type": "string", "format": "binary"}, **fields.model_json_schema()["properties"]}
    return {"multipart/form-data": {"type": "object", "properties": properties, "required": ["file"]}}


def declare_operation(
    name: str,
    *,
    body: type[BaseModel] | None = None,
    upload: type[BaseModel] | None = None,
    query: type[BaseModel] | None = None,
    response_model: type[BaseModel] | None = None,
    status: int = 200,
    extra_responses: dict[Any, Any] | None = None,
) -> Callable[[Callable[..., Any]], Callable[..., HttpResponseBase]]:
    """Make a view method take the actor, `body` and `query`, and return a plain value or a `Page`.

    With `upload`, the body is a form with those fields and a file, which the method takes too.
    """

    def decorate_method(method: Callable[..., Any]) -> Callable[..., HttpResponseBase]:
        @wraps(method)
        def handle_request(self: Any, request: Request, **kwargs: Any) -> HttpResponseBase:
            if body:
                kwargs["body"] = validate_input(body, request.data if request.stream else {})
            if query:
                kwargs["query"] = validate_input(query, request.query_params.dict())
            if upload:
                with uploads.receive_upload(request._request, get_actor(request)) as file:
                    form = {name: value for name, value in request._request.POST.dict().items() if value}
                    result = method(self, get_actor(request), upload=file, body=validate_input(upload, form))
            else:
                result = method(self, get_actor(request), **kwargs)
            if isinstance(result, Page):
                next_url = result.cursor and replace_query_param(request.build_absolute_uri(), "cursor", result.cursor)
                result = {"results": result.results, "next": next_url}
            return result if isinstance(result, HttpResponseBase) else Response(result, status=status)

        fields = query.model_json_schema()["properties"] if query else {}
        return extend_schema(
            operation_id=name,
            request=_build_form_schema(upload) if upload else body,
            parameters=[OpenApiParameter(field, schema.get("anyOf", [schema])[0]) for field, schema in fields.items()],
            responses={
                **({status: response_model} if response_model or not extra_responses else {}),
                ("default", problems.MEDIA_TYPE): problems.Problem,
                **(extra_responses or {}),
            },
        )(handle_request)

    return decorate_method
