"""Measure grains."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import prefetch_related_objects
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html_join

from publishing.admin.editing import ColumnsField, adding, edit_page, editing, posted, rows_of, source_choices
from publishing.admin.tables import TableAdmin
from publishing.models import LONGEST_TABLE_NAME, Grain, Hierarchy, Level
from publishing.operations.grains import delete_grain, grain_entry, save_grain
from streams.definitions.admin.pages import actor_of, list_url
from streams.definitions.admin.registry import Control, Loader, add
from streams.definitions.admin.widgets import link
from streams.definitions.errors import Invalid
from streams.definitions.models import Role
from streams.engine.contract import Json


@admin.register(Grain)
class GrainAdmin(TableAdmin):
    section, menu_order, menu_icon = "Publish", 40, "chart"
    empty_text = "A grain totals a source's measures at a set of levels, such as usage by customer and day."
    list_display = ["name", "solution", "source", "by_levels", "rows", "published_at"]
    list_select_related = ["solution", "source"]
    detail_fields = ["solution", "source", "by_levels", "rows", "published_at", "by_run", "shared_with"]

    @admin.display(description="Levels")
    def by_levels(self, grain: Grain) -> str:
        return format_html_join(", ", "{}", ((link(axis.level),) for axis in grain.levels.all()))

    def detail_context(self, request: HttpRequest, grain: Grain) -> dict[str, Any]:
        return super().detail_context(request, grain) | {"measures": list(grain.definition["measures"].items())}


class GrainForm(forms.Form):
    name = forms.CharField(max_length=LONGEST_TABLE_NAME, help_text="Its table has this name.")
    source = forms.ChoiceField(help_text="The source that holds the measures.")

    def __init__(self, request: HttpRequest, grain: Grain, entry: Json) -> None:
        super().__init__(posted(request), initial=entry)
        source: Any = self.fields["source"]
        source.choices = source_choices(grain.solution_id)
        levels = Level.objects.filter(solution=grain.solution_id).select_related("hierarchy")
        self.levels = list(levels.order_by("hierarchy__name", "position"))
        for level in self.levels:
            key = forms.TextInput({"placeholder": ", ".join(level.definition["key"])})
            key.attrs["aria-label"] = f"Columns with the key of {level}"
            self.fields[f"level_{level.pk}"] = forms.BooleanField(
                label=level.name, required=False, initial=level.name in entry.get("levels", ())
            )
            self.fields[f"key_{level.pk}"] = ColumnsField(
                required=False, widget=key, initial=entry.get("keys", {}).get(level.name)
            )

    def axes(self) -> list[tuple[Level, Any, Any]]:
        return [(level, self[f"level_{level.pk}"], self[f"key_{level.pk}"]) for level in self.levels]

    def ticked(self) -> dict[str, list[str]]:
        """Each ticked level with its key columns. Those that it had keep their order, which is that of the columns."""
        data, held = self.cleaned_data, self.initial.get("levels", [])
        keys = {level.name: data[f"key_{level.pk}"] for level in self.levels if data[f"level_{level.pk}"]}
        return {name: keys[name] for name in [*held, *keys] if name in keys}


class MeasureForm(forms.Form):
    name = forms.CharField(label="Measure", widget=forms.TextInput({"placeholder": "amount"}))
    expression = forms.CharField(widget=forms.TextInput({"placeholder": "sum(amount)", "class": "code"}))


def edit_grain(request: HttpRequest, grain: Grain) -> HttpResponse:
    held = grain_entry(grain) if grain.pk else {}
    form = GrainForm(request, grain, held)
    rows = rows_of(
        request, MeasureForm, [{"name": n, "expression": sql} for n, sql in held.get("measures", {}).items()]
    )

    def save() -> Grain:
        listed, ticked = [row for row in rows.cleaned_data if row], form.ticked()
        measures = {row["name"]: row["expression"] for row in listed}
        if len(measures) < len(listed):
            raise Invalid.at("", "Two measures have the same name.")
        if not ticked:
            raise Invalid.at("", "Tick at least one level.")
        entry = {
            "source": form.cleaned_data["source"],
            "levels": list(ticked),
            "keys": {level: key for level, key in ticked.items() if key},
            "measures": measures,
            "shared_with": held.get("shared_with", []),
        }
        return save_grain(grain, form.cleaned_data["name"], entry, by=actor_of(request))

    add_hierarchy = list_url(Hierarchy, "add", solution=grain.solution_id)
    return edit_page(request, grain, "publishing/grain_form.html", save, form, rows=rows, add_hierarchy=add_hierarchy)


def load_levels(grains: Sequence[Any]) -> None:
    prefetch_related_objects(grains, "levels__level")


add(
    Grain,
    Loader(load_levels),
    adding("add", "Add measure grain", edit_grain, Grain, kind=Grain.Kind.GRAIN),
    editing(edit_grain),
    Control(
        "delete",
        "Delete",
        delete_grain,
        role=Role.EDITOR,
        confirm="The grain is deleted for good. The next publish removes its table from the warehouse.",
        done="Deleted {names}.",
        danger=True,
        order=90,
    ),
)
