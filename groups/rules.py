"""What the packages below need to know of groups."""

from collections.abc import Iterator, Sequence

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


def _grouped_streams_have_no_schedule(jobs: Sequence[Job]) -> dict[int, str]:
    grouped = Membership.objects.filter(stream__in=[job.pk for job in jobs])
    return {
        pk: f'"{name}" is in the group "{group}", and cannot have a schedule of its own. Schedule the group.'
        for pk, name, group in grouped.values_list("stream", "stream__name", "group__name")
    }


streams_by_job_kind[Job.Kind.GROUP] = members
before_schedule.append(_grouped_streams_have_no_schedule)
group_finders.append(group_of)
