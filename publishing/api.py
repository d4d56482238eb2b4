"""Publishing groups, sources, hierarchies, grains, published tables and warehouses."""

from typing import Any

from django.db import transaction
from django.db.models import Prefetch
from pydantic import Field
from rest_framework import serializers
from rest_framework.exceptions import NotFound

from publishing.models import Content, Grain, Hierarchy, PublishingGroup, Source, Table, Warehouse
from publishing.operations import grains, groups, hierarchies, sources, tables, warehouse
from publishing.options import Names
from publishing.owners import SourceOwner
from streams.corrections.api import corrections
from streams.definitions.access import Actor
from streams.definitions.api.editing import editable
from streams.definitions.api.protocol import Id, Input, shaped
from streams.definitions.api.resources import Filter, Resource, Shown, all_referred, referred
from streams.definitions.api.routing import Call, Entry
from streams.definitions.api.solutions import solutions
from streams.definitions.document import refuse_unknown_keys
from streams.definitions.models import Role, Solution
from streams.engine.contract import Json
from streams.takeback.api import add_cursor_routes


class PublishingGroupSerializer(Shown):
    """Beside these fields, a publishing group has `sources`: the names of those that are ticked."""

    class Meta:
        model = PublishingGroup
        fields = ["id", "name", "solution"]

    def entry(self, row: PublishingGroup) -> Json:
        return {"sources": sorted(source.name for source in row.sources.all())}


def save_group(group: PublishingGroup, name: object, entry: Json, by: Actor) -> PublishingGroup:
    refuse_unknown_keys(entry, ["sources"])
    ticked = all_referred(Source.objects.filter(solution=group.solution_id), entry.get("sources", []), "sources")
    if group.pk:
        groups.rename_group(group, name, by=by)
    else:
        group = groups.create_group(group.solution, name, by=by)
    groups.set_sources(group, ticked, by=by)
    return group


publishing_groups = Resource(
    "publishing-groups", PublishingGroup.objects.prefetch_related("sources"), PublishingGroupSerializer
)
editable(publishing_groups, "PublishingGroupEntry", save_group, groups.delete_group)


@publishing_groups.route("PUT", "sources/<int:source>", role=Role.EDITOR, gives=publishing_groups)
def tick(call: Call, group: PublishingGroup, source: int, ticked: bool = True) -> PublishingGroup:
    """Put a source into the group. If it was only in Default, it leaves that."""
    groups.tick(
        group, referred(Source.objects.filter(solution=group.solution_id), source, "source"), ticked, by=call.by
    )
    return group


@publishing_groups.route("DELETE", "sources/<int:source>", role=Role.EDITOR, gives=publishing_groups)
def untick(call: Call, group: PublishingGroup, source: int) -> PublishingGroup:
    """Take a source out of the group. If it is in no other, it returns to Default."""
    return tick(call, group, source, ticked=False)


class PublishingSourceSerializer(Shown):
    """Beside these fields, a source has the keys of its entry in the export document."""

    class Meta:
        model = Source
        fields = ["id", "name", "solution", "kind"]

    def entry(self, row: Source) -> Json:
        return sources.source_entry(row)


publishing_sources = Resource(
    "publishing-sources",
    Source.objects.select_related("origin__solution").prefetch_related("groups", "consents__reader"),
    PublishingSourceSerializer,
    filters={"status": Filter(Source.Status, "status"), "group": Filter(Id, "groups", "A publishing group's id.")},
)
editable(
    publishing_sources,
    "SourceEntry",
    lambda source, name, entry, by: sources.save_source(source, name, entry, by=by),
    sources.delete_source,
)
corrections.add_filters(
    source=Filter(Id, lambda entries, pk: entries.filter(owner=Source(pk=pk).owner), "A publishing source's id.")
)


class HierarchySerializer(Shown):
    """Beside these fields, a hierarchy has its `levels`, as in the export document."""

    class Meta:
        model = Hierarchy
        fields = ["id", "name", "solution"]

    def entry(self, row: Hierarchy) -> Json:
        return hierarchies.hierarchy_entry(row)


