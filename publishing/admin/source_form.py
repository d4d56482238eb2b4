"""The form that adds or changes a source of any kind."""

import re
from typing import Any
from uuid import uuid4

from django import forms
from django.http import HttpRequest, HttpResponse

from publishing.admin.editing import ColumnsField, edit_page, posted
from publishing.admin.options_form import CODE, OptionsForm
from publishing.engine.contract import Mode
from publishing.models import DEFAULT_GROUP, LONGEST_TABLE_NAME, Source, Table
from publishing.operations.sources import pipeline_of, save_source, source_entry
from publishing.options import MOST_PROCESSES
from publishing.tasks import groups_of
from streams.definitions.admin.pages import actor_of
from streams.definitions.errors import Invalid
from streams.engine.catalog import kinds
from streams.engine.contract import Json
from streams.engine.faults import Fault

MODES = [
    (Mode.REPLACE.value, "Replace: each publish takes the place of the last"),
    (Mode.APPEND.value, "Append: new records are added"),
    (Mode.MERGE.value, "Merge: records replace the rows with their key"),
    (Mode.SNAPSHOT.value, "Snapshot: a full copy is kept for each business date"),
]
SOURCE_KINDS = {"file": "Files", "sql": "A database", "http": "An HTTP service"}
TITLES: dict[str, str] = {Table.Kind.SCRIPT: "script", Table.Kind.NETWORKED: "networked source"}


class SourceForm(forms.Form):
    name = forms.CharField(max_length=LONGEST_TABLE_NAME, help_text="Its table has this name.")
    script = forms.CharField(
        widget=forms.Textarea({**CODE, "rows": 10}),
        help_text="One SELECT in DuckDB's SQL over the solution's tables. $date is the business date.",
    )
    networked = forms.ChoiceField(label="Table", help_text="Listed once its solution shares it, on the table's page.")
    reads = forms.ChoiceField(label="Read from", choices=list(SOURCE_KINDS.items()), widget=forms.RadioSelect)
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
        initial |= {"reads": held.get("source", {}).get("kind", "file"), "last": "repeated_keys" in held}
        super().__init__(posted(request), initial=initial)
        shared = Table.objects.filter(consents__reader=source.solution_id).select_related("solution")
        self.origins = {str(table.pk): {"solution": table.solution.name, "table": table.name} for table in shared}
        if origin := held.get("networked"):
            self.origins = {"held": origin, **{key: each for key, each in self.origins.items() if each != origin}}
        fields: Any = self.fields
        fields["networked"].choices = [(key, "{solution}: {table}".format(**at)) for key, at in self.origins.items()]
        fields["groups"].choices = [(group.name, group.name) for group in groups_of(source.solution_id)]
        own = "reads" if source.kind == Table.Kind.READ else source.kind
        loading = () if own == "networked" else ("mode", "key", "last", "repeat", "groups")
        self.fields = {name: fields[name] for name in ("name", own, *loading, "status")}

    def entry(self) -> Json:
        data = self.cleaned_data
        entry = {key: data[key] for key in ("script", "mode", "groups", "status") if key in data}
        if "script" in entry:
            entry["script"] = entry["script"].replace("\r\n", "\n")
        if "networked" in data:
            entry["networked"] = self.origins[data["networked"]]
        if data.get("mode") == Mode.MERGE:
            entry |= {"key": data["key"], "repeated_keys": "last" if data["last"] else "fail"}
        if data.get("mode") == Mode.APPEND:
            entry["repeat"] = data["repeat"]
        return {**entry, "shared_with": self.held.get("shared_with", [])}


