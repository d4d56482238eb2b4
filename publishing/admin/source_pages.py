"""The list of publishing sources, and a source's own page."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from django.contrib import admin
from django.db.models import prefetch_related_objects
from django.http import HttpRequest
from django.utils.html import format_html, format_html_join

from publishing.admin.editing import adding, editing
from publishing.admin.source_form import edit_source
from publishing.admin.tables import TableAdmin, page_of
from publishing.models import Source
from publishing.networking import consented_origin, origin_names
from publishing.operations.sources import delete_source, pipeline_of, set_status
from publishing.outline import Outline
from publishing.owners import SourceOwner
from streams.corrections.admin import add_tab
from streams.definitions.admin.registry import Control, Loader, add
from streams.definitions.admin.widgets import NOTHING, badge, link
from streams.definitions.document import as_text
from streams.definitions.errors import Refused
from streams.definitions.models import Role
from streams.takeback.admin import add_ledger_tab

ENABLED, IGNORED = Source.Status.ENABLED, Source.Status.IGNORED


@admin.register(Source)
class SourceAdmin(TableAdmin):
    section, menu_order, menu_label, menu_icon = "Publish", 10, "Sources", "upload"
    empty_text = "A source loads one table of the warehouse: from files, a database or a service, or by an SQL script."
    list_display = ["name", "in_groups", "solution", "sort", "loads_by", "state", "rows", "published_at"]
    list_filter = ["solution", "status"]
    detail_fields = [
        "solution",
        "sort",
        "loads_by",
        "state",
        "all_groups",
        "rows",
        "published_at",
        "by_run",
        "shared_with",
    ]
    detail_template = "publishing/source.html"

    @admin.display(description="Groups")
    def in_groups(self, source: Source) -> str:
        groups = sorted(source.groups.all(), key=lambda group: group.turn)
        if not groups:
            return NOTHING
        additional = ", ".join(group.name for group in groups if not group.is_default)
        return format_html(
            '{} <span class="quiet">{}</span><span class="also" role="tooltip">{}</span>',
            link(groups[0]),
            f"+{len(groups) - 1}" if groups[1:] else "",
            f"Additional groups: {additional}" if additional else "No additional groups",
        )

    @admin.display(description="Groups")
    def all_groups(self, source: Source) -> str:
        groups = sorted(source.groups.all(), key=lambda group: group.turn)
        return format_html_join(", ", "{}", ((link(group),) for group in groups)) or NOTHING

    @admin.display(description="Kind", ordering="kind")
    def sort(self, source: Source) -> str:
        return source.sort

    @admin.display(description="Mode")
    def loads_by(self, source: Source) -> str:
        key = ", ".join(source.definition.get("key", ()))
        return NOTHING if source.kind == Source.Kind.NETWORKED else f"{source.mode} on {key}" if key else source.mode

    @admin.display(description="Status", ordering="status")
    def state(self, source: Source) -> str:
        return badge("good" if source.enabled else "skipped", source.status)

    def detail_context(self, request: HttpRequest, source: Source) -> dict[str, Any]:
        outline, pipeline = Outline(source.solution_id), pipeline_of(source)
        gaps = outline.gaps(source)
        if source.kind == Source.Kind.NETWORKED:
            try:
                consented_origin(source)
            except Refused as refusal:
                gaps.append(str(refusal))
        return super().detail_context(request, source) | {
            "gaps": gaps,
            "origin": origin_names(source) if source.kind == Source.Kind.NETWORKED else None,
            "elements": [_described(each) for each in (*pipeline.get("sources", ()), *pipeline.get("processes", ()))],
            "users": [(table.name, page_of(table)) for table in outline.users(source)],
        }


def _described(element: dict[str, Any]) -> tuple[str, str, list[tuple[str, str]]]:
    options = [(key.replace("_", " "), _in_words(value)) for key, value in element.items() if key not in ("id", "kind")]
    return element["id"], element["kind"], options


def _in_words(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_in_words(each)}" for key, each in value.items())
    if isinstance(value, list):
        return "; ".join(map(_in_words, value))
    return value if isinstance(value, str) else as_text(value).strip()


def load_groups(sources: Sequence[Any]) -> None:
    prefetch_related_objects(sources, "groups")


add(
    Source,
    Loader(load_groups),
    adding("add", "Add source", edit_source, Source, kind=Source.Kind.READ),
    adding("add_script", "Add script", edit_source, Source, kind=Source.Kind.SCRIPT),
    adding("add_networked", "Add networked source", edit_source, Source, kind=Source.Kind.NETWORKED),
    editing(edit_source),
    Control(
        "ignore",
        "Ignore",
        partial(set_status, status=IGNORED.value),
        role=Role.EDITOR,
        why_not=lambda source: "" if source.enabled else "It is ignored already.",
        done="Publishes now skip {names}.",
        order=40,
    ),
    Control(
        "enable",
        "Enable",
        partial(set_status, status=ENABLED.value),
        role=Role.EDITOR,
        why_not=lambda source: "It is enabled already." if source.enabled else "",
        done="Enabled {names}.",
        order=40,
    ),
    Control(
        "delete",
        "Delete",
        delete_source,
        role=Role.EDITOR,
        confirm="The source is deleted for good, with its record of the files it has read. The next publish removes "
        "its table, and all rows that it has gathered, from the warehouse.",
        done="Deleted {names}.",
        danger=True,
        order=90,
    ),
)
add_ledger_tab(Source, SourceOwner)
add_tab(Source, SourceOwner, when=lambda source: source.kind == Source.Kind.READ)
