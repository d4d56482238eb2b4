"""One entry's page, the list of all that have open corrections, and Home's cards."""

import re
from collections.abc import Iterator
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from streams.corrections import operations
from streams.corrections.admin import showing
from streams.corrections.admin.selecting import action_url, tab_url
from streams.corrections.models import Change, Correction, State, fields_of
from streams.corrections.owners import Owner, find_owners, owner_of
from streams.definitions.access import Actor
from streams.definitions.admin.base import ScopedAdmin
from streams.definitions.admin.pages import actor_of, admin_of, list_url, reporting, show, url_of, way_back
from streams.definitions.admin.registry import Card, Page, add, needs_a_person
from streams.definitions.models import Role
from streams.runs.models import Run

LINE_BREAK = re.compile("\r\n?")
MOST_CARDS = 5


class RecordForm(forms.Form):
    """A browser changes line breaks and control characters, so only what the user has changed is saved."""

    revision = forms.CharField(widget=forms.HiddenInput)

    def __init__(self, entry: Correction, data: Any = None) -> None:
        super().__init__(data, initial={"revision": entry.revision}, label_suffix="")
        self.stored = entry.fields
        for number, (name, value) in enumerate(self.stored.items()):
            shown = _in_a_browser(value or "")
            tall = "\n" in shown or entry.raw is not None
            attributes = {"spellcheck": "false", "autocomplete": "off", "autofocus": name == entry.field}
            widget = forms.Textarea({**attributes, "rows": 3}) if tall else forms.TextInput(attributes)
            field = forms.CharField(label=name, initial=shown, required=False, strip=False, widget=widget)
            self.fields[f"field_{number}"] = field

    def changes(self) -> dict[str, str | None]:
        sent = {name: self.cleaned_data[f"field_{number}"] for number, name in enumerate(self.stored)}
        typed = {name: LINE_BREAK.sub("\n", text) for name, text in sent.items()}
        return {name: text or None for name, text in typed.items() if text != _in_a_browser(self.stored[name] or "")}


def _in_a_browser(text: str) -> str:
    return LINE_BREAK.sub("\n", showing.visible(text))


@admin.register(Correction)
class CorrectionAdmin(ScopedAdmin):
    section, menu_order, menu_icon, menu_label = "Operate", 30, "edit", "Data correction"

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        if not self.has_view_permission(request):
            return super().changelist_view(request)
        waiting = [(owner, count, tab_url(owner)) for owner, count in _waiting(actor_of(request))]
        return show(request, "corrections/overview.html", Correction, waiting=waiting)

    def crumbs(self, subject: Any) -> list[tuple[str, str]]:
        if subject is None:
            return super().crumbs(subject)
        owner = owner_of(subject.owner)
        trail = admin_of(owner.subject).crumbs(owner.subject)
        return [*trail, ("Data correction", tab_url(owner)), (str(subject), url_of(subject))]

    def detail_view(self, request: HttpRequest, subject: Any) -> HttpResponse:
        return _entry_page(request, subject, RecordForm(subject))


def save(request: HttpRequest, entry: Correction) -> HttpResponse:
    form, owner = RecordForm(entry, request.POST), owner_of(entry.owner)
    if form.is_valid():
        with reporting(form):
            revision, back = form.cleaned_data["revision"], way_back(request, tab_url(owner))
            changed = operations.edit(entry, form.changes(), by=actor_of(request), based_on=revision)
            if "reprocess" in request.POST:
                return HttpResponseRedirect(action_url(owner, "reprocess", entry, back))
            messages.success(request, f"Saved {entry}. Reprocess to deliver it." if changed else "Nothing was changed.")
            return HttpResponseRedirect(back)
    return _entry_page(request, entry, form)


def _entry_page(request: HttpRequest, entry: Correction, form: RecordForm) -> HttpResponse:
    owner, changes = owner_of(entry.owner), list(entry.changes.all())
    may_correct, back = actor_of(request).may(Role.OPERATOR, entry.solution_id), way_back(request, tab_url(owner))
    original = fields_of(entry.original)
    inputs = [field for field in form if not field.is_hidden]
    runs = Run.objects.only("pk").in_bulk({entry.run_number, *(each.run_number for each in changes if each.run_number)})
    return show(
        request,
        "corrections/entry.html",
        entry,
        form=form,
        back=back,
        state=showing.status_badge(entry),
        editable=may_correct and entry.status == State.OPEN,
        reopenable=may_correct and operations.can_be_reopened(Correction.objects.filter(pk=entry.pk)).exists(),
        urls={action: action_url(owner, action, entry, back) for action in ("discard", "reopen")},
        fields=[
            (name, showing.value(text), field) for (name, text), field in zip(form.stored.items(), inputs, strict=True)
        ],
        original=[(name, showing.value(text)) for name, text in original.items()] if entry.original_json else [],
        run=runs.get(entry.run_number),
        history=[(change, runs.get(change.run_number), _differences(change)) for change in changes],
    )


def _differences(change: Change) -> list[tuple[str, str, str]]:
    before, after = change.before, change.after
    if change.action != Change.Action.EDITED:
        return []
    return [(name, showing.value(before[name]), showing.value(after[name])) for name in after]


def _waiting(actor: Actor) -> list[tuple[Owner, int]]:
    entries = actor.scope(Correction.objects.filter(status=State.OPEN))
    counts = {key: count for _, key, count in entries.values_list("solution", "owner").annotate(Count("pk"))}
    return sorted(((owner, counts[key]) for key, owner in find_owners(counts).items()), key=lambda each: -each[1])


@needs_a_person(order=50)
def _open_corrections(actor: Actor) -> Iterator[Card]:
    waiting = _waiting(actor)
    for owner, count in waiting[:MOST_CARDS]:
        url, title = tab_url(owner), f"{owner}: {showing.records(count)} to correct"
        label = "Correct" if actor.may(Role.OPERATOR, owner.solution.pk) else "View"
        yield Card(title, url=url, status="warning", word="open", note=owner.solution.name, links=[(label, url)])
    if others := waiting[MOST_CARDS:]:
        url, title = list_url(Correction), f"{showing.records(sum(count for _, count in others))} to correct elsewhere"
        yield Card(title, url=url, status="warning", word="open", links=[("View all", url)])


add(Correction, Page("save", save, role=Role.OPERATOR, methods=("POST",)))
