"""Streams and their versions."""

from collections.abc import Callable
from typing import Any

from django.db.models import QuerySet
from pydantic import Field, StrictInt
from rest_framework import serializers
from rest_framework.exceptions import NotFound

from streams.definitions import streams as operations
from streams.definitions.access import Actor
from streams.definitions.admin.activity_pages import differences
from streams.definitions.api.editing import editable
from streams.definitions.api.protocol import Id, Input, Paging, shaped
from streams.definitions.api.resources import Filter, Resource, Shown
from streams.definitions.api.routing import Call
from streams.definitions.document import take_job_keys
from streams.definitions.errors import Invalid
from streams.definitions.models import Job, Role, Stream, Version
from streams.engine.contract import Json
from streams.engine.faults import within

# For each of the document's job keys, what stores its value.
job_key_savers: dict[str, Callable[[Job, Any, Actor], None]] = {}


class StreamSerializer(Shown):
    """Beside these fields, a stream has the keys of its entry in the export document."""

    gaps = serializers.ListField(child=serializers.CharField(), help_text="Why it cannot be started.")

    class Meta:
        model = Stream
        fields = ["id", "name", "solution", "type", "version", "gaps"]

    def entry(self, row: Stream) -> Json:
        return dict(row.definition)


class Basis(Input):
    version: StrictInt | None
    renames: dict[str, str]


def save_stream(stream: Stream, name: object, entry: Json, by: Actor) -> Stream:
    basis = shaped(Basis, {"version": entry.pop("version", None), "renames": entry.pop("renames", {})})
    added = take_job_keys(entry)
    if stream.pk:
        operations.change_stream(stream, entry, by=by, based_on=basis.version, renames=basis.renames)
        operations.rename_job(stream, name, by=by)
    else:
        stream = operations.create_stream(stream.solution, name, entry, by=by)
    save_job_keys(stream, added, by)
    return stream


def save_job_keys(job: Job, values: Json, by: Actor) -> None:
    for key, value in values.items():
        try:
            if value is not None:
                job_key_savers[key](job, value, by)
        except Invalid as error:
            raise Invalid(within(key, error.faults)) from None


streams = Resource(
    "streams",
    Stream.objects.all(),
    StreamSerializer,
    filters={"type": Filter(str, "type", "pipeline, command or publish.")},
)
editable(streams, "StreamEntry", save_stream, operations.delete_stream, heeds=["version", "schedule"])


class VersionSerializer(Shown):
    definition = serializers.DictField()

    class Meta:
        model = Version
        fields = ["id", "number", "saved_at", "saved_by", "definition"]


class DifferenceSerializer(serializers.Serializer[Any]):
    place = serializers.CharField()
    before = serializers.CharField(allow_null=True)
    after = serializers.CharField(allow_null=True)


class ComparisonSerializer(serializers.Serializer[Any]):
    before = VersionSerializer()
    after = VersionSerializer()
    differences = DifferenceSerializer(many=True)


class Other(Input):
    to: Id | None = Field(None, description="The other version's number. By default the newest.")


@streams.route("GET", "versions", query=Paging, gives=VersionSerializer, paged=True)
def versions(call: Call, stream: Stream) -> QuerySet[Version]:
    """List a stream's versions, the newest first."""
    return stream.versions.order_by("-pk")


@streams.route("GET", "versions/<int:number>", gives=VersionSerializer)
def version(call: Call, stream: Stream, number: int) -> Version:
    """Read one version of a stream."""
    if not 1 <= number <= stream.version:
        raise NotFound(f'"{stream}" has no version {number}. Its newest is {stream.version}.')
    return stream.versions.get(number=number)


@streams.route("GET", "versions/<int:number>/compare", query=Other, gives=ComparisonSerializer)
def compare(call: Call, stream: Stream, number: int) -> Json:
    """Compare two versions of a stream."""
    other = stream.version if call.query.to is None else call.query.to
    before, after = version(call, stream, number), version(call, stream, other)
    found = differences(before.definition, after.definition)
    return {
        "before": before,
        "after": after,
        "differences": [{"place": place, "before": old, "after": new} for place, old, new in found],
    }


@streams.route("POST", "versions/<int:number>/restore", role=Role.EDITOR, gives=streams)
def restore(call: Call, stream: Stream, number: int) -> Stream:
    """Save an earlier version as the newest."""
    operations.restore_version(version(call, stream, number), by=call.by)
    return stream