class Renames(Input):
    renames: dict[str, str]


def save_hierarchy(hierarchy: Hierarchy, name: object, entry: Json, by: Actor) -> Hierarchy:
    renames = shaped(Renames, {"renames": entry.pop("renames", {})}).renames
    return hierarchies.save_hierarchy(hierarchy, name, entry, by=by, renames=renames)


editable(
    Resource(
        "hierarchies",
        Hierarchy.objects.prefetch_related("levels__source", "levels__consents__reader"),
        HierarchySerializer,
    ),
    "HierarchyEntry",
    save_hierarchy,
    hierarchies.delete_hierarchy,
)


class GrainSerializer(Shown):
    """Beside these fields, a measure grain has the keys of its entry in the export document."""

    class Meta:
        model = Grain
        fields = ["id", "name", "solution"]

    def entry(self, row: Grain) -> Json:
        return grains.grain_entry(row)


editable(
    Resource("grains", Grain.objects.prefetch_related("source", "levels__level", "consents__reader"), GrainSerializer),
    "GrainEntry",
    lambda grain, name, entry, by: grains.save_grain(grain, name, entry, by=by),
    grains.delete_grain,
)


class PublishedSerializer(Shown):
    run = serializers.IntegerField(source="run_number")

    class Meta:
        model = Content
        fields = ["run", "business_date", "published_at", "rows"]


class TableSerializer(Shown):
    """A table of the warehouse. It has the id of the source, level or grain that makes it."""

    shared_with = serializers.SerializerMethodField()
    published = PublishedSerializer(source="content", allow_null=True)

    class Meta:
        model = Table
        fields = ["id", "name", "solution", "kind", "shared_with", "published"]

    def get_shared_with(self, table: Table) -> list[str]:
        return tables.readers_of(table)


class ContentSerializer(PublishedSerializer):
    columns = serializers.JSONField(source="stored.columns")
    preview = serializers.JSONField(help_text="The first rows, as lists of text.")
    findings = serializers.JSONField(help_text="Conflicts and missing members.")

    class Meta(PublishedSerializer.Meta):
        fields = [*PublishedSerializer.Meta.fields, "columns", "preview", "findings"]


class Readers(Input):
    shared_with: Names = Field(description="The names of the solutions that may read the table.")


_contents = Prefetch("content", Content.objects.defer("stored", "preview", "findings"))
published_tables = Resource(
    "tables",
    Table.objects.prefetch_related("consents__reader", _contents),
    TableSerializer,
    filters={"kind": Filter(Table.Kind, "kind")},
)


@published_tables.route("GET", "content", gives=ContentSerializer)
def content(call: Call, table: Table) -> Content:
    """A table's columns, first rows and findings, as it was last published."""
    if found := Content.objects.filter(table=table).first():
        return found
    raise NotFound(f'"{table}" has not been published yet.')


@published_tables.route("PATCH", role=Role.EDITOR, body=Readers, gives=published_tables)
@transaction.atomic
def share(call: Call, table: Table) -> Table:
    """Let exactly these solutions read the table as a networked source."""
    tables.set_shared_with(table, call.body.shared_with, by=call.by)
    return table


WAREHOUSE = Entry("WarehouseOptions")


@solutions.route("GET", "warehouse", gives=WAREHOUSE)
def read_warehouse(call: Call, solution: Solution) -> Any:
    """Where the solution's warehouse is. Empty for the embedded one."""
    return Warehouse.objects.get(solution=solution).settings


@solutions.route("PUT", "warehouse", role=Role.EDITOR, body=WAREHOUSE, gives=WAREHOUSE)
def move_warehouse(call: Call, solution: Solution) -> Any:
    """Choose where the warehouse is. The next publish brings every table there."""
    return warehouse.set_warehouse(solution, call.body, by=call.by).settings


add_cursor_routes(publishing_sources, SourceOwner)
