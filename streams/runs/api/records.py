"""What runs have left: their logs and their audits."""

from dataclasses import asdict
from datetime import date
from typing import Any, Literal

from django.db.models import Q, QuerySet
from django.http import StreamingHttpResponse
from pydantic import Field
from rest_framework import serializers

from streams.definitions.api.protocol import Id, Input, Paging
from streams.definitions.api.resources import Resource, Shown
from streams.definitions.api.routing import Call
from streams.definitions.api.streams import streams
from streams.definitions.models import Job, Stream
from streams.engine.contract import Json
from streams.runs import accounts, logs
from streams.runs.api.runs import runs
from streams.runs.models import Event, Run, Status, Step


class EventSerializer(Shown):
    class Meta:
        model = Event
        fields = ["id", "at", "run", "attempt", "step", "kind", "level", "element", "message"]


class LogQuery(Paging):
    level: Literal["warning", "error"] | None = Field(None, description="Only what is at least this grave.")
    search: str = Field("", max_length=1000, description="Only events that hold this text.")


@runs.route("GET", "log", query=LogQuery, gives=EventSerializer, paged=True)
def run_log(call: Call, run: Run) -> QuerySet[Event]:
    """The log of all attempts, the oldest event first. To follow it, give the last id as `after`."""
    return logs.narrowed(run.events.all(), call.query.search, call.query.level)


@runs.route("GET", "log/text", gives="text/plain")
def run_log_as_text(call: Call, run: Run) -> StreamingHttpResponse:
    """The whole log, as text."""
    return StreamingHttpResponse(logs.as_text(run.events.all()), "text/plain; charset=utf-8")


def job_log(jobs: Resource) -> None:
    @jobs.route("GET", "log", query=LogQuery, gives=EventSerializer, paged=True)
    def log(call: Call, job: Job) -> QuerySet[Event]:
        """The log of all its runs, the newest event first."""
        return logs.events_of(job, text=call.query.search, level=call.query.level).order_by("-pk")

    @jobs.route("GET", "log/text", gives="text/plain")
    def log_as_text(call: Call, job: Job) -> StreamingHttpResponse:
        """The log of all its runs, as text."""
        return StreamingHttpResponse(logs.as_text(logs.events_of(job)), "text/plain; charset=utf-8")


class LineSerializer(serializers.Serializer[Any]):
    element = serializers.CharField()
    entered, out, filtered, duplicates, rejected = (serializers.IntegerField() for _ in range(5))
    balanced = serializers.BooleanField()
    files = serializers.ListField(child=serializers.CharField())


class AuditSerializer(Shown):
    """A step whose data is in place, with the accounts of each element."""

    business_date = serializers.DateField(source="run.business_date")
    counts = serializers.DictField(child=serializers.IntegerField())
    elements = LineSerializer(many=True)

    class Meta:
        model = Step
        fields = ["id", "name", "run", "stream", "version", "business_date", "finished_at", "counts", "elements"]

    def to_representation(self, instance: Any) -> Json:
        instance.elements = accounts.lines_of(instance.audit)
        return super().to_representation(instance)


class Period(Input):
    first: date | None = Field(None, description="The first business date.")
    last: date | None = Field(None, description="The last business date.")

    def of(self, stream: Stream) -> QuerySet[Step]:
        within = Q(audit__business_date__range=(self.first or date.min, self.last or date.max))
        return accounts.audited_steps(stream).filter(within)


class AuditQuery(Period, Paging):
    run: Id | None = None


@runs.route("GET", "audit", query=Paging, gives=AuditSerializer, paged=True)
def run_audit(call: Call, run: Run) -> QuerySet[Step]:
    """The accounts of a run's steps."""
    return run.steps.filter(status=Status.SUCCEEDED, audit__isnull=False).select_related("audit")


@streams.route("GET", "audit", query=AuditQuery, gives=AuditSerializer, paged=True)
def stream_audit(call: Call, stream: Stream) -> QuerySet[Step]:
    """The accounts of a stream's steps, the newest first."""
    steps: QuerySet[Step] = call.query.of(stream).select_related("run", "audit").order_by("-pk")
    return steps if call.query.run is None else steps.filter(run=call.query.run)


class DaySerializer(serializers.Serializer[Any]):
    day = serializers.DateField()
    runs, read, reprocessed, rejected, written = (serializers.IntegerField() for _ in range(5))


class DaysSerializer(serializers.Serializer[Any]):
    days = DaySerializer(many=True)


@streams.route("GET", "audit/days", query=Period, gives=DaysSerializer)
def stream_audit_by_day(call: Call, stream: Stream) -> Json:
    """A stream's totals for each business date."""
    return {"days": list(map(asdict, accounts.days_of(call.query.of(stream))))}
