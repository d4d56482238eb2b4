"""Describes a model's options to the browser's form, and carries values there and back.

In the form a number is text, and a map is a list of pairs: JavaScript would round the one and reorder the other.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from functools import cache, cached_property
from typing import Any
from zoneinfo import available_timezones

from pydantic import BaseModel

from streams.definitions.models import Solution
from streams.engine import connections
from streams.engine.catalog import kinds
from streams.engine.contract import Json
from streams.engine.faults import Fault, path
from streams.engine.values.options import PLAIN_TYPES

CONNECTIONS_BY_ELEMENT = {
    "file": (connections.FOLDER, connections.S3, connections.SFTP),
    "sql": (connections.POSTGRESQL, connections.MYSQL, connections.SQLITE),
    "http": (connections.HTTP,),
}
LABELS = {
    "id": "Name",
    "ca_file": "CA file",
    "ends_with_404": "Ends with 404",
    "timeout_seconds": "Time limit in seconds",
    "retry_delay_seconds": "Retry delay in seconds",
    "max_rejects": "Most rejects",
}
# What a schema cannot say about an option, by the option's name.
HINTS: dict[str, Json] = {
    "body": {"long": True},
    "paging": {"help": "How to reach further pages."},
    **{name: {"names_column": True} for name in ("key", "on", "by", "drop", "keep", "address_column")},
    "reference": {"offer": "inputs", "none": "Link an input first"},
    "encoding": {"suggestions": ["utf-8", "utf-8-sig", "cp1252", "utf-16"]},
    "separator": {"suggestions": [",", ";", "|", "tab"]},
    "secret": {"suggestions": list(dict.fromkeys(name for kind in connections.KINDS for name in kind.secret_names))},
    "command": {"keeps_blank": True, "placeholders": ["Program", "Argument"]},
    "null_values": {"keeps_blank": True},
    "columns": {"heads": ["Column", "Type"]},
    "set": {"heads": ["Column", "Expression"]},
    "rename": {"heads": ["Column", "New name"], "names_column": True},
    "secrets": {"heads": ["Variable", "Secret"]},
}
# These stand before the other options, which wait under "More options" until they are set.
EVERYDAY = (
    *("id", "command", "connection", "path", "table", "query", "read", "columns", "reference", "on", "by", "set"),
    *("rename", "drop", "keep", "where", "missing", "mode", "cursor", "key", "remember_days", "paging"),
    *("notification_group", "address_column", "attachment", "subject", "body"),
)
FEW_OPTIONS = 7


def label_of(option: str) -> str:
    return LABELS.get(option, option.replace("_", " ").capitalize())


class Shapes:
    """With the choices that a solution offers."""

    def __init__(self, solution: Solution) -> None:
        self.solution = solution

    def of_model(self, model: type[BaseModel], without: Collection[str] = (), kind: str = "") -> Json:
        schema = _schema_of(model)
        return self._object(schema, schema.get("$defs", {}), kind, without)

    def of_section(self, section: str) -> Json:
        """Any one of the section's kinds of element."""
        shapes = {kind: self.of_model(model, ["kind"], kind) for kind, model in kinds(section).items()}
        for shape in shapes.values():
            fields = shape["fields"]
            fields.sort(key=lambda field: EVERYDAY.index(field["name"]) if field["name"] in EVERYDAY else len(EVERYDAY))
            for field in fields:
                field["rare"] = len(fields) > FEW_OPTIONS and not field["required"] and field["name"] not in EVERYDAY
        return {"type": "element", "kinds": shapes}

    def _object(self, schema: Json, named: Json, kind: str, without: Collection[str] = ()) -> Json:
        fields = [
            {
                "name": name,
                "label": label_of(name),
                "help": member.get("description", ""),
                "required": name in schema.get("required", ()),
                "default": member.get("default"),
                **self._shape(member, named, kind),
                **self._hints(name, kind),
            }
            for name, member in schema["properties"].items()
            if name not in without
        ]
        return {"type": "object", "fields": fields, "help": schema.get("description", "").partition("\n\n")[0]}

    def _shape(self, schema: Json, named: Json, kind: str) -> Json:
        if "$ref" in schema:
            return self._shape(named[schema["$ref"].rpartition("/")[2]], named, kind)
        if "anyOf" in schema:
            others = [each for each in schema["anyOf"] if each.get("type") != "null"]
            return self._shape(others[0] | _format(schema), named, kind) if len(others) == 1 else {"type": "text"}
        if "enum" in schema:
            return {"type": "choice", "choices": schema["enum"]}
        if "properties" in schema:
            return {"type": "object", "fields": self._object(schema, named, kind)["fields"]}
        if schema["type"] == "object":
            values = schema.get("additionalProperties") or next(iter(schema["patternProperties"].values()))
            return {"type": "map", "item": self._shape(values, named, kind)}
        if schema["type"] == "array":
            return {"type": "list", "item": self._shape(schema["items"], named, kind)}
        if form := schema.get("format", ""):
            return {"type": "text", "code": True, "long": form == "sql-query"}
        return {"type": {"string": "text", "boolean": "flag", "integer": "number", "number": "number"}[schema["type"]]}

    def _hints(self, name: str, kind: str) -> Json:
        if name == "connection":
            fitting = CONNECTIONS_BY_ELEMENT.get(kind, connections.KINDS)
            names = [name for name, url in self._connections if connections.kind_of(url) in fitting]
            blank = "The solution's folder" if kind == "file" else ""
            return {"type": "choice", "choices": names, "blank": blank, "none": "Add one under Connections"}
        if name == "notification_group":
            names = list(self.solution.notification_groups.values_list("name", flat=True))
            return {"type": "choice", "choices": names, "none": "Add one under Notification groups"}
        if name == "time_zone":
            return {"suggestions": _zones()}
        if name == "columns":
            types = [*PLAIN_TYPES, "decimal(18,2)", "decimal(18,5)"]
            return {**HINTS[name], "item": {"type": "text", "suggestions": types}}
        return HINTS.get(name, {})

    @cached_property
    def _connections(self) -> list[tuple[str, str]]:
        return list(self.solution.connections.values_list("name", "url"))


