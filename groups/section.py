"""The `groups` section of the export document."""

from typing import Any

from groups.models import Group, Membership
from groups.operations import MOST_STREAMS, create_group, edit_group
from streams.definitions.document import Import, OnConflict, Section, job_entries, register, take_job_keys
from streams.definitions.errors import Invalid, Refused
from streams.definitions.models import Job, Solution, Stream
from streams.engine.contract import Json
from streams.engine.faults import Fault, path


def export_groups(solution: Solution, only: Stream | None) -> list[Json]:
    if only:
        return []
    bodies: dict[Job, Json] = {}
    for member in Membership.objects.filter(group__solution=solution).select_related("group", "stream"):
        bodies.setdefault(member.group, {"streams": []})["streams"].append(member.stream.name)
    return job_entries(solution, bodies)


def load_groups(loading: Import, listed: Any) -> None:
    entries = list(loading.entries("groups", listed, "job"))
    if loading.on_conflict == OnConflict.REPLACE:
        _free_streams_that_move(loading, {name: entry for _, name, entry in entries})
    taken = []
    for place, name, entry in entries:
        added, group = take_job_keys(entry), None
        with loading.at(place, ("job", name)):
            group = _load_group(loading, name, entry)
        taken.append((place, group, added))
    loading.load_job_keys(taken)


def _free_streams_that_move(loading: Import, entries: dict[str, Json]) -> None:
    """So that a stream can move between two of the document's groups, whichever is listed first."""
    # A scheduled group keeps its streams here, so that editing it is then refused.
    unlocked = Membership.objects.filter(group__solution=loading.solution, group__schedule__published_at__isnull=True)
    for member in unlocked.filter(group__name__in=entries).select_related("group", "stream"):
        listed = entries[member.group.name].get("streams")
        if isinstance(listed, list) and member.stream.name not in listed:
            member.delete()
            loading.by.record("changed", member.group, loading.solution.pk, before={"stream": member.stream.name})


def _load_group(loading: Import, name: str, entry: Json) -> Group | None:
    streams = _streams(loading, entry)
    name, replaces = loading.claim("job", name, loading.job_exists)
    if streams is None:
        return None
    if not replaces:
        return create_group(loading.solution, name, streams, by=loading.by)
    group = Group.objects.filter(solution=loading.solution, name=name).first()
    if group is None:
        raise Refused(f'"{name}" is a stream in the solution, and a group cannot replace it.')
    edit_group(group, name, streams, by=loading.by)
    return group


def _streams(loading: Import, entry: Json) -> list[Stream] | None:
    """None if one of them has faults of its own."""
    faults = [Fault(key, "Unknown key.") for key in entry if key != "streams"]
    names = entry.get("streams")
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise Invalid([*faults, Fault("streams", "This must be a list of the names of streams.")])
    if len(names) > MOST_STREAMS:
        raise Invalid.at("streams", f"A group has at most {MOST_STREAMS} streams.")
    called = [loading.name_of("job", name) for name in names]
    found = {stream.name: stream for stream in Stream.objects.filter(solution=loading.solution, name__in=called)}
    failed = [name for name in names if ("job", name) in loading.failed]
    faults += [
        Fault(path("streams", index), f'There is no stream named "{name}".')
        for index, name in enumerate(names)
        if called[index] not in found and name not in failed
    ]
    if faults:
        raise Invalid(faults)
    return None if failed else [found[name] for name in called]


register(Section("groups", position=20, turn=40, export=export_groups, load=load_groups))
