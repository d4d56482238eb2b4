"""The `streams` section of the export document."""

import json
from collections.abc import Callable
from typing import Any

from streams.definitions.document import MOST_ENTRIES, Import, Section, job_entries, job_keys, register, take_job_keys
from streams.definitions.errors import Invalid, Refused
from streams.definitions.models import Solution, Stream
from streams.definitions.stream_types import Checked, check_definition, check_pipeline, checks_by_key
from streams.definitions.streams import add_streams, change_stream, require_right_to
from streams.engine.contract import Json

KEY = "streams"

# Each returns a stream's entry with the names that copies were given, in place of the document's.
follow_copies: list[Callable[[Import, Json], Json]] = []


def export_streams(solution: Solution, only: Stream | None) -> list[Json]:
    streams = [only] if only else Stream.objects.filter(solution=solution)
    return job_entries(solution, {stream: stream.definition for stream in streams})


def check_pipelines(listed: Any) -> dict[str, Checked | Invalid]:
    """By the text of each definition."""
    checked: dict[str, Checked | Invalid] = {}
    for entry in listed if isinstance(listed, list) and len(listed) <= MOST_ENTRIES else ():
        if isinstance(entry, dict) and entry.keys().isdisjoint(checks_by_key):
            definition = {key: value for key, value in entry.items() if key != "name" and key not in job_keys}
            try:
                checked[json.dumps(definition)] = check_pipeline(definition)
            except Invalid as error:
                checked[json.dumps(definition)] = error
    return checked


def load_streams(loading: Import, listed: Any) -> None:
    jobs = set(loading.solution.jobs.values_list("name", flat=True))
    streams = {stream.name: stream for stream in Stream.objects.filter(solution=loading.solution)}
    new: dict[str, Checked] = {}
    taken = []
    for place, name, entry in list(loading.entries(KEY, listed, "job")):
        taken.append((place, name, take_job_keys(entry)))
        # Apart, so that a conflict does not hide what else is wrong with the entry.
        with loading.checking(place, ("job", name)):
            checked = _checked(loading, entry)
        with loading.checking(place, ("job", name)):
            called, replaces = loading.claim("job", name, jobs.__contains__)
            if ("job", name) in loading.failed:
                continue
            if replaces:
                _replace(called, streams.get(called), checked, loading)
            else:
                require_right_to(checked, loading.by)
                new[called] = checked
    streams |= {stream.name: stream for stream in add_streams(loading.solution, new, loading.by)}
    added = [
        (place, None if ("job", name) in loading.failed else streams[loading.name_of("job", name)], values)
        for place, name, values in taken
    ]
    # After the groups, as a stream may leave its group and get a schedule of its own in one document.
    loading.later.append(lambda: loading.load_job_keys(added))


def _checked(loading: Import, definition: Json) -> Checked:
    for follow in follow_copies:
        definition = follow(loading, definition)
    checked = loading.prepared[KEY].get(json.dumps(definition)) or check_definition(definition, loading.solution)
    if isinstance(checked, Invalid):
        raise checked
    return checked


def _replace(name: str, stream: Stream | None, checked: Checked, loading: Import) -> None:
    if stream is None:
        raise Refused(f'"{name}" is a group in the solution, and a stream cannot replace it.')
    if json.dumps(checked.definition) != json.dumps(stream.definition):
        change_stream(stream, checked, by=loading.by)


register(Section(KEY, position=10, turn=30, export=export_streams, load=load_streams, prepare=check_pipelines))