def to_form(value: Any, shape: Json) -> Any:
    if value is None:
        return None
    match shape["type"]:
        case "element":
            return {"kind": value["kind"], **to_form(value, shape["kinds"][value["kind"]])}
        case "object":
            return {
                each["name"]: to_form(value[each["name"]], each) for each in shape["fields"] if each["name"] in value
            }
        case "list":
            return [to_form(item, shape["item"]) for item in value]
        case "map":
            return [[name, to_form(item, shape["item"])] for name, item in value.items()]
        case "flag":
            return value
    return "tab" if value == "\t" and shape.get("name") == "separator" else str(value)


def from_form(value: Any, shape: Json, place: str, faults: list[Fault]) -> Any:
    """What is left blank is left out. What does not have the shape is passed on, for the model to refuse."""
    match shape["type"], value:
        case "element", {"kind": str(kind)} if kind in shape["kinds"]:
            return {"kind": kind, **from_form(value, shape["kinds"][kind], place, faults)}
        case "object", dict():
            given = [each for each in shape["fields"] if value.get(each["name"]) not in (None, "", [])]
            return {
                each["name"]: from_form(value[each["name"]], each, path(place, each["name"]), faults) for each in given
            }
        case "list", list():
            items = value if shape.get("keeps_blank") else [item for item in value if item != ""]
            return [from_form(item, shape["item"], path(place, index), faults) for index, item in enumerate(items)]
        case "map", list() if all(
            isinstance(pair, list) and len(pair) == 2 and isinstance(pair[0], str) for pair in value
        ):
            return _map_from(value, shape["item"], place, faults)
        case "number", str() if re.fullmatch(r" *-?[0-9]{1,30}(\.[0-9]{1,30})? *", value):
            with suppress(ValueError):
                return int(value)
            return float(value)
    return value


def _map_from(pairs: list[list[Any]], item: Json, place: str, faults: list[Fault]) -> Json:
    members: Json = {}
    for name, value in pairs:
        if name in members:
            faults.append(Fault(place, f'"{name}" is named twice.'))
        elif name or value:
            members[name] = from_form(value, item, path(place, name), faults)
    return members


def _format(schema: Json) -> Json:
    return {"format": schema["format"]} if "format" in schema else {}


@cache
def _schema_of(model: type[BaseModel]) -> Json:
    return model.model_json_schema()


@cache
def _zones() -> list[str]:
    return sorted(available_timezones())
