"""The `streams` section of the export document."""

from collections.abc import Callable
from typing import Any

from streams.definitions.document import Import, Section, job_entries, register, take_job_keys
from streams.definitions.errors import Refused
from streams.definitions.models import Solution, Stream
from streams.definitions.stream_types import check_definition
from streams.definitions.streams import change_stream, create_stream
from streams.engine.contract import Json

# Each returns a stream's entry with the names that copies were given, in place of the document's.
follow_copies: list[Callable[[Import, Json], Json]] = []


def export_streams(solution: Solution, only: Stream | None) -> list[Json]:
    streams = [only] if only else Stream.objects.filter(solution=solution)
    return job_entries(solution, {stream: stream.definition for stream in streams})


def load_streams(loading: Import, listed: Any) -> None:
    for place, name, entry in list(loading.entries("streams", listed, "job")):
        added, stream = take_job_keys(entry), None
        for follow in follow_copies:
            entry = follow(loading, entry)
        with loading.at(place, ("job", name)):
            try:
                stream = _load_stream(loading, name, entry)
            except Refused:
                # A conflict must not hide what else is wrong with the entry.
                with loading.at(place):
                    check_definition(entry, loading.solution)
                raise
        loading.load_job_keys(place, stream, added)


def _load_stream(loading: Import, name: str, definition: Json) -> Stream:
    name, replaces = loading.claim("job", name, loading.job_exists)
    if not replaces:
        return create_stream(loading.solution, name, definition, by=loading.by)
    stream = Stream.objects.filter(solution=loading.solution, name=name).first()
    if stream is None:
        raise Refused(f'"{name}" is a group in the solution, and a stream cannot replace it.')
    change_stream(stream, definition, by=loading.by)
    return stream


register(Section("streams", position=10, turn=30, export=export_streams, load=load_streams))
