"""Connections: the list, one of them, and adding, changing and deleting."""

from typing import Any

from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.text import capfirst

from streams.definitions import connections
from streams.definitions.admin.base import ScopedAdmin
from streams.definitions.admin.connection_form import ConnectionForm, label_of
from streams.definitions.admin.editors import FORM, add_page, choose_solution, solutions_to_add_to
from streams.definitions.admin.outlines import in_words
from streams.definitions.admin.pages import actor_of, list_url, reporting, show, url_of
from streams.definitions.admin.registry import Control, Link, Page, add
from streams.definitions.admin.shapes import LABELS
from streams.definitions.models import Connection, Role, Solution
from streams.engine.connections import KINDS, Kind, kind_of

ICONS = {"file": "folder", "s3": "box", "sftp": "server", "https": "plug"}


@admin.register(Connection)
class ConnectionAdmin(ScopedAdmin):
    section, menu_order, menu_icon = "Build", 40, "plug"
    empty_text = "A connection gives a name to a database, a bucket, a server or a folder outside the solution."
    list_display = ["name", "kind", "url"]
    list_filter = ["solution"]
    list_select_related = ["solution"]
    search_fields = ["name", "url"]
    detail_fields = ["solution", "kind", "url"]
    detail_template = "definitions/connection.html"

    def subline(self, connection: Connection) -> str:
        return str(connection.solution)

    def kind(self, connection: Connection) -> str:
        return _kind(connection).label

    def detail_context(self, request: HttpRequest, connection: Connection) -> dict[str, Any]:
        options = connections.as_entry(connection).get("options", {})
        return {
            "options": [(LABELS.get(name, label_of(name)), in_words(name, value)) for name, value in options.items()],
            "secrets": [
                (label_of(name), name in connection.sealed_secrets, connection.secret_variables.get(name))
                for name in _kind(connection).secret_names
            ],
            "users": list(map(capfirst, connections.uses.reasons(connection))),
        }


def _kind(connection: Connection) -> Kind:
    kind = kind_of(connection.url)
    assert kind, "Only a URL of a known kind is ever saved."
    return kind


def add_connection(request: HttpRequest) -> HttpResponse:
    solutions = solutions_to_add_to(request)
    if len(solutions) != 1:
        return choose_solution(request, Connection, "Add connection", solutions)
    if kind := kind_of(f"{request.GET.get('kind')}://"):
        return _form_page(request, Connection(solution=solutions[0]), kind)
    choices = [
        {
            "label": kind.label,
            "text": kind.example,
            "icon": ICONS.get(kind.schemes[0], "database"),
            "url": list_url(Connection, "add", solution=solutions[0].pk, kind=kind.schemes[0]),
        }
        for kind in KINDS
    ]
    return show(request, "definitions/choose_kind.html", Connection, title="Add connection", choices=choices)


def edit_connection(request: HttpRequest, connection: Connection) -> HttpResponse:
    return _form_page(request, connection, _kind(connection))


def _form_page(request: HttpRequest, connection: Connection, kind: Kind) -> HttpResponse:
    about: Any = connection if connection.pk else Connection
    title = f'Edit "{connection}"' if connection.pk else f"Add connection: {kind.label}"
    back = url_of(connection) if connection.pk else list_url(Connection)
    form = ConnectionForm(request.POST if request.method == "POST" else None, connection, kind)
    if form.is_valid():
        with reporting(form):
            connections.save_connection(connection, **form.entry(), by=actor_of(request))
            messages.success(request, f'Saved "{connection}".')
            return HttpResponseRedirect(url_of(connection))
    form.ask_for_secrets_again()
    return show(request, "definitions/connection_form.html", about, title=title, form=form, verb="Save", back=back)


defining: dict[str, Any] = {"role": Role.EDITOR, "permission": "define_connections"}
add(
    Connection,
    add_page("add", "Add connection", add_connection, "define_connections"),
    Page("edit", edit_connection, label="Edit", icon="edit", methods=FORM, order=30, **defining),
    Control(
        "delete",
        "Delete",
        connections.delete_connection,
        confirm="The connection and its stored secrets are deleted for good. Nothing changes at its other end.",
        done="Deleted {names}.",
        danger=True,
        order=90,
        **defining,
    ),
)
add(Solution, Link("Connections", lambda each: list_url(Connection, solution__id__exact=each.pk), order=60))
