"""Operations on stream groups."""

from collections.abc import Iterator, Sequence

from django.db import transaction

from groups.models import Group, Membership
from streams.definitions.access import Actor, enter
from streams.definitions.errors import Invalid, Refused
from streams.definitions.models import Job, Role, Solution, Stream
from streams.definitions.names import free_job_name
from streams.definitions.streams import rename_job
from streams.runs.models import Run, Schedule
from streams.runs.schedules.operations import remove_schedule

MOST_STREAMS = 500
ORDER_LOCKED = "While a group is scheduled, its order and its streams are fixed. Cancel the schedule to change them."


@transaction.atomic
def create_group(solution: Solution, name: object, streams: Sequence[Stream], *, by: Actor) -> Group:
    enter(by, Role.EDITOR, solution.pk)
    group = Group.objects.create(solution=solution, name=free_job_name(name, solution.pk), kind=Job.Kind.GROUP)
    _set_members(group, streams)
    by.record("created", group, solution.pk, after={"streams": _names(streams)})
    return group


@transaction.atomic
def edit_group(group: Group, name: object, streams: Sequence[Stream], *, by: Actor) -> None:
    enter(by, Role.EDITOR, group.solution_id, group)
    rename_job(group, name, by=by)
    before = group.streams()
    if before == list(streams) and len(before) > 1:
        return
    if order_is_locked(group):
        raise Refused(ORDER_LOCKED)
    _set_members(group, streams)
    by.record("changed", group, group.solution_id, {"streams": _names(before)}, {"streams": _names(streams)})


@transaction.atomic
def ungroup(group: Group, *, by: Actor) -> None:
    """Delete the group and its schedule. Its streams and the history of its runs stay."""
    enter(by, Role.EDITOR, group.solution_id, group)
    if run := Run.objects.live().filter(job=group.pk).first():
        raise Refused(f'"{group}" cannot be ungrouped while run {run.pk} is {run.status}.')
    by.record("ungrouped", group, group.solution_id, before={"streams": _names(group.streams())})
    remove_schedule(group)
    group.delete()


def order_is_locked(group: Group) -> bool:
    return Schedule.objects.filter(job=group.pk, published_at__isnull=False).exists()


def _set_members(group: Group, streams: Sequence[Stream]) -> None:
    if len(set(streams)) < len(streams):
        raise Invalid.at("streams", "A stream can stand only once in a group.")
    if not 2 <= len(streams) <= MOST_STREAMS:
        raise Invalid.at("streams", f"A group has at least two streams, and at most {MOST_STREAMS}.")
    if any(stream.solution_id != group.solution_id for stream in streams):
        raise Invalid.at("streams", "All streams of a group must belong to one solution.")
    if reasons := [reason for _, reason in why_not_join(group, streams)]:
        raise Refused(" ".join(reasons))
    group.memberships.all().delete()
    Membership.objects.bulk_create(Membership(group=group, stream=stream) for stream in streams)


def why_not_join(group: Group | None, streams: Sequence[Stream]) -> Iterator[tuple[Stream, str]]:
    now = Stream.objects.select_related("membership__group", "schedule").in_bulk([stream.pk for stream in streams])
    for chosen in streams:
        stream = now.get(chosen.pk)
        if stream is None:
            yield chosen, f'"{chosen}" has been deleted.'
        elif hasattr(stream, "membership"):
            if group is None or stream.membership.group_id != group.pk:
                yield chosen, f'"{stream}" is already in the group "{stream.membership.group}".'
        elif hasattr(stream, "schedule"):
            yield chosen, f'"{stream}" has a schedule of its own. Cancel that to put the stream in a group.'
        elif stream.gaps:
            yield chosen, stream.why_unfinished


def _names(streams: Sequence[Stream]) -> list[str]:
    return [stream.name for stream in streams]
