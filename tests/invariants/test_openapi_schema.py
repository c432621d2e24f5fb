"""The OpenAPI document describes what the API returns."""

import json
import re
from collections import defaultdict
from pathlib import Path

import jsonschema
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.plumbing import ComponentRegistry

from openclaw_site.api import schema as api_schema
from tests.support.api_client import create_shared_space
from tests.support.routes import create_sample_items, format_route

OPENAPI_DOCUMENT = json.loads((Path(__file__).parents[2] / "docs/openapi.json").read_text())


def test_component_names_are_unique(monkeypatch):
    definitions = defaultdict(set)
    map_serializer, register = api_schema._PydanticSchema.map_serializer, ComponentRegistry.register_on_missing

    def record_model(extension, auto_schema, direction):
        definition = map_serializer(extension, auto_schema, direction)
        definitions[extension.target.__name__].add(json.dumps(definition, sort_keys=True))
        return definition

    def record_component(registry, component):
        definitions[component.name].add(json.dumps(component.schema, sort_keys=True))
        register(registry, component)

    monkeypatch.setattr(api_schema._PydanticSchema, "map_serializer", record_model)
    monkeypatch.setattr(ComponentRegistry, "register_on_missing", record_component)
    SchemaGenerator().get_schema(public=True)
    assert {"JobKind", "SecretKind", "FlagReport", "ImportStatus"} <= definitions.keys()
    assert [name for name, variants in definitions.items() if len(variants) > 1] == []


def test_responses_match_the_schema(administrator, bob, model):
    validated = set()

    def validate_response(response):
        method, path = response.request.method.lower(), response.url.path
        template = next(
            template
            for template, operations in sorted(OPENAPI_DOCUMENT["paths"].items(), key=lambda item: -item[0].count("/"))
            if method in operations and re.fullmatch(re.sub(r"{\w+}", "[^/]+", template), path)
        )
        responses = OPENAPI_DOCUMENT["paths"][template][method]["responses"]
        documented = responses[str(response.status_code) if response.is_success else "default"]
        if "json" in (media_type := response.headers.get("Content-Type", "")):
            schema = documented["content"][media_type]["schema"] | {"components": OPENAPI_DOCUMENT["components"]}
            jsonschema.Draft202012Validator(schema).validate(json.loads(response.read()))
        if response.is_success:
            validated.add((method, template))

    ann = administrator
    ann.http.event_hooks["response"] = [validate_response]
    space = create_shared_space(owner=ann, member=bob)
    ids = create_sample_items(ann, space)
    ann.chat("Where do I live?", space=space)
    ann.get_context("Where do I live?")
    ann.recall("Zorblat", explain=True)
    ann.post("/reports", kind="fact", id=ids["fact_id"], reason="Wrong")
    ann.post(
        "/shares",
        kind="fact",
        id=ann.post("/facts", subject="user", predicate="likes", object="tea")["id"],
        space=space,
    )
    ann.patch(f"/facts/{ids['fact_id']}", object="York")
    ann.patch(f"/chunks/{ids['chunk_id']}", pinned=True)
    ann.patch(f"/spaces/{space}", name="Home")
    ann.post("/gateways", name="Chat app")
    ann.create_token_client(read_only=True)
    assert ann.get_status_code("GET", "/sessions/absent") == 404
    readable = [template for template, operations in OPENAPI_DOCUMENT["paths"].items() if "get" in operations]
    for template in readable:
        query = {"space": space} if "/sessions/" in template else {"days": 1} if "retention" in template else {}
        ann.http.get(ann.address + format_route(re.sub(r"{(\w+)}", r"<str:\1>", template), ids), params=query)
    ann.post(f"/forget/{ann.post('/forget', query='tea')['id']}/confirm")
    assert {("get", template) for template in readable} <= validated