class Chain:
    """The forms of a source's element and processes. Buttons that add, move or remove one show the page again."""

    def __init__(self, request: HttpRequest, source: Source) -> None:
        self.data, pipeline = posted(request), pipeline_of(source) if source.pk else {}
        self.connections = list(source.solution.connections.values_list("name", flat=True))
        self.element = pipeline.get("sources", [{}])[0]
        self.sources = {
            kind: self._form("sources", kind, kind, self.element if self.element.get("kind") == kind else {}, self.data)
            for kind in SOURCE_KINDS
        }
        self.kinds = [kind for kind in kinds("processes") if kind != "lookup"]
        # By a key that holds the kind, and names the form's fields.
        self.held = {f"{each['kind']}-{index}": each for index, each in enumerate(pipeline.get("processes", ()))}
        keys = list(self.held) if self.data is None else self.data.getlist("process")[:MOST_PROCESSES]
        self.processes = {
            key: self._process(key, self.data) for key in keys if key.partition("-")[0] in self.kinds and key.isascii()
        }

    def _form(self, section: str, kind: str, prefix: str, held: Json, data: Any) -> OptionsForm:
        model = kinds(section)[kind]
        return OptionsForm(model, data, held, prefix=prefix, without=("id", "kind"), connections=self.connections)

    def _process(self, key: str, data: Any) -> OptionsForm:
        return self._form("processes", key.partition("-")[0], key, self.held.get(key, {}), data)

    def listed(self) -> list[tuple[str, str, OptionsForm]]:
        return [(key, key.partition("-")[0], form) for key, form in self.processes.items()]

    def rearrange(self, action: str) -> None:
        verb, _, subject = action.partition(" ")
        keys = list(self.processes)
        if verb == "add" and subject in self.kinds:
            keys.append(key := f"{subject}-{uuid4().hex[:8]}")
            self.processes[key] = self._process(key, None)
        elif verb == "remove" and subject in keys:
            keys.remove(subject)
        elif verb == "up" and subject in keys[1:]:
            keys.insert(keys.index(subject) - 1, keys.pop(keys.index(subject)))
        self.processes = {key: self.processes[key] for key in keys}

    def entry(self, kind: str) -> Json:
        if not all(form.is_valid() for form in (self.sources[kind], *self.processes.values())):
            raise Invalid.at("", "Nothing was saved. Correct the options that are marked below.")
        # Ids stay, as corrections and remembered keys are kept under them.
        taken, processes = {each["id"] for each in (self.element, *self.held.values()) if each}, []
        for key, process_kind, form in self.listed():
            name = self.held.get(key, {}).get("id") or _free(process_kind, taken)
            taken.add(name)
            processes.append({"id": name, "kind": process_kind, **form.options()})
        source = {"id": self.element.get("id", "source"), "kind": kind, **self.sources[kind].options()}
        return {"source": source, "processes": processes}

    def place(self, faults: list[Fault], kind: str) -> list[Fault]:
        """Put each fault at its option, and give those that are left for the top of the page."""
        left = []
        for fault in faults:
            if found := re.fullmatch(r"(?:source|processes\[(\d+)\])(?:\.(.*))?", fault.place):
                form = self.sources[kind] if found[1] is None else list(self.processes.values())[int(found[1])]
                form.add_fault(Fault(found[2] or "", fault.message))
            else:
                left.append(fault)
        return [*left, Fault("", "Nothing was saved. Correct what is marked below.")]


def _free(kind: str, taken: set[str]) -> str:
    names = (kind if number == 1 else f"{kind}_{number}" for number in range(1, len(taken) + 2))
    return next(name for name in names if name not in taken)


def edit_source(request: HttpRequest, source: Source) -> HttpResponse:
    form = SourceForm(request, source)
    chain = Chain(request, source) if source.kind == Table.Kind.READ else None
    if chain and (action := request.POST.get("rearrange")):
        chain.rearrange(action)
        form.errors.clear()

    def save() -> Source:
        kind = form.cleaned_data.get("reads", "")
        entry = form.entry() | (chain.entry(kind) if chain else {})
        try:
            return save_source(source, form.cleaned_data["name"], entry, by=actor_of(request))
        except Invalid as invalid:
            raise Invalid(chain.place(invalid.faults, kind) if chain else invalid.faults) from None

    context = {"chain": chain} | ({} if source.pk else {"title": f"Add {TITLES.get(source.kind, 'source')}"})
    saving = None if chain and "rearrange" in request.POST else save
    return edit_page(request, source, "publishing/source_form.html", saving, form, **context)
