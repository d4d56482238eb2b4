"""What the pages of sources, levels and grains share: the published table, and who may read it."""

from collections.abc import Iterator, Sequence
from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest
from django.utils.html import format_html

from publishing.models import Content, Grain, Level, Source, Table, alphabetical
from publishing.operations.tables import readers_of, set_shared_with
from streams.definitions.access import Actor
from streams.definitions.admin.base import ScopedAdmin
from streams.definitions.admin.controls import ControlForm
from streams.definitions.admin.pages import url_at
from streams.definitions.admin.registry import Card, Control, Loader, add, needs_a_person
from streams.definitions.admin.widgets import NOTHING, badge, when
from streams.definitions.models import Role, Solution
from streams.runs.models import Run

MOST_CARDS = 5
MODELS: dict[str, type[Table]] = {Table.Kind.LEVEL: Level, Table.Kind.GRAIN: Grain}


def page_of(table: Table) -> str:
    return url_at(MODELS.get(table.kind, Source), table.pk)


def load_contents(tables: Sequence[Any]) -> None:
    contents = Content.objects.defer("stored", "preview").in_bulk([table.pk for table in tables])
    for table in tables:
        table.published = contents.get(table.pk)


class TableAdmin(ScopedAdmin):
    search_fields = ["name"]
    list_filter = ["solution"]
    list_select_related = ["solution"]
    detail_template = "publishing/table.html"

    @admin.display(description="Rows")
    def rows(self, table: Any) -> str:
        if not table.published:
            return NOTHING
        warning = badge("warning", "check members") if table.published.findings else ""
        return format_html('<span class="number">{}</span> {}', f"{table.published.rows:,}", warning)

    @admin.display(description="Published")
    def published_at(self, table: Any) -> str:
        return when(table.published.published_at if table.published else None)

    @admin.display(description="By run")
    def by_run(self, table: Any) -> str:
        if not table.published:
            return NOTHING
        number = table.published.run_number
        if not Run.objects.filter(pk=number).exists():
            return f"Run {number}"
        return format_html('<a href="{}">Run {}</a>', url_at(Run, number), number)

    @admin.display(description="Shared with")
    def shared_with(self, table: Table) -> str:
        consents = sorted(table.consents.select_related("reader"), key=lambda consent: alphabetical(str(consent)))
        return ", ".join(f"{each}{'' if each.reader else ' (not in force)'}" for each in consents) or NOTHING

    def detail_context(self, request: HttpRequest, table: Any) -> dict[str, Any]:
        content = Content.objects.filter(pk=table.pk).first()
        return {"content": content, "columns": list(content.stored["columns"].items()) if content else []}


class ShareForm(ControlForm):
    names = forms.MultipleChoiceField(label="Solutions", required=False, widget=forms.CheckboxSelectMultiple)
    other = forms.CharField(label="Another solution", required=False, help_text="The name of one that you are not in.")

    def prepare(self) -> None:
        table = self.subjects[0]
        known = self.actor.scope(Solution.objects.exclude(pk=table.solution_id), "pk").values_list("name", flat=True)
        self.initial["names"] = readers = readers_of(table)
        field: Any = self.fields["names"]
        field.choices = [(name, name) for name in sorted({*known, *readers}, key=alphabetical)]
        if not field.choices:
            del self.fields["names"]


def _share(table: Table, other: str, names: Sequence[str] = (), *, by: Actor) -> None:
    set_shared_with(table, [*names, *filter(None, [other])], by=by)


@needs_a_person(order=70)
def tables_with_findings(actor: Actor) -> Iterator[Card]:
    contents = Content.objects.exclude(findings=[]).defer("stored", "preview").select_related("table__solution")
    for content in actor.scope(contents, "table__solution").order_by("-published_at")[:MOST_CARDS]:
        table = content.table
        yield Card(
            table.name,
            content.findings[0],
            url=page_of(table),
            status="warning",
            word="members",
            note=table.solution.name,
        )


add(
    Table,
    Loader(load_contents),
    Control(
        "share",
        "Share",
        _share,
        role=Role.EDITOR,
        form=ShareForm,
        why_not=lambda table: "Only its own solution can share it." if table.kind == Table.Kind.NETWORKED else "",
        confirm="These solutions may read the whole table as a networked source, and so may all of their members.",
        done="Saved who may read {names}.",
        many=False,
        order=55,
    ),
)
