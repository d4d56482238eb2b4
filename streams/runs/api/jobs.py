"""What streams and groups share: they are started and scheduled."""

from datetime import date, datetime
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field
from rest_framework import serializers
from rest_framework.exceptions import NotFound

from streams.definitions.access import Actor
from streams.definitions.api.protocol import Input
from streams.definitions.api.resources import Filter, Resource, Shown
from streams.definitions.api.routing import Call, Entry, route
from streams.definitions.api.streams import job_key_savers, streams
from streams.definitions.errors import Refused
from streams.definitions.models import Job, Role
from streams.engine.contract import Json
from streams.runs import operations, periods
from streams.runs.api.records import job_log
from streams.runs.api.runs import STARTS_A_RUN
from streams.runs.models import Run, Schedule
from streams.runs.schedules import operations as scheduling
from streams.runs.schedules.rule import checked_rule, in_order

RULE = Entry("ScheduleRule")


def _day(text: Any) -> date:
    """pydantic would read 20260301 as a number of seconds."""
    try:
        day = date.fromisoformat(text)
    except (TypeError, ValueError):
        raise ValueError('Give a date as text, such as "2026-03-01".') from None
    if not 1900 <= day.year <= 2999:
        raise ValueError("Give a year from 1900 to 2999.")
    return day


BusinessDate = Annotated[date, BeforeValidator(_day)]


class Start(Input):
    business_date: BusinessDate | None = Field(None, description="Today by default.")


def start(call: Call, job: Job) -> Run:
    """Queue a run, and answer with it."""
    return operations.start(job, by=call.by, business_date=call.body.business_date)


class BusinessDates(Input):
    first: BusinessDate
    last: BusinessDate
    every: Literal["day", "week", "month"] = "day"


def run_period(call: Call, job: Job) -> Run:
    """Run for each business date of a period, the oldest first. Answers with the first run; the others follow it."""
    return periods.run_period(job, **dict(call.body), by=call.by)


class DatesSerializer(serializers.Serializer[Any]):
    dates = serializers.ListField(child=serializers.DateField())


@route("POST", "periods/preview/", body=BusinessDates, gives=DatesSerializer)
def preview_period(call: Call) -> dict[str, list[date]]:
    """The business dates that a period has."""
    return {"dates": periods.dates_between(**dict(call.body))}


class ScheduleSerializer(Shown):
    """Beside these fields, a schedule has the keys of its rule."""

    name = serializers.CharField(source="job.name")
    solution = serializers.IntegerField(source="job.solution_id")
    published = serializers.BooleanField(source="is_published")
    held = serializers.BooleanField(help_text="Whether a failed run keeps it from starting further ones.")
    next_at = serializers.DateTimeField(allow_null=True)

    class Meta:
        model = Schedule
        fields = ["id", "name", "solution", "job", "published", "published_at", "held", "next_at", "error"]

    def entry(self, row: Schedule) -> Json:
        return in_order(row.rule)


def _load_state(listed: Any) -> None:
    holding = Run.objects.holding().filter(job__in=[schedule.job_id for schedule in listed])
    held = set(holding.values_list("job", flat=True))
    for schedule in listed:
        schedule.held, schedule.is_published = schedule.job_id in held, schedule.published_at is not None


schedules = Resource(
    "schedules",
    Schedule.objects.select_related("job", "timer"),
    ScheduleSerializer,
    solution="job__solution",
    load=_load_state,
    filters={
        "name": Filter(str, "job__name", "The name of the stream or group."),
        "published": Filter(bool, lambda rows, published: rows.filter(published_at__isnull=not published)),
    },
)


def read_schedule(call: Call, job: Job) -> Schedule:
    """Read the schedule, which may be waiting to be published."""
    if schedule := Schedule.objects.filter(job=job.pk).first():
        return schedule
    raise NotFound(f'"{job}" has no schedule.')


def publish_schedule(call: Call, job: Job) -> Schedule:
    """Publish a schedule, in the place of any other. What a GET gave can be sent back."""
    rule = {key: value for key, value in call.body.items() if key not in ScheduleSerializer.Meta.fields}
    return scheduling.publish_schedule(job, rule, by=call.by)


def cancel_schedule(call: Call, job: Job) -> None:
    """Delete the schedule. A run that has started finishes."""
    scheduling.cancel_schedule(job, by=call.by)


class OutlookSerializer(serializers.Serializer[Any]):
    next_times = serializers.ListField(child=serializers.DateTimeField())


@route("POST", "schedules/preview/", body=RULE, gives=OutlookSerializer)
def preview_schedule(call: Call) -> dict[str, list[datetime]]:
    """The first five times of a rule, if it were published now."""
    return {"next_times": scheduling.next_times(checked_rule(call.body))}


def _draft_schedule(job: Job, rule: Any, by: Actor) -> None:
    published = Schedule.objects.filter(job=job.pk, published_at__isnull=False).first()
    if published and published.rule != checked_rule(rule):
        raise Refused(f'The schedule of "{job}" is published. Change it with a PUT to its schedule/.')
    if not published:
        scheduling.draft_schedule(job, rule, by=by)


def make_startable(jobs: Resource) -> None:
    jobs.route("POST", "start", body=Start, **STARTS_A_RUN)(start)
    jobs.route("POST", "period", body=BusinessDates, **STARTS_A_RUN)(run_period)
    jobs.route("GET", "schedule", gives=schedules)(read_schedule)
    jobs.route("PUT", "schedule", role=Role.OPERATOR, body=RULE, gives=schedules)(publish_schedule)
    jobs.route("DELETE", "schedule", role=Role.OPERATOR)(cancel_schedule)
    job_log(jobs)
    jobs.add_fields("schedule", schedule=serializers.DictField(source="schedule.rule", allow_null=True))


job_key_savers["schedule"] = _draft_schedule
make_startable(streams)
