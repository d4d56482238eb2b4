"""A stream as the editor holds it: elements have keys, so that links and faults outlast a change of name."""

import re
from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel

from streams.definitions.admin.shapes import Shapes, from_form, to_form
from streams.definitions.models import Solution
from streams.definitions.stream_options import CommandOptions, RecordOptions
from streams.definitions.stream_types import COMMAND
from streams.engine.catalog import SECTIONS
from streams.engine.contract import Json
from streams.engine.faults import Fault, path, validated
from streams.engine.pipeline import check, gaps_of

ELEMENT_PLACE = re.compile(rf"((?:{'|'.join(SECTIONS)})\[[0-9]+\])\.?(.*)", re.DOTALL)
# By how a message starts. These speak of a document, which the editor never shows.
IN_A_FORM = {
    "This key is required.": "This is required.",
    "A name is required": "This is required.",
    "List should have at least 1 item": "Give at least one.",
    "Input should be a valid integer": "Give a whole number, in digits only.",
    "Duplicate id:": "Another element has this name.",
}


class Node(BaseModel):
    key: int
    section: Literal["sources", "processes", "targets"]
    saved_id: str | None = None
    value: Json


class Draft(BaseModel):
    name: str = ""
    based_on: int = 0
    options: Json = {}
    elements: list[Node] = []
    links: list[tuple[int, int]] = []


def shapes_of(solution: Solution, stream_type: str) -> Json:
    shapes = Shapes(solution)
    options = shapes.of_model(_options_model(stream_type))
    options["fields"].sort(key=lambda field: field["name"] not in ("command", "secrets"))
    sections = {} if stream_type == COMMAND else {section: shapes.of_section(section) for section in SECTIONS}
    return {"options": options, "sections": sections}


def draft_of(definition: Json, shapes: Json, version: int) -> Json:
    stored = [(section, element) for section in shapes["sections"] for element in definition.get(section, ())]
    keys = {element["id"]: key for key, (_, element) in enumerate(stored)}
    return {
        "name": "",
        "based_on": version,
        "options": to_form(definition, shapes["options"]),
        "elements": [
            {
                "key": key,
                "section": section,
                "saved_id": each["id"],
                "value": to_form(each, shapes["sections"][section]),
            }
            for key, (section, each) in enumerate(stored)
        ],
        "links": [[keys[link["from"]], keys[link["to"]]] for link in definition.get("links", ())],
    }


class Drafted:
    """A draft's definition, and the way back from a place in that to an element and option of the draft."""

    def __init__(self, draft: Draft, solution: Solution, stream_type: str) -> None:
        shapes = shapes_of(solution, stream_type)
        self.type, self.faults = stream_type, list[Fault]()
        self.options: Json = from_form(draft.options, shapes["options"], "", self.faults)
        self.sections: dict[str, list[Any]] = {}
        self.key_at: dict[str, int] = {}
        self.id_of: dict[int, str] = {}
        for node in draft.elements if shapes["sections"] else ():
            entries = self.sections.setdefault(node.section, [])
            place = path(node.section, len(entries))
            entries.append(from_form(node.value, shapes["sections"][node.section], place, self.faults))
            self.key_at[place], self.id_of[node.key] = node.key, str(node.value.get("id", ""))
        ids = self.id_of
        if links := [{"from": ids[origin], "to": ids[to]} for origin, to in draft.links if {origin, to} <= ids.keys()]:
            self.sections["links"] = links
        saved = ((node.saved_id, ids.get(node.key)) for node in draft.elements)
        self.renames = {old: new for old, new in saved if old and new and old != new}

    @property
    def definition(self) -> Json:
        return {**self.sections, **self.options}

    def review(self) -> Json:
        """Every fault and gap, by the rules that a save applies."""
        faults = list(self.faults)
        validated(_options_model(self.type), self.options, "", faults)
        if self.type == COMMAND:
            return {"faults": self.placed(faults), "gaps": []}
        pipeline = check(self.sections)
        keys = {name: key for key, name in self.id_of.items()}
        # An element with faulty options is not counted, and "It has no source" would puzzle.
        all_counted = len(pipeline.elements) == len(self.id_of)
        gaps = [(keys[name] if name else None, gap) for name, gap in gaps_of(pipeline) if name or all_counted]
        return {
            "faults": self.placed([*faults, *pipeline.faults]),
            "gaps": [{"key": key, "place": "", "message": gap} for key, gap in gaps],
        }

    def why_not_link(self, origin: int, to: int) -> str:
        """The faults that this link would add."""
        link = {"from": self.id_of.get(origin, ""), "to": self.id_of.get(to, "")}
        if not all(link.values()):
            return "Give both elements a name first."
        linked = check({**self.sections, "links": [*self.sections.get("links", ()), link]}).faults
        known = set(check(self.sections).faults) if linked else set()
        return " ".join(fault.message for fault in linked if fault not in known)

    def why_not_preview(self, key: int) -> str:
        """A fault in the options of the element, or of one that leads to it."""
        pipeline, name = check(self.sections), self.id_of.get(key, "")
        leading = pipeline.leading_to(name)
        for fault in self.placed([*self.faults, *pipeline.faults]):
            faulty = self.id_of.get(fault["key"])
            if fault["place"] and faulty in (name, *leading):
                return f'Mend the options of "{faulty}" first. {fault["message"]}'
        return ""

    def placed(self, faults: Iterable[Fault]) -> list[Json]:
        placed = []
        for fault in faults:
            match = ELEMENT_PLACE.fullmatch(fault.place)
            key, place = (self.key_at.get(match[1]), match[2]) if match else (None, fault.place)
            placed.append({"key": key, "place": place, "message": _in_a_form(fault.message)})
        return placed


def _in_a_form(message: str) -> str:
    return next((plain for start, plain in IN_A_FORM.items() if message.startswith(start)), message)


def _options_model(stream_type: str) -> type[BaseModel]:
    return CommandOptions if stream_type == COMMAND else RecordOptions
