"""The data correction queue."""

from collections.abc import Sequence
from datetime import date
from typing import Any, Literal, Self

from django.db.models import Count, QuerySet
from django.http import FileResponse
from pydantic import Field, StrictBool, StrictInt, model_validator
from rest_framework import serializers
from rest_framework.exceptions import NotFound

from streams.corrections import operations
from streams.corrections.downloading import workbook_of
from streams.corrections.models import Change, Correction, CorrectionQuerySet, fields_of
from streams.corrections.owners import find_owners, owner_of
from streams.definitions.api.protocol import Id, Input, Paging
from streams.definitions.api.resources import Filter, Resource, Shown
from streams.definitions.api.routing import Call, route
from streams.definitions.errors import Invalid
from streams.definitions.models import Role
from streams.engine.contract import Json
from streams.runs.api.runs import runs
from streams.runs.models import Run

WORKBOOK = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def _values(**options: Any) -> serializers.DictField:
    return serializers.DictField(child=serializers.CharField(allow_null=True), **options)


class CorrectionSerializer(Shown):
    name = serializers.CharField(help_text="Of the stream or publishing source that rejected the record.")
    owner = serializers.CharField(help_text="The same, as `stream 7` or `source 12`.")
    record = _values(source="fields", help_text="Every value is text. A malformed line has the one field `raw`.")
    original = _values(source="original_fields", help_text="As it was rejected.")
    revision = serializers.CharField(help_text="Changes with the record.")
    whole = serializers.BooleanField(source="is_whole", help_text="Whether every run reads the record again.")
    run = serializers.IntegerField(source="run_number")

    class Meta:
        model = Correction
        fields = ["id", "name", "solution", "owner", "status", "element", "error", "cause", "reason", "field", "file"]
        fields += ["line", "record", "original", "edited", "revision", "whole", "business_date", "run", "created_at"]


def _load(entries: Sequence[Any]) -> None:
    owners = find_owners({entry.owner for entry in entries})
    for entry in entries:
        entry.name, entry.original_fields = str(owners.get(entry.owner, "")), fields_of(entry.original)


def _of_name(entries: CorrectionQuerySet, name: str) -> CorrectionQuerySet:
    owners = find_owners(entries.order_by().values_list("owner", flat=True).distinct())
    return entries.filter(owner__in=[key for key, owner in owners.items() if str(owner) == name])


def _in_status(entries: CorrectionQuerySet, status: str) -> CorrectionQuerySet:
    if status == "unsettled":
        return entries.unsettled()
    return entries if status == "all" else entries.filter(status=status)


corrections = Resource(
    "corrections",
    Correction.objects.all(),
    CorrectionSerializer,
    load=_load,
    filters={
        "name": Filter(str, _of_name, "The name of a stream or publishing source."),
        "stream": Filter(Id, lambda entries, pk: entries.filter(owner=f"stream {pk}"), "A stream's id."),
        "status": Filter(
            Literal["unsettled", "open", "queued", "resolved", "discarded", "all"],
            _in_status,
            "`unsettled` is open or queued.",
            default="unsettled",
        ),
        **{name: Filter(str, name) for name in ("owner", "element", "error", "file")},
        "business_date": Filter(date, "business_date"),
        "run": Filter(Id, "run_number", "The run that rejected the record."),
        "search": Filter(str, CorrectionQuerySet.search, "Text in the record, the reason or the file's name."),
    },
)


class Edit(Input):
    record: dict[str, Any] = Field(description="The changed fields. A number keeps every digit.")
    revision: str | None = Field(None, description="That which you looked at. If it has changed, the edit is refused.")


@corrections.route("PATCH", role=Role.OPERATOR, body=Edit, exact=True, gives=corrections)
def edit(call: Call, entry: Correction) -> Correction:
    """Change some fields of a rejected record."""
    operations.edit(entry, call.body.record, by=call.by, based_on=call.body.revision)
    return entry


class CorrectionChangeSerializer(Shown):
    before = serializers.JSONField(allow_null=True)
    after = serializers.JSONField(allow_null=True)
    run = serializers.IntegerField(source="run_number", allow_null=True)

    class Meta:
        model = Change
        fields = ["id", "at", "actor", "action", "note", "before", "after", "run"]


