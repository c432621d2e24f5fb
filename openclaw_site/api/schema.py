"""The OpenAPI schema and its documentation page, both served locally."""

import re
from typing import Any

from drf_spectacular.contrib.pydantic import PydanticExtension
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.plumbing import ResolvedComponent
from drf_spectacular.renderers import OpenApiJsonRenderer2
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView
from pydantic.json_schema import CoreModeRef, CoreRef, DefsRef, GenerateJsonSchema
from rest_framework.negotiation import DefaultContentNegotiation


class _BearerScheme(OpenApiAuthenticationExtension):
    target_class = "openclaw_site.api.authentication.BearerToken"
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class _CookieScheme(OpenApiAuthenticationExtension):
    target_class = "openclaw_site.api.authentication.CookieAuthentication"
    name = "cookie"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "apiKey", "in": "cookie", "name": "sessionid"}


class _QualifiedNames(GenerateJsonSchema):
    """Names a nested class with its outer class, so that `Job.Kind` and `Secret.Kind` are separate components."""

    def get_defs_ref(self, core_mode_ref: CoreModeRef) -> DefsRef:
        reference, mode = core_mode_ref
        return super().get_defs_ref((CoreRef(re.sub(r"(\.[A-Z]\w{0,50})\.(?=[A-Z])", r"\1", reference)), mode))


class _PydanticSchema(PydanticExtension):
    """The library's extension, with `_QualifiedNames`."""

    priority = 1

    def map_serializer(self, auto_schema: Any, direction: Any) -> dict[str, Any]:
        template = "#/components/schemas/{model}"
        schema: dict[str, Any] = self.target.model_json_schema(
            ref_template=template, schema_generator=_QualifiedNames, mode="serialization"
        )
        for name, definition in schema.pop("$defs", {}).items():
            auto_schema.registry.register_on_missing(
                ResolvedComponent(name, ResolvedComponent.SCHEMA, definition, name)
            )
        return schema


class SchemaView(SpectacularAPIView):
    renderer_classes = [OpenApiJsonRenderer2]


class DocsView(SpectacularSwaggerSplitView):
    content_negotiation_class = DefaultContentNegotiation
