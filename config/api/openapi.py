"""The OpenAPI schema, from what each route declares."""

import inspect
import re
from functools import cache
from importlib.metadata import version
from typing import Any

from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.settings import patched_settings
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse
from rest_framework import serializers

from config.reference.schema import CommandEntry, PipelineEntry, PublishEntry, definitions
from streams.definitions.api import idempotency
from streams.definitions.api.resources import Resource
from streams.definitions.api.routing import Entry, Route, routes
from streams.definitions.models import Role
from streams.engine.contract import Json

COMPONENTS = "#/components/schemas/"
JSON = "application/json"
REFERENCE = {"type": ["integer", "string"], "description": "An id or a name."}
RENAMES = {"type": "object", "additionalProperties": {"type": "string"}, "description": "Old name to new name."}
# What a body may hold beside the keys of its entry in the document.
FURTHER_KEYS: dict[str, Json] = {
    "StreamEntry": {
        "version": {"type": "integer", "description": "That which you looked at. If there is a later one: 409."},
        "renames": RENAMES,
    },
    "GroupEntry": {"streams": {"type": "array", "items": REFERENCE, "minItems": 2}},
    "HierarchyEntry": {"renames": RENAMES},
    "PublishingGroupEntry": {"name": {"type": "string"}, "sources": {"type": "array", "items": REFERENCE}},
}
ERRORS = {
    400: "The input is wrong.",
    401: "The token is missing, unknown, expired or revoked.",
    403: "The user lacks a role or a permission.",
    404: "It does not exist, or belongs to a solution of which the user is not a member.",
    409: "A rule forbids this in the present state.",
}
SETTINGS = {
    "TITLE": "Headrace",
    "DESCRIPTION": "Send `Authorization: Token ...`. A token has the rights of its user.",
    "OAS_VERSION": "3.1.0",
    "POSTPROCESSING_HOOKS": [],
    "SECURITY": [{"token": []}],
}


class FaultSerializer(serializers.Serializer[Any]):
    place = serializers.CharField(help_text="A path into the input, such as `streams[0].links[2].to`.")
    message = serializers.CharField()


class ErrorSerializer(serializers.Serializer[Any]):
    detail = serializers.CharField()
    faults = FaultSerializer(many=True, required=False)


class RouteSchema(AutoSchema):
    @property
    def route(self) -> Route:
        view: Any = self.view
        route: Route = view.routes[self.method]
        return route

    def get_operation_id(self) -> str:
        return self.method.lower() + "".join(map(str.title, re.findall(r"[a-z]+", self.path.removeprefix("/api/"))))

    def get_tags(self) -> list[str]:
        return [self.route.path.partition("/")[0]]

    def get_summary(self) -> str:
        return (inspect.getdoc(self.route.handler) or "").partition(". ")[0].rstrip(".")

    def get_description(self) -> str:  # type: ignore[override]
        role = f" Needs the {self.route.role.name.lower()} role." * (self.route.role > Role.VIEWER)
        return (inspect.getdoc(self.route.handler) or "") + role

    def get_auth(self) -> Any:
        return SETTINGS["SECURITY"]

    def get_override_parameters(self) -> list[Any]:
        query = self.route.query_shape.model_json_schema()
        parameters = []
        for name, about in query["properties"].items():
            shape = about.get("anyOf", [about])[0]
            shape = query["$defs"][shape["$ref"].rpartition("/")[2]] if "$ref" in shape else shape
            shape = {key: value for key, value in shape.items() if key not in ("title", "description")}
            about = {"description": about.get("description", ""), "default": about.get("default")}
            parameters.append(OpenApiParameter(name, shape, required=name in query.get("required", ()), **about))
        if self.route.idempotent:
            key = {"type": "string", "pattern": idempotency.KEY.pattern}
            text = "The same request with the same key is carried out once."
            parameters.append(OpenApiParameter(idempotency.HEADER, key, "header", description=text))
        return parameters

    def _get_request_body(self, direction: str = "request") -> Json | None:
        body = self.route.body
        if isinstance(body, type):
            needed = any(field.is_required() for field in body.model_fields.values())
            return {"required": needed, "content": {JSON: {"schema": _reference(body.__name__)}}}
        if isinstance(body, Entry):
            return {"required": True, "content": {JSON: {"schema": _body_of(body)}}}
        return {"content": {body: {"schema": {"type": "string", "format": "binary"}}}} if body else None

    def get_response_serializers(self) -> Any:
        errors = {(code, JSON): OpenApiResponse(ErrorSerializer, text) for code, text in ERRORS.items()}
        gives = self.route.gives
        if gives is None:
            return {204: None, **errors}
        if isinstance(gives, str):
            return {(self.route.status, gives): {"type": "string", "format": "binary"}, **errors}
        if isinstance(gives, Entry):
            shape = _reference(gives.name)
        else:
            shape = self.resolve_serializer(gives.shown if isinstance(gives, Resource) else gives, "response").ref
        if self.route.paged:
            page = {"results": {"type": "array", "items": shape}, "next": {"type": ["string", "null"]}}
            shape = {"type": "object", "properties": page, "required": list(page)}
        return {(self.route.status, JSON): shape, **errors}


@cache
def _inputs() -> Json:
    bodies = {route.body for each in routes.values() for route in each.values() if isinstance(route.body, type)}
    return definitions(*sorted(bodies, key=lambda body: body.__name__), at=COMPONENTS)


def _reference(name: str) -> Json:
    return {"$ref": COMPONENTS + name}


def _body_of(entry: Entry) -> Json:
    if not entry.name.endswith("Entry"):
        return _reference(entry.name)
    types = (PipelineEntry, CommandEntry, PublishEntry)
    shapes = []
    for name in [each.__name__ for each in types] if entry.name == "StreamEntry" else [entry.name]:
        shape = _inputs().get(name, {"type": "object", "properties": {}, "required": ["name"]})
        properties = {"solution": REFERENCE} | shape["properties"] | FURTHER_KEYS.get(entry.name, {})
        required = [key for key in shape["required"] if entry.new or not (entry.partial or key == "name")]
        shapes.append({**shape, "properties": properties, "required": ["solution"] * entry.new + required})
    return shapes[0] if len(shapes) == 1 else {"anyOf": shapes}


@cache
def openapi_schema() -> Json:
    from config.api.urls import described

    with patched_settings({**SETTINGS, "VERSION": version("headrace")}):
        schema: Json = SchemaGenerator(patterns=described).get_schema(public=True)
    components = schema["components"]
    if both := components["schemas"].keys() & _inputs().keys():
        raise TypeError(f"A serializer and a model cannot share a name: {', '.join(both)}.")
    components["schemas"] |= _inputs()
    token = {"type": "apiKey", "in": "header", "name": "Authorization", "description": "`Token`, a space, the token."}
    components["securitySchemes"] = {"token": token}
    return schema
