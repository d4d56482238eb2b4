"""Looks at records without changing anything: at an element, at a source's columns, or into a file."""

import glob
from collections.abc import Callable, Mapping
from typing import cast

from streams.definitions.access import Actor
from streams.definitions.errors import Invalid
from streams.definitions.limits import check_size
from streams.definitions.models import Role, Solution, Stream
from streams.engine.contract import Amendment, Json, Preview, Work
from streams.engine.faults import Fault, validated
from streams.runs import folder
from streams.runs.trials import trial

MOST_RECORDS = 200

# Each gives the amendments that every run of an owner applies, given the new ids of renamed elements.
standing_amendments: list[Callable[[str, Mapping[str, str]], list[Amendment]]] = []


def preview(
    solution: Solution,
    definition: Json,
    element: str,
    *,
    by: Actor,
    stream: Stream | None = None,
    renames: Mapping[str, str] | None = None,
    limit: int = 20,
) -> Preview:
    """The definition need not be saved. Sources read from their beginning, whatever earlier runs have read."""
    from streams.definitions.stream_options import StreamOptions

    by.require(Role.EDITOR, solution.pk)
    check_size(definition)
    faults: list[Fault] = []
    if validated(StreamOptions, {"time_zone": definition.get("time_zone", "UTC")}, "", faults) is None:
        raise Invalid(faults)
    standing = [each for of in standing_amendments for each in of(stream.owner, renames or {})] if stream else []
    return _preview(solution, definition, element, min(max(limit, 1), MOST_RECORDS), standing)


def propose_columns(solution: Solution, source: Json, *, by: Actor) -> dict[str, str]:
    """A type for each column of a source element, from a sample."""
    from streams.engine.pipeline import read_element

    by.require(Role.EDITOR, solution.pk)
    check_size(source)
    faults: list[Fault] = []
    element = read_element("sources", {"id": "source", **source}, "", faults)
    if element is None:
        raise Invalid(faults)
    with trial(solution, {"sources": [source]}) as engine:
        return dict(engine.call("streams.engine.files.proposing.propose_columns", element, engine.context))


def preview_file(solution: Solution, path: str, *, by: Actor, limit: int = 50) -> Preview:
    entry = folder.entry_at(solution, path, by=by)
    literal = glob.escape(entry.path).replace("{", "{{").replace("}", "}}")
    return _preview(solution, {"sources": [{"id": "file", "kind": "file", "path": literal}]}, "file", limit, [])


def _preview(solution: Solution, definition: Json, element: str, limit: int, standing: list[Amendment]) -> Preview:
    with trial(solution, definition) as engine:
        work = Work(definition, engine.context, amendments=standing)
        return cast(Preview, engine.call("streams.engine.execution.steps.preview", work, element, limit))
