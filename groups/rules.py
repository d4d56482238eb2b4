"""What the packages below need to know of groups."""

from collections.abc import Iterator

from groups.models import Group, Membership
from streams.corrections.owners import group_finders
from streams.definitions import streams
from streams.definitions.models import Job, Stream
from streams.runs.kinds import streams_by_job_kind
from streams.runs.schedules.operations import before_schedule


def members(job: Job) -> list[Stream]:
    return list(Stream.objects.filter(membership__group=job.pk).order_by("membership__order"))


def group_of(job: Job) -> Group | None:
    membership = Membership.objects.filter(stream=job.pk).select_related("group").first()
    return membership.group if membership else None


@streams.before_delete.add
def _grouped_stream_stays(stream: Stream) -> Iterator[str]:
    if group := group_of(stream):
        yield f'"{stream}" is in the group "{group}". Take it out of the group, or ungroup, before deleting it.'


@before_schedule.add
def _grouped_stream_has_no_schedule(job: Job) -> Iterator[str]:
    if group := group_of(job):
        yield f'"{job}" is in the group "{group}", and cannot have a schedule of its own. Schedule the group.'


streams_by_job_kind[Job.Kind.GROUP] = members
group_finders.append(group_of)
