"""Operations on streams."""

import json
from collections.abc import Mapping

from django.db import transaction

from streams.definitions.access import Actor, enter
from streams.definitions.errors import Refused
from streams.definitions.hooks import Effects, Rules
from streams.definitions.models import Activity, Job, Role, Solution, Stream, Version
from streams.definitions.names import free_job_name
from streams.definitions.stream_types import COMMAND, Checked, check_definition
from streams.engine.contract import Json

ELEMENT_SECTIONS = ("sources", "processes", "targets")
# What two elements share if one is the other under a new name, from the surest sign to the weakest.
LIKENESSES = (None, ("kind", "connection", "path", "table", "query", "key"), ("kind",))

before_delete: Rules[[Stream]] = Rules()
deleting: Effects[[Stream]] = Effects()
# Both get the stream as it was, its new definition, and the new id of each renamed element.
before_change: Rules[[Stream, Json, Mapping[str, str]]] = Rules()
changing: Effects[[Stream, Json, Mapping[str, str]]] = Effects()


@transaction.atomic
def create_stream(solution: Solution, name: object, definition: Json, *, by: Actor) -> Stream:
    enter(by, Role.EDITOR, solution.pk)
    checked = check_definition(definition, solution)
    require_right_to(checked, by)
    return add_streams(solution, {free_job_name(name, solution.pk): checked}, by)[0]


def require_right_to(definition: Checked | Stream, by: Actor) -> None:
    if definition.type == COMMAND:
        by.require_permission("define_commands")


def add_streams(solution: Solution, checked: Mapping[str, Checked], by: Actor) -> list[Stream]:
    """For operations that hold the solution's lock, and know that the names are free."""
    about: Json = {"solution": solution, "kind": Job.Kind.STREAM}
    jobs = Job.objects.bulk_create(Job(name=name, **about) for name in checked)
    streams = [Stream(id=job.pk, job_ptr_id=job.pk, name=job.name, **about) for job in jobs]
    versions = [_next_version(stream, checked[stream.name], by) for stream in streams]
    for stream in streams:
        # `bulk_create` takes no model with a parent. `raw` leaves the parent's row alone.
        stream.save_base(raw=True, force_insert=True)
    Version.objects.bulk_create(versions)
    Activity.objects.bulk_create(by.activity("created", each, solution.pk, after=each.definition) for each in streams)
    return streams


@transaction.atomic
def change_stream(
    stream: Stream,
    definition: Json | Checked,
    *,
    by: Actor,
    based_on: int | None = None,
    renames: Mapping[str, str] | None = None,
) -> bool:
    """Save a new version, and say whether it differs. `based_on` is the version that the user was looking at."""
    enter(by, Role.EDITOR, stream.solution_id, stream)
    checked = definition if isinstance(definition, Checked) else check_definition(definition, stream.solution)
    # Compared as text, because the order of keys is the order of columns.
    if json.dumps(checked.definition) == json.dumps(stream.definition):
        return False
    require_right_to(stream, by)
    require_right_to(checked, by)
    if based_on not in (None, stream.version):
        latest = stream.versions.get(number=stream.version)
        raise Refused(f'{latest.saved_by} saved version {latest.number} of "{stream}" while you were editing it.')
    _require_fresh_ids(stream.definition, checked.definition, renames or {})
    renames = renamed_elements(stream.definition, checked.definition, renames or {})
    before_change.enforce(stream, checked.definition, renames)
    changing.apply(stream, checked.definition, renames)
    before = stream.definition
    _next_version(stream, checked, by).save()
    stream.save(update_fields=["type", "definition", "gaps", "version"])
    by.record("changed", stream, stream.solution_id, before, stream.definition)
    return True


def restore_version(version: Version, *, by: Actor) -> bool:
    """Save an earlier definition as the newest version."""
    return change_stream(version.stream, version.definition, by=by)


@transaction.atomic
def rename_job(job: Job, name: object, *, by: Actor) -> None:
    enter(by, Role.EDITOR, job.solution_id, job)
    before, job.name = job.name, free_job_name(name, job.solution_id, job)
    if job.name != before:
        job.save(update_fields=["name"])
        by.record("renamed", job, job.solution_id, {"name": before}, {"name": job.name})


@transaction.atomic
def delete_stream(stream: Stream, *, by: Actor) -> None:
    enter(by, Role.EDITOR, stream.solution_id, stream)
    before_delete.enforce(stream)
    deleting.apply(stream)
    by.record("deleted", stream, stream.solution_id, before=stream.definition)
    stream.delete()


def elements_of(definition: Json) -> dict[str, Json]:
    return {element["id"]: element for section in ELEMENT_SECTIONS for element in definition.get(section, ())}


def renamed_elements(before: Json, after: Json, stated: Mapping[str, str]) -> dict[str, str]:
    """Old id to new id, so that ledgers, keys and corrections follow an element that has only been given a new name.

    A document cannot state a rename. There, a new element is one that has gone if their options are equal, if
    they read or write the same thing, or if they are the only two of their kind.
    """
    renames = {}
    for section in ELEMENT_SECTIONS:
        old, new = ({each["id"]: {**each, "id": None} for each in side.get(section, ())} for side in (before, after))
        gone = {name: options for name, options in old.items() if name not in new}
        come = {name: options for name, options in new.items() if name not in old}
        for shared in LIKENESSES:
            for name, options in list(gone.items()):
                if stated.get(name) in come:
                    heirs, rivals = [stated[name]], [name]
                else:
                    heirs, rivals = (_alike(options, others, shared) for others in (come, gone))
                if len(heirs) == len(rivals) == 1:
                    renames[name] = heirs[0]
                    del gone[name], come[heirs[0]]
    return renames


def _alike(options: Json, others: Mapping[str, Json], shared: tuple[str, ...] | None) -> list[str]:
    return [
        name
        for name, other in others.items()
        if (all(other.get(key) == options.get(key) for key in shared) if shared else other == options)
    ]


def _require_fresh_ids(before: Json, after: Json, stated: Mapping[str, str]) -> None:
    """What is remembered goes by id, so an id that passed to another element would take the wrong memory along."""
    old_ids, new_ids = elements_of(before), elements_of(after)
    for old, new in stated.items():
        if old != new and old in old_ids and new in new_ids and (new in old_ids or old in new_ids):
            raise Refused(
                f'The name "{new if new in old_ids else old}" cannot pass from one element to another in a single '
                "save, as each would lose track of what it has read. Save with a name that is not in use first."
            )


def _next_version(stream: Stream, checked: Checked, by: Actor) -> Version:
    stream.type, stream.definition, stream.gaps = checked.type, checked.definition, checked.gaps
    stream.version += 1
    return Version(stream=stream, number=stream.version, definition=stream.definition, saved_by=by.name)
