"""The form that adds or changes a source of any kind."""

from itertools import count
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse

from publishing.admin.editing import ColumnsField, edit_page, posted
from publishing.engine.contract import Mode
from publishing.models import DEFAULT_GROUP, LONGEST_TABLE_NAME, Source, Table
from publishing.operations.sources import pipeline_of, save_source, source_entry
from publishing.tasks import groups_of
from streams.definitions.admin.option_fields import ElementField
from streams.definitions.admin.pages import actor_of
from streams.engine.contract import Json

MODES = [
    (Mode.REPLACE.value, "Replace: each publish takes the place of the last"),
    (Mode.APPEND.value, "Append: new records are added"),
    (Mode.MERGE.value, "Merge: records replace the rows with their key"),
    (Mode.SNAPSHOT.value, "Snapshot: a full copy is kept for each business date"),
]
TITLES: dict[str, str] = {Table.Kind.SCRIPT: "script", Table.Kind.NETWORKED: "networked source"}


class SourceForm(forms.Form):
    name = forms.CharField(max_length=LONGEST_TABLE_NAME, help_text="Its table has this name.")
    script = forms.CharField(
        widget=forms.Textarea({"class": "code", "spellcheck": "false", "rows": 10}),
        help_text="One SELECT in DuckDB's SQL over the solution's tables. $date is the business date.",
    )
    networked = forms.ChoiceField(label="Table", help_text="Listed once its solution shares it, on the table's page.")
    mode = forms.ChoiceField(choices=MODES, widget=forms.RadioSelect)
    key = ColumnsField(required=False, help_text="The columns that identify a row, with commas between them.")
    last = forms.BooleanField(required=False, label="Where records of one load share a key, the last one counts")
    repeat = forms.BooleanField(required=False, label="Add all records again in every run, on purpose")
    groups = forms.MultipleChoiceField(required=False, widget=forms.CheckboxSelectMultiple)
    status = forms.ChoiceField(choices=Source.Status.choices, help_text="An ignored source is skipped.")

    def __init__(self, request: HttpRequest, source: Source) -> None:
        self.held = held = source_entry(source) if source.pk else {}
        initial = {
            "mode": Mode.REPLACE.value,
            "groups": [DEFAULT_GROUP],
            "status": source.status,
            **held,
            "networked": "held",
        }
        self.pipeline = pipeline_of(source) if source.pk else {}
        initial |= {"processes": self.pipeline.get("processes", []), "last": "repeated_keys" in held}
        super().__init__(posted(request), initial=initial)
        shared = Table.objects.filter(consents__reader=source.solution_id).select_related("solution")
        self.origins = {str(table.pk): {"solution": table.solution.name, "table": table.name} for table in shared}
        if origin := held.get("networked"):
            self.origins = {"held": origin, **{key: each for key, each in self.origins.items() if each != origin}}
        fields: Any = self.fields
        offered = [(key, "{solution}: {table}".format(**at)) for key, at in self.origins.items()]
        fields["networked"].choices = offered or [("", "None is shared with this solution")]
        fields["groups"].choices = [(group.name, group.name) for group in groups_of(source.solution_id)]
        own: list[str] = [source.kind]
        if source.kind == Table.Kind.READ:
            own = ["source", "processes"]
            fields["source"] = ElementField("sources", source.solution, label="Read from")
            fields["processes"] = ElementField("processes", source.solution, many=True, required=False)
        if source.kind != Table.Kind.NETWORKED:
            own += ["mode", "key", "last", "repeat", "groups"]
        self.fields = {name: fields[name] for name in ("name", *own, "status")}

    def entry(self) -> Json:
        data = self.cleaned_data
        entry: Json = {key: data[key] for key in ("source", "script", "mode", "groups", "status") if key in data}
        if "processes" in data:
            had = {process["id"] for process in self.pipeline.get("processes", ())}
            entry["processes"] = _with_ids(data["processes"], had)
        if "script" in entry:
            entry["script"] = entry["script"].replace("\r\n", "\n")
        if "networked" in data:
            entry["networked"] = self.origins[data["networked"]]
        if data.get("mode") == Mode.MERGE:
            entry |= {"key": data["key"], "repeated_keys": "last" if data["last"] else "fail"}
        if data.get("mode") == Mode.APPEND:
            entry["repeat"] = data["repeat"]
        return {**entry, "shared_with": self.held.get("shared_with", [])}


def _with_ids(processes: list[Json], taken: set[str]) -> list[Json]:
    """A new process takes no id that another has had, as corrections and remembered keys are kept under them."""
    taken = taken | {str(process.get("id")) for process in processes}
    named = []
    for process in processes:
        kind = process.get("kind")
        names = (str(kind) if number == 1 else f"{kind}_{number}" for number in count(1))
        named.append({**process, "id": process.get("id") or next(name for name in names if name not in taken)})
        taken.add(str(named[-1]["id"]))
    return named


def edit_source(request: HttpRequest, source: Source) -> HttpResponse:
    form = SourceForm(request, source)

    def save() -> Source:
        return save_source(source, form.cleaned_data["name"], form.entry(), by=actor_of(request))

    context = {} if source.pk else {"title": f"Add {TITLES.get(source.kind, 'source')}"}
    return edit_page(request, source, "publishing/form.html", save, form, **context)
