"""Export and import."""

from typing import Any

from django.http import HttpResponse
from pydantic import Field
from rest_framework import serializers

from streams.definitions.api.protocol import Input
from streams.definitions.api.routing import Call, Entry, route
from streams.definitions.api.solutions import solutions
from streams.definitions.api.streams import streams
from streams.definitions.document import OnConflict, as_text, export_document
from streams.definitions.importing import import_document
from streams.definitions.models import Solution, Stream
from streams.engine.contract import Json

DOCUMENT = Entry("Document")


@solutions.route("GET", "export", gives=DOCUMENT)
def export_solution(call: Call, solution: Solution) -> HttpResponse:
    """The document of a solution, byte for byte as `export_streams` prints it."""
    return HttpResponse(as_text(export_document(solution, by=call.by)), "application/json")


@streams.route("GET", "export", gives=DOCUMENT)
def export_stream(call: Call, stream: Stream) -> HttpResponse:
    """The document of a stream, with what it needs to run elsewhere."""
    return HttpResponse(as_text(export_document(stream.solution, stream, by=call.by)), "application/json")


class ImportOptions(Input):
    on_conflict: OnConflict = Field(OnConflict.FAIL, description="What to do with a name that exists.")
    dry_run: bool = Field(False, description="Answer with the changes, and make none.")


class ChangeSerializer(serializers.Serializer[Any]):
    action = serializers.CharField()
    section = serializers.CharField()
    name = serializers.CharField()
    before = serializers.JSONField(allow_null=True)
    after = serializers.JSONField(allow_null=True)


class ImportedSerializer(serializers.Serializer[Any]):
    solution = serializers.IntegerField(allow_null=True, help_text="Null if a dry run would create it.")
    name = serializers.CharField()
    dry_run = serializers.BooleanField()
    changes = ChangeSerializer(many=True)


@route("POST", "import/", query=ImportOptions, body=DOCUMENT, gives=ImportedSerializer)
def import_(call: Call) -> Json:
    """Import all of a document, or none of it. A refusal lists every fault with its place."""
    done = import_document(call.body, by=call.by, **dict(call.query))
    exists = not call.query.dry_run or Solution.objects.filter(name=done.solution.name).exists()
    about = {"solution": done.solution.pk if exists else None, "name": done.solution.name}
    return {**about, "dry_run": call.query.dry_run, "changes": done.changes}
