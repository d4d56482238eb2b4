"""The pages that ask before something is done to a selection of entries."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count, Max
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from streams.corrections import operations, reprocessing
from streams.corrections.admin import showing
from streams.corrections.admin.selecting import LARGEST_ID, chosen, tab_url
from streams.corrections.models import RAW
from streams.corrections.outputs import dates_to_restore
from streams.corrections.owners import Owner
from streams.definitions.admin.pages import actor_of, reporting, show, url_of, way_back


class SetFieldForm(forms.Form):
    field = forms.ChoiceField()
    kind = forms.ChoiceField(
        label="Set it to",
        choices=[("value", "A constant"), ("expression", "An expression")],
        initial="value",
        widget=forms.RadioSelect,
    )
    value = forms.CharField(
        label="Constant or expression",
        required=False,
        strip=False,
        widget=forms.TextInput({"autofocus": True, "autocomplete": "off", "spellcheck": "false"}),
        help_text="An empty constant clears the field. An expression is SQL over the record's fields, such as "
        "abs(quantity) or replace(price, ',', '.'). In a record that a source rejected they are still text: "
        "abs(quantity::integer).",
    )

    def assignment(self) -> dict[str, Any]:
        data = self.cleaned_data
        return {"field": data["field"], data["kind"]: data["value"] or (None if data["kind"] == "value" else "")}


class DiscardForm(forms.Form):
    note = forms.CharField(max_length=2000, widget=forms.Textarea({"rows": 3, "autofocus": True}), help_text="Say why.")


class ReprocessForm(forms.Form):
    later_streams = forms.BooleanField(required=False)


class Dialog:
    """An action applies to the entries that its page counted, and to none that have been rejected since."""

    def __init__(self, request: HttpRequest, owner: Owner) -> None:
        self.request, self.owner, self.by = request, owner, actor_of(request)
        self.back = way_back(request, tab_url(owner))
        entries, last = chosen(request, owner), request.POST.get("last", "")
        if last.isdecimal() and len(last) < 19:
            entries = entries.filter(pk__lte=int(last))
        beyond = entries.order_by("pk").values_list("pk", flat=True)[operations.MOST_SELECTED :][:1]
        self.entries = entries.filter(pk__lt=next(iter(beyond), LARGEST_ID))
        self.count, self.last = self.entries.aggregate(count=Count("pk"), last=Max("pk")).values()

    def form(self, form_class: Any, **initial: Any) -> Any:
        data = self.request.POST if self.request.method == "POST" else None
        return form_class(data, initial=initial, label_suffix="")

    def ask(self, label: str, form: forms.Form, template: str = "dialog", **context: Any) -> HttpResponse:
        about = {"title": f"{label}: {showing.records(self.count)}", "label": label, "dialog": self, "form": form}
        about["capped"] = self.count == operations.MOST_SELECTED
        return show(self.request, f"corrections/{template}.html", self.owner.subject, **about, **context)

    def done(self, message: str, then: str = "") -> HttpResponse:
        messages.success(self.request, message)
        return HttpResponseRedirect(then or self.back)


def _in_dialog(view: Callable[[Dialog], HttpResponse]) -> Callable[[HttpRequest, Owner], HttpResponse]:
    @wraps(view)
    def opened(request: HttpRequest, owner: Owner) -> HttpResponse:
        dialog = Dialog(request, owner)
        if not dialog.count:
            messages.warning(request, "No record is selected, or those that were have been dealt with meanwhile.")
            return HttpResponseRedirect(dialog.back)
        with reporting(request):
            return view(dialog)
        return HttpResponseRedirect(dialog.back)

    return opened


@_in_dialog
def set_field(dialog: Dialog) -> HttpResponse:
    first = dialog.entries.order_by("pk")[0]
    form = dialog.form(SetFieldForm, field=first.field or RAW)
    form.fields["field"].choices = [(name, name) for name in first.fields]
    preview = []
    if form.is_valid():
        with reporting(form):
            if "apply" in dialog.request.POST:
                count = operations.set_field(dialog.entries, **form.assignment(), by=dialog.by)
                return dialog.done(f"Changed {showing.records(count)}. Reprocess to deliver.")
            field = form.cleaned_data["field"]
            preview = [
                (edit.entry, showing.value(edit.fields[field], 200), showing.value(edit.values[field], 200))
                for edit in operations.preview_field(dialog.entries, **form.assignment(), by=dialog.by)
            ]
    return dialog.ask("Set field", form, "set_field", preview=preview)


@_in_dialog
def discard(dialog: Dialog) -> HttpResponse:
    form = dialog.form(DiscardForm)
    if form.is_valid():
        with reporting(form):
            count = operations.discard(dialog.entries, form.cleaned_data["note"], by=dialog.by)
            return dialog.done(f"Discarded {showing.records(count)}.")
    text = "A discarded record is not delivered. It is kept with your note, and can be reopened."
    if dialog.entries.whole().exists():
        text += " Later runs leave out the same record when they read it again."
    return dialog.ask("Discard", form, text=text, danger=True)


@_in_dialog
def reopen(dialog: Dialog) -> HttpResponse:
    form = dialog.form(forms.Form)
    if form.is_valid():
        return dialog.done(f"Reopened {showing.records(operations.reopen(dialog.entries, by=dialog.by))}.")
    return dialog.ask("Reopen", form, text="An open record can be edited, reprocessed or discarded.")


@_in_dialog
def reprocess(dialog: Dialog) -> HttpResponse:
    owner, form = dialog.owner, dialog.form(ReprocessForm, later_streams=True)
    reprocessing.refuse_repeats(owner.definition)
    group, later = owner.later_streams()
    if later:
        form.fields["later_streams"].label = f'Then run the later streams of "{group}"'
        form.fields["later_streams"].help_text = ", ".join(map(str, later))
    else:
        del form.fields["later_streams"]
    if form.is_valid():
        with reporting(form):
            run = operations.reprocess(dialog.entries, **form.cleaned_data, by=dialog.by)
            return dialog.done(f"Queued {showing.records(dialog.count)} for reprocessing.", url_of(run))
    whole_dates = reprocessing.dates_of(dialog.entries.whole())
    about = {"dates": reprocessing.dates_of(dialog.entries), "restored": dates_to_restore(owner, whole_dates)}
    return dialog.ask("Reprocess", form, "reprocess", whole=bool(whole_dates), **about)
