"""A solution's warehouse: its tables, where it is, and how to connect."""

import shlex
from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from publishing.admin.tables import load_contents, page_of
from publishing.engine.layout import Layout
from publishing.models import LONGEST_TABLE_NAME, Grain, Hierarchy, PublishingGroup, Source, Warehouse, alphabetical
from publishing.operations.warehouse import set_warehouse
from publishing.tasks import PUBLISH, groups_of, tasks_of
from streams.definitions.access import Actor
from streams.definitions.admin.base import ScopedAdmin
from streams.definitions.admin.controls import ControlForm
from streams.definitions.admin.pages import actor_of, list_url, url_of
from streams.definitions.admin.registry import Control, Link, Page, add
from streams.definitions.models import Role, Solution, Stream
from streams.engine.connections import POSTGRESQL, kind_of


@admin.register(Warehouse)
class WarehouseAdmin(ScopedAdmin):
    section, menu_order, menu_icon = "Publish", 50, "database"
    empty_text = "Each solution has a warehouse, which reporting tools query."
    list_display = ["__str__", "where"]
    list_select_related = ["solution", "connection"]
    detail_fields = ["solution", "where"]
    detail_template = "publishing/warehouse.html"

    @admin.display(description="Kept in")
    def where(self, warehouse: Warehouse) -> str:
        return f'PostgreSQL, connection "{warehouse.connection}"' if warehouse.connection else "Embedded DuckDB"

    def detail_context(self, request: HttpRequest, warehouse: Warehouse) -> dict[str, Any]:
        solution, layout = warehouse.solution, Layout(warehouse.solution.folder)
        tables = sorted(solution.tables.defer("definition"), key=lambda table: alphabetical(table.name))
        load_contents(tables)
        server = urlsplit(warehouse.connection.url) if warehouse.connection else None
        return {
            "tables": [(table, page_of(table)) for table in tables],
            "groups": groups_of(solution.pk),
            "tasks": tasks_of(solution.pk),
            "may_edit": actor_of(request).may(Role.EDITOR, solution.pk),
            "add_source": list_url(Source, "add", solution=solution.pk),
            "add_task": list_url(Stream, "add", solution=solution.pk, type=PUBLISH),
            "file": str(layout.link),
            "file_for_shell": shlex.quote(str(layout.link)),
            "files": str(layout.root),
            "server": server and {"address": server.netloc.rpartition("@")[2], "database": server.path.lstrip("/")},
        }


class PlaceForm(ControlForm):
    connection = forms.ChoiceField(label="Kept in", required=False, help_text="Add PostgreSQL servers as connections.")
    schema = forms.CharField(
        required=False,
        max_length=LONGEST_TABLE_NAME,
        help_text="For PostgreSQL. It is created if need be. Left empty, it is the connection's default schema.",
    )

    def prepare(self) -> None:
        warehouse = self.subjects[0]
        self.initial = warehouse.settings
        servers = [each.name for each in warehouse.solution.connections.all() if kind_of(each.url) is POSTGRESQL]
        field: Any = self.fields["connection"]
        field.choices = [("", "Embedded DuckDB"), *((name, f"PostgreSQL: {name}") for name in servers)]


def _move(warehouse: Warehouse, connection: str, schema: str, *, by: Actor) -> None:
    set_warehouse(warehouse.solution, {"connection": connection, "schema": schema} if connection else {}, by=by)


def _to_warehouse(request: HttpRequest, solution: Solution) -> HttpResponse:
    return HttpResponseRedirect(url_of(solution.warehouse))


def _adds(label: str, model: Any, page: str, order: int, **query: str) -> Link:
    def url(warehouse: Warehouse) -> str:
        return list_url(model, page, solution=warehouse.solution_id, **query)

    return Link(label, url, role=Role.EDITOR, icon="plus", order=order)


add(Solution, Page("warehouse", _to_warehouse, label="Warehouse", tab=True, order=60))
add(
    Warehouse,
    _adds("Add source", Source, "add", 10),
    _adds("Add script", Source, "add_script", 11),
    _adds("Add publish task", Stream, "add", 12, type=PUBLISH),
    _adds("Add networked source", Source, "add_networked", 60),
    _adds("Add publishing group", PublishingGroup, "add", 61),
    _adds("Add hierarchy", Hierarchy, "add", 62),
    _adds("Add measure grain", Grain, "add", 63),
    Control(
        "move",
        "Change place",
        _move,
        role=Role.EDITOR,
        form=PlaceForm,
        confirm="The next publish brings every table to the new place. Tables on a server that is left stay there as "
        "they are, and are no longer kept up to date.",
        done="Saved. The next publish brings the tables there.",
        many=False,
        order=40,
    ),
)