@corrections.route("GET", "history", query=Paging, gives=CorrectionChangeSerializer, paged=True)
def history(call: Call, entry: Correction) -> QuerySet[Change]:
    """What people and runs have done to a rejected record."""
    return entry.changes.all()


class CauseSerializer(serializers.Serializer[Any]):
    owner, element, error, cause = (serializers.CharField() for _ in range(4))
    count = serializers.IntegerField()


class CausesSerializer(serializers.Serializer[Any]):
    errors = CauseSerializer(many=True)  # type: ignore[assignment]


@route("GET", "corrections/errors/", query=corrections, gives=CausesSerializer)
def errors(call: Call) -> Json:
    """Count the matching records by their error. Gives the thousand most frequent."""
    counted = corrections.matching(call).values("owner", "element", "error", "cause").annotate(count=Count("*"))
    return {"errors": counted.order_by("-count", "owner", "element", "error")[:1000]}


@route("GET", "corrections/workbook/", query=corrections, gives=WORKBOOK)
def workbook(call: Call) -> FileResponse:
    """Download the matching records, which must be those of one stream or source."""
    entries: Any = corrections.matching(call)
    keys = list(entries.order_by().values_list("owner", flat=True).distinct()[:2])
    if not keys:
        raise NotFound("No record matches.")
    if len(keys) > 1:
        raise Invalid.at("owner", "These records belong to different streams. Choose one with `owner` or `stream`.")
    content = workbook_of(owner_of(keys[0]), entries, by=call.by)
    return FileResponse(content, as_attachment=True, filename="corrections.xlsx", content_type=WORKBOOK)


class Selection(Input):
    ids: list[StrictInt] = Field(max_length=operations.MOST_SELECTED, description="Of one stream or source.")

    def entries(self, call: Call) -> CorrectionQuerySet:
        return operations.select(self.ids, by=call.by)


class Assignment(Selection):
    field: str
    value: Any = Field(None, description="A constant. A number keeps every digit, and null clears the field.")
    expression: str | None = Field(None, description="SQL over the record's fields, such as `abs(quantity)`.")

    @model_validator(mode="after")
    def _one_of_the_two(self) -> Self:
        if ("value" in self.model_fields_set) == (self.expression is not None):
            raise ValueError('Give either "value" or "expression".')
        return self

    def apply(self, operation: Any, call: Call) -> Any:
        return operation(self.entries(call), self.field, value=self.value, expression=self.expression, by=call.by)


class Discarding(Selection):
    note: str = Field(max_length=2000, description="Why.")


class Reprocessing(Selection):
    later_streams: StrictBool = Field(False, description="Then run the streams that follow in its group.")


class CountSerializer(serializers.Serializer[Any]):
    count = serializers.IntegerField(help_text="How many records have changed.")


class NewValueSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField()
    before, after = (serializers.CharField(allow_null=True) for _ in range(2))


class NewValuesSerializer(serializers.Serializer[Any]):
    values = NewValueSerializer(many=True)


@route("POST", "corrections/set/", body=Assignment, exact=True, gives=CountSerializer)
def set_field(call: Call) -> Json:
    """Set a field in all of the records, or in none."""
    return {"count": call.body.apply(operations.set_field, call)}


@route("POST", "corrections/set/preview/", body=Assignment, exact=True, gives=NewValuesSerializer)
def preview_field(call: Call) -> Json:
    """What setting a field would do to the first records."""
    edits, field = call.body.apply(operations.preview_field, call), call.body.field
    return {"values": [{"id": each.entry, "before": each.fields[field], "after": each.values[field]} for each in edits]}


@route("POST", "corrections/discard/", body=Discarding, gives=CountSerializer)
def discard(call: Call) -> Json:
    """Decide that records are not delivered. They are kept, with the note."""
    return {"count": operations.discard(call.body.entries(call), call.body.note, by=call.by)}


@route("POST", "corrections/reopen/", body=Selection, gives=CountSerializer)
def reopen(call: Call) -> Json:
    """Open discarded records, or standing corrections, again."""
    return {"count": operations.reopen(call.body.entries(call), by=call.by)}


@route("POST", "corrections/reprocess/", body=Reprocessing, gives=runs, status=201, idempotent=True)
def reprocess(call: Call) -> Run:
    """Deliver corrected records. Answers with the run for their oldest business date; the others follow it."""
    return operations.reprocess(call.body.entries(call), by=call.by, later_streams=call.body.later_streams)
