"""A pipeline's definition, checked. Saving, importing, previewing and running all go through `check`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from streams.engine.catalog import SECTIONS, kinds
from streams.engine.contract import Json, StepFailure
from streams.engine.element import Element, Flow, Process, Role, Source, Target
from streams.engine.faults import Fault, path, validated
from streams.engine.links import Link, wire

KEYS = (*SECTIONS, "links")
MOST_ELEMENTS = 1_000
MOST_LINKS = 5_000


@dataclass
class Pipeline:
    elements: dict[str, Element] = field(default_factory=dict)  # As declared.
    links: list[Link] = field(default_factory=list)
    inputs: dict[str, list[str]] = field(default_factory=dict)  # Every element, each after its inputs.
    flows: dict[str, Flow] = field(default_factory=dict)  # What leaves each element.
    faults: list[Fault] = field(default_factory=list)  # Why it cannot be saved.
    gaps: list[str] = field(default_factory=list)  # Why it cannot be started.

    @property
    def sources(self) -> list[Source]:
        return [element for element in self.elements.values() if isinstance(element, Source)]

    @property
    def targets(self) -> list[Target]:
        return [element for element in self.elements.values() if isinstance(element, Target)]

    def leading_to(self, name: str) -> list[str]:
        """The element and all that is upstream of it, each after its inputs."""
        found = {name}
        for other in reversed(self.inputs):
            if other in found:
                found.update(self.inputs[other])
        return [other for other in self.inputs if other in found]

    def following(self, name: str) -> list[Element]:
        """All that is downstream of the element."""
        found = {name}
        for other, inputs in self.inputs.items():
            if found.intersection(inputs):
                found.add(other)
        return [element for other, element in self.elements.items() if other in found and other != name]

    def as_json(self) -> Json:
        """The sections as they are stored and exported: no defaults, no empty sections, and each link's types."""
        sections: Json = {
            section: [_without_defaults(element) for element in self.elements.values() if element.role == role]
            for section, role in SECTIONS.items()
        }
        role_of = {name: element.role.value for name, element in self.elements.items()}
        sections["links"] = [
            {"from": link.origin, "from_type": role_of[link.origin], "to": link.to, "to_type": role_of[link.to]}
            for link in self.links
        ]
        return {section: entries for section, entries in sections.items() if entries}


def check(definition: Json) -> Pipeline:
    """Read the pipeline's sections of a stream's definition, and gather every fault and gap."""
    pipeline = Pipeline()
    faults = pipeline.faults
    entries = {key: _entries(definition, key, faults) for key in KEYS}
    if sum(len(entries[section]) for section in SECTIONS) > MOST_ELEMENTS or len(entries["links"]) > MOST_LINKS:
        faults.append(Fault("", f"A pipeline has at most {MOST_ELEMENTS:,} elements and {MOST_LINKS:,} links."))
        return pipeline
    roles, places = _read_elements(entries, pipeline)
    links = {
        index: link
        for index, entry in enumerate(entries["links"])
        if (link := validated(Link, entry, path("links", index), faults))
    }
    pipeline.links = list(links.values())
    pipeline.inputs = wire(links, roles, faults)
    _trace_flows(pipeline, places)
    ends = [*pipeline.sources, *pipeline.targets]
    for position, target in enumerate(ends):
        if isinstance(target, Target):
            faults.extend(Fault(places[target.id], why) for other in ends[:position] if (why := target.conflict(other)))
    pipeline.gaps = [gap for _, gap in gaps_of(pipeline)]
    return pipeline


def runnable(definition: Json) -> Pipeline:
    pipeline = check(definition)
    if reasons := [*map(str, pipeline.faults), *pipeline.gaps]:
        raise StepFailure("The stream cannot run as it is defined. " + " ".join(reasons))
    return pipeline


def _entries(definition: Json, key: str, faults: list[Fault]) -> list[Any]:
    entries = definition.get(key, [])
    if isinstance(entries, list):
        return entries
    faults.append(Fault(key, "This must be a list."))
    return []


def _read_elements(entries: dict[str, list[Any]], pipeline: Pipeline) -> tuple[dict[str, Role], dict[str, str]]:
    """Fill in the elements. One with faulty options still gets its role, so that links to it are judged fairly."""
    roles: dict[str, Role] = {}
    places: dict[str, str] = {}
    # SQL does not tell `Usage` from `usage`, and ids name the inputs of an `sql` element.
    first_place: dict[str, str] = {}
    for section, role in SECTIONS.items():
        for index, entry in enumerate(entries[section]):
            place = path(section, index)
            element = read_element(section, entry, place, pipeline.faults)
            name = entry.get("id") if isinstance(entry, dict) else None
            if not isinstance(name, str):
                continue
            if (earlier := first_place.setdefault(name.lower(), place)) != place:
                pipeline.faults.append(Fault(path(place, "id"), f'Duplicate id: "{name}" is also the id of {earlier}.'))
                continue
            roles[name], places[name] = role, place
            if element:
                pipeline.elements[name] = element
    return roles, places


def read_element(section: str, entry: Any, place: str, faults: list[Fault]) -> Element | None:
    if not isinstance(entry, dict):
        faults.append(Fault(place, "This must be an object with an id and a kind."))
        return None
    kind, known = entry.get("kind"), kinds(section)
    if not isinstance(kind, str) or kind not in known:
        fault = "The kind is missing." if kind is None else f'Unknown kind "{kind}".'
        faults.append(Fault(path(place, "kind"), f"{fault} Choose one of: {', '.join(known)}."))
        return None
    return validated(known[kind], entry, place, faults)


def _trace_flows(pipeline: Pipeline, places: dict[str, str]) -> None:
    for name, inputs in pipeline.inputs.items():
        arriving = {origin: pipeline.flows[origin] for origin in inputs}
        element = pipeline.elements.get(name)
        pipeline.flows[name] = element.flow(arriving) if element else Flow(0)
        if element:
            pipeline.faults.extend(Fault(places[name], refusal) for refusal in element.refusals(arriving))


def gaps_of(pipeline: Pipeline) -> Iterator[tuple[str, str]]:
    """Each with the id of its element, if it has one."""
    if not pipeline.sources:
        yield "", "It has no source."
    if not pipeline.targets:
        yield "", "It has no target."
    feeding = {link.origin for link in pipeline.links}
    for name, element in pipeline.elements.items():
        if isinstance(element, Process | Target) and not pipeline.inputs[name]:
            yield name, f'Nothing is linked to the {element.role.lower()} "{name}".'
        else:
            yield from ((name, gap) for gap in element.gaps(pipeline.inputs[name]))
        if isinstance(element, Source | Process) and name not in feeding:
            yield name, f'The {element.role.lower()} "{name}" is not linked to anything.'


def _without_defaults(element: Element) -> Json:
    options = element.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    return {"id": element.id, "kind": element.kind, **options}
