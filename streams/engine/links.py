"""Links between elements, and the rules that make them a pipeline's graph."""

from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from pydantic import Field

from streams.engine.element import Options, Role
from streams.engine.faults import Fault, path


class Link(Options):
    origin: str = Field(alias="from")
    from_type: Role | None = None
    to: str
    to_type: Role | None = None


def link_faults(link: Link, roles: Mapping[str, Role]) -> Iterator[Fault]:
    for key, label, name, stated in (
        ("from", "From", link.origin, link.from_type),
        ("to", "To", link.to, link.to_type),
    ):
        if name not in roles:
            yield Fault(key, f'{label} names "{name}", which is not an element of this stream.')
        elif stated and stated != roles[name]:
            yield Fault(f"{key}_type", f'{label}Type is {stated}, but "{name}" is a {roles[name]}.')
    origin, to = roles.get(link.origin), roles.get(link.to)
    if origin and to and (origin == Role.TARGET or to == Role.SOURCE):
        yield Fault(
            "",
            f'"{link.origin}" to "{link.to}" links a {origin} to a {to}. '
            "A link goes from a Source or a Process to a Process or a Target.",
        )


def wire(links: Mapping[int, Link], roles: Mapping[str, Role], faults: list[Fault]) -> dict[str, list[str]]:
    """Each element's inputs over the sound links, with inputs listed before the elements they feed."""
    inputs: dict[str, list[str]] = {name: [] for name in roles}
    for index, link in links.items():
        found = list(link_faults(link, roles))
        if link.origin in inputs.get(link.to, ()):
            found.append(Fault("", f'Duplicate link: "{link.origin}" is already linked to "{link.to}".'))
        faults.extend(Fault(path("links", index, fault.place), fault.message) for fault in found)
        if not found:
            inputs[link.to].append(link.origin)
    while True:
        try:
            return {name: inputs[name] for name in TopologicalSorter(inputs).static_order()}
        except CycleError as error:
            circle = _from_first_declared(error.args[1], list(roles))
            faults.append(Fault("links", f"Circular reference: {' -> '.join(circle)}. Remove one of these links."))
            # Cut the circle and look again, so that every other one is listed too.
            origin, to = list(pairwise(circle))[-1]
            inputs[to].remove(origin)


def _from_first_declared(circle: Sequence[str], declared: Sequence[str]) -> list[str]:
    members = list(circle[:-1])
    start = members.index(min(members, key=declared.index))
    return [*members[start:], *members[: start + 1]]
