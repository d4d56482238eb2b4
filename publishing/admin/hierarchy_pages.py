"""Hierarchies and their levels."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import prefetch_related_objects
from django.http import HttpRequest, HttpResponse

from publishing.admin.editing import ColumnsField, adding, edit_page, editing, posted, rows_of, source_choices
from publishing.admin.tables import TableAdmin, load_contents
from publishing.models import LONGEST_TABLE_NAME, Hierarchy, Level
from publishing.operations.hierarchies import delete_hierarchy, hierarchy_entry, save_hierarchy
from streams.definitions.admin.base import ScopedAdmin
from streams.definitions.admin.pages import actor_of, admin_of, list_url, url_at, url_of
from streams.definitions.admin.registry import Control, Link, Loader, add
from streams.definitions.admin.widgets import NOTHING
from streams.definitions.models import LONGEST_NAME, Role


@admin.register(Hierarchy)
class HierarchyAdmin(ScopedAdmin):
    section, menu_order, menu_icon = "Publish", 30, "list"
    empty_text = "A hierarchy has ordered levels, such as Region, Country and Customer. Each becomes a table."
    list_display = ["name", "solution", "from_the_top"]
    list_filter = ["solution"]
    list_select_related = ["solution"]
    search_fields = ["name"]
    detail_fields = ["solution"]
    detail_template = "publishing/hierarchy.html"

    @admin.display(description="Levels")
    def from_the_top(self, hierarchy: Hierarchy) -> str:
        return ", ".join(level.name for level in hierarchy.levels.all())

    def detail_context(self, request: HttpRequest, hierarchy: Hierarchy) -> dict[str, Any]:
        levels, owner = list(hierarchy.levels.select_related("source")), admin_of(Level)
        load_contents(levels)
        assert isinstance(owner, TableAdmin)
        return {"levels": [(level, owner.rows(level)) for level in levels]}


@admin.register(Level)
class LevelAdmin(TableAdmin):
    list_display = ["name", "hierarchy", "source", "rows", "published_at"]
    list_select_related = ["hierarchy", "source"]
    detail_fields = ["hierarchy", "source", "key", "attributes", "rows", "published_at", "by_run", "shared_with"]

    def place(self, subject: Any) -> str:
        return list_url(Hierarchy)

    def crumbs(self, subject: Any) -> list[tuple[str, str]]:
        above = admin_of(Hierarchy).crumbs(subject and subject.hierarchy)
        return [*above, (subject.name, url_of(subject))] if subject else above

    def key(self, level: Level) -> str:
        return ", ".join(level.definition["key"])

    def attributes(self, level: Level) -> str:
        return ", ".join(level.definition.get("attributes", ())) or NOTHING


class HierarchyForm(forms.Form):
    name = forms.CharField(max_length=LONGEST_NAME)


class LevelForm(forms.Form):
    was = forms.CharField(required=False, widget=forms.HiddenInput)
    name = forms.CharField(label="Level", max_length=LONGEST_TABLE_NAME)
    source = forms.ChoiceField()
    key = ColumnsField(label="Key columns")
    attributes = ColumnsField(required=False)
    parent_key = ColumnsField(required=False)

    def __init__(self, *args: Any, sources: list[tuple[str, str]], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        field: Any = self.fields["source"]
        field.choices = sources


def edit_hierarchy(request: HttpRequest, hierarchy: Hierarchy) -> HttpResponse:
    held = {level["name"]: level for level in hierarchy_entry(hierarchy)["levels"]} if hierarchy.pk else {}
    form = HierarchyForm(posted(request), initial={"name": hierarchy.name})
    initial = [{**level, "was": name} for name, level in held.items()]
    rows = rows_of(request, LevelForm, initial, sources=source_choices(hierarchy.solution_id))

    def save() -> Hierarchy:
        levels = [dict(row) for row in rows.cleaned_data if row]
        renames = {level["was"]: level["name"] for level in levels}
        for level in levels:
            level["shared_with"] = held.get(level.pop("was"), {}).get("shared_with", [])
        name = form.cleaned_data["name"]
        return save_hierarchy(hierarchy, name, {"levels": levels}, by=actor_of(request), renames=renames)

    return edit_page(request, hierarchy, "publishing/hierarchy_form.html", save, form, rows=rows)


def load_levels(hierarchies: Sequence[Any]) -> None:
    prefetch_related_objects(hierarchies, "levels")


add(
    Hierarchy,
    Loader(load_levels),
    adding("add", "Add hierarchy", edit_hierarchy, Hierarchy),
    editing(edit_hierarchy),
    Control(
        "delete",
        "Delete",
        delete_hierarchy,
        role=Role.EDITOR,
        confirm="The hierarchy is deleted for good. The next publish removes its levels' tables from the warehouse.",
        done="Deleted {names}.",
        danger=True,
        order=90,
    ),
)
add(
    Level,
    Link("Edit", lambda level: url_at(Hierarchy, level.hierarchy_id, "edit"), icon="edit", role=Role.EDITOR, order=30),
)
