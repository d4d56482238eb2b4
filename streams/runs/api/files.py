"""The files in a solution's folder, and previews of records."""

from typing import Any

from django.http import FileResponse
from pydantic import Field, StrictInt
from rest_framework import serializers
from rest_framework.utils.urls import replace_query_param

from streams.definitions.api import protocol
from streams.definitions.api.protocol import LARGEST_PAGE, PAGE_SIZE, Input, chunks_of, length_of
from streams.definitions.api.resources import referred
from streams.definitions.api.routing import BYTES, Call
from streams.definitions.api.solutions import solutions
from streams.definitions.errors import Invalid
from streams.definitions.models import Role, Solution, Stream
from streams.engine.contract import Json, Preview
from streams.runs import folder, previews

protocol.statuses[folder.Missing] = 404


class Place(Input):
    path: str = Field(description="Relative to the solution's folder, such as `inbox/usage.csv`.")


class Upload(Place):
    replace: bool = Field(False, description="Overwrite a file of that name. This needs the editor role.")


class Listing(Input):
    path: str = Field("", description="A folder. By default the solution's own.")
    name: str | None = Field(None, description="The exact name.")
    after: str = Field("", description="Only what follows this name. `next` sets it.")
    page_size: int = Field(PAGE_SIZE, ge=1, le=LARGEST_PAGE)


class FileSerializer(serializers.Serializer[folder.Entry]):
    name, path = (serializers.CharField() for _ in range(2))
    is_folder = serializers.BooleanField()
    size = serializers.IntegerField(allow_null=True)
    modified = serializers.DateTimeField(allow_null=True)


class FilesSerializer(serializers.Serializer[Any]):
    results = FileSerializer(many=True)
    next = serializers.CharField(allow_null=True)


@solutions.route("GET", "files", query=Listing, gives=FilesSerializer)
def list_files(call: Call, solution: Solution) -> Json:
    """List a folder, by name."""
    query, entries = call.query, folder.list_folder(solution, call.query.path, by=call.by)
    found = [entry for entry in entries if entry.name > query.after and query.name in (None, entry.name)]
    page = sorted(found, key=lambda entry: entry.name)[: query.page_size]
    more = len(found) > len(page)
    following = replace_query_param(call.request.build_absolute_uri(), "after", page[-1].name) if more else None
    return {"results": page, "next": following}


@solutions.route("GET", "file", query=Place, gives=BYTES)
def download(call: Call, solution: Solution) -> FileResponse:
    """Download a file."""
    return folder.download(solution, call.query.path, by=call.by)


@solutions.route("PUT", "file", role=Role.OPERATOR, query=Upload, body=BYTES, gives=FileSerializer, status=201)
def upload(call: Call, solution: Solution) -> folder.Entry:
    """Upload a file. The body is its content, and it gets its name only once it is whole."""
    folder.check_upload(length_of(call.request))
    return folder.upload(solution, call.query.path, chunks_of(call.request), by=call.by, replace=call.query.replace)


@solutions.route("DELETE", "file", role=Role.EDITOR, query=Place)
def delete(call: Call, solution: Solution) -> None:
    """Delete a file, or an empty folder."""
    folder.delete(solution, call.query.path, by=call.by)


@solutions.route("POST", "folders", role=Role.OPERATOR, body=Place, gives=FileSerializer, status=201)
def make_folder(call: Call, solution: Solution) -> folder.Entry:
    """Make a folder."""
    return folder.make_folder(solution, call.body.path, by=call.by)


def _record() -> serializers.DictField:
    return serializers.DictField(child=serializers.CharField(allow_null=True))


class RejectSerializer(serializers.Serializer[Any]):
    element, reason = (serializers.CharField() for _ in range(2))
    field, file, raw = (serializers.CharField(allow_null=True) for _ in range(3))
    line = serializers.IntegerField(allow_null=True)
    record = _record()


class ColumnsSerializer(serializers.Serializer[Any]):
    columns = serializers.DictField(child=serializers.CharField(), help_text="Name to type.")


class PreviewSerializer(ColumnsSerializer):
    records = serializers.ListField(child=_record(), help_text="Every value is text.")
    rejects = RejectSerializer(many=True)


@solutions.route("GET", "file/preview", query=Place, gives=PreviewSerializer)
def preview_file(call: Call, solution: Solution) -> Preview:
    """The first records of a file."""
    return previews.preview_file(solution, call.query.path, by=call.by)


class PreviewRequest(Input):
    element: str = Field(description="The id of the element whose records are wanted.")
    stream: StrictInt | str | None = Field(None, description="Its id or name. Its standing corrections apply.")
    definition: dict[str, Any] | None = Field(None, description="A pipeline, saved or not. By default the stream's.")
    limit: StrictInt = Field(20, ge=1, le=previews.MOST_RECORDS)


@solutions.route("POST", "preview", role=Role.EDITOR, body=PreviewRequest, gives=PreviewSerializer)
def preview(call: Call, solution: Solution) -> Preview:
    """The first records at an element of a pipeline. Nothing is written or remembered."""
    asked, streams = call.body, Stream.objects.filter(solution=solution)
    stream = None if asked.stream is None else referred(streams, asked.stream, "stream")
    definition = stream.definition if stream and asked.definition is None else asked.definition
    if definition is None:
        raise Invalid.at("", 'Give "stream", "definition" or both.')
    return previews.preview(solution, definition, asked.element, by=call.by, stream=stream, limit=asked.limit)


class Sample(Input):
    source: dict[str, Any] = Field(description="A source element. Its id may be left out.")


@solutions.route("POST", "propose-columns", role=Role.EDITOR, body=Sample, gives=ColumnsSerializer)
def propose_columns(call: Call, solution: Solution) -> Json:
    """Propose a type for each column of a source, from a sample."""
    return {"columns": previews.propose_columns(solution, call.body.source, by=call.by)}
