"""A stream's definition in words, and what differs between two of them."""

import json
import shlex
from collections.abc import Iterator
from typing import Any, NamedTuple

from streams.definitions.admin.shapes import label_of
from streams.definitions.document import as_text
from streams.definitions.models import Stream
from streams.definitions.stream_types import COMMAND
from streams.definitions.streams import ELEMENT_SECTIONS, renamed_elements
from streams.engine.catalog import SECTIONS
from streams.engine.contract import Json


class Change(NamedTuple):
    subject: str
    option: str
    before: str | None
    after: str | None


def outline_of(stream: Stream, definition: Json) -> Json:
    """For definitions/outline.html."""
    elements = [
        {
            "key": element["id"],
            "section": section,
            "value": {name: text for name, text in element.items() if isinstance(text, str)},
            "options": _described({name: value for name, value in element.items() if name not in ("id", "kind")}),
        }
        for section in ELEMENT_SECTIONS
        for element in definition.get(section, ())
    ]
    graph = elements and {"elements": elements, "links": _links(definition)}
    return {"stream": stream, "options": _described(_options(definition)), "graph": graph}


def changes(before: Json, after: Json) -> list[Change]:
    found = list(_changed_options("Stream", _options(before), _options(after)))
    renames = renamed_elements(before, after, {})
    found += (Change(name, label_of("id"), former, name) for former, name in renames.items())
    old, new = {renames.get(name, name): each for name, each in _elements(before).items()}, _elements(after)
    for name in old | new:
        if name in old and name in new:
            found += _changed_options(name, old[name], new[name])
        else:
            found.append(Change(name, "", *(_whole(side[name]) if name in side else None for side in (old, new))))
    was = dict.fromkeys((renames.get(origin, origin), renames.get(to, to)) for origin, to in _links(before))
    now = dict.fromkeys(_links(after))
    found += (Change("Link", "", " to ".join(link), None) for link in was if link not in now)
    found += (Change("Link", "", None, " to ".join(link)) for link in now if link not in was)
    found += _changed_order("elements", list(old), list(new))
    return [*found, *_changed_order("links", *([" to ".join(link) for link in side] for side in (was, now)))]


def _changed_order(what: str, before: list[str], after: list[str]) -> Iterator[Change]:
    kept = set(before) & set(after)
    was, now = ("\n".join(each for each in side if each in kept) for side in (before, after))
    if was != now:
        yield Change("Stream", f"Order of {what}", was, now)


def _changed_options(subject: str, before: Json, after: Json) -> Iterator[Change]:
    for name in before | after:
        # Compared as text, because the order of keys is the order of columns.
        if json.dumps(before.get(name)) != json.dumps(after.get(name)):
            texts = (in_words(name, side[name]) if name in side else None for side in (before, after))
            yield Change(subject, label_of(name), *texts)


def _elements(definition: Json) -> dict[str, Json]:
    return {
        element["id"]: {name: value for name, value in element.items() if name != "id"}
        | {"kind": f"{element['kind']} {role.lower()}"}
        for section, role in SECTIONS.items()
        for element in definition.get(section, ())
    }


def _links(definition: Json) -> list[tuple[str, str]]:
    return [(link["from"], link["to"]) for link in definition.get("links", ())]


def _options(definition: Json) -> Json:
    return {name: value for name, value in definition.items() if name not in (*ELEMENT_SECTIONS, "links")}


def _described(options: Json) -> list[tuple[str, str]]:
    return [(label_of(name), in_words(name, value)) for name, value in options.items()]


def _whole(element: Json) -> str:
    return "\n".join(f"{label}: {text}".replace("\n", "\n  ") for label, text in _described(element))


def in_words(name: str, value: Any, between: str = "\n") -> str:
    if isinstance(value, dict):
        return between.join(f"{key}: {in_words('', each, ', ')}" for key, each in value.items())
    if isinstance(value, list):
        is_nested = any(isinstance(each, dict) for each in value)
        words = [in_words("", each) for each in value]
        return shlex.join(words) if name == COMMAND else ("\n\n" if is_nested else ", ").join(words)
    return value if isinstance(value, str) and value.strip() else as_text(value).strip()
