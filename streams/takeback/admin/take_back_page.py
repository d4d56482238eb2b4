"""Take back: the preview, and the choices that go with it."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from streams.definitions.admin.pages import actor_of, admin_of, number_in, reporting, show, url_at, url_of
from streams.definitions.admin.registry import Link, Page, add
from streams.definitions.errors import Declined, Refused
from streams.definitions.models import Role
from streams.engine.contract import Json
from streams.runs.models import Run, Step
from streams.takeback import operations
from streams.takeback.models import Trace
from streams.takeback.planning import Plan
from streams.takeback.representation import preview_json

# A form has at most 1,000 fields. Past this, the files or the later steps are chosen all together.
MOST_TICKS = 400
ALL = "all"


class TakeBackForm(forms.Form):
    reason = forms.CharField(widget=forms.Textarea({"rows": 2}), max_length=operations.LONGEST_REASON)
    reload = forms.BooleanField(
        label="Load the good input again at once",
        required=False,
        initial=True,
        help_text="Each run is repeated for its own business date, with today's definition and reference data.",
    )
    accept_irreversible = forms.BooleanField(label="I will see to what cannot be undone", required=False)


def take_back_page(request: HttpRequest, step: Step) -> HttpResponse:
    by, sent = actor_of(request), request.POST
    form = TakeBackForm(sent if request.method == "POST" else None, label_suffix="")
    try:
        trace = operations.trace_of(step)
        wrong = _wrong(request, trace)
        if form.is_valid():
            with reporting(form):
                later = _later(request, Plan(trace, wrong, None))
                run = operations.take_back(step, by=by, wrong=wrong, later=later, **form.cleaned_data)
                messages.success(request, f"Taking back {trace}.")
                return HttpResponseRedirect(url_of(run))
        preview = preview_json(operations.preview(step, by=by, wrong=wrong), by)
    except Declined as declined:
        messages.error(request, str(declined))
        return HttpResponseRedirect(admin_of(step).place(step))
    _tick(request, preview["later"])
    if not any(each["stays"] for each in (preview, *preview["later"])) and not form.has_error("accept_irreversible"):
        del form.fields["accept_irreversible"]
    about = {"preview": preview, "form": form, "most_ticks": MOST_TICKS, "back": admin_of(step).place(step)}
    about["shown"] = " ".join(str(each["step"]) for each in preview["later"])
    about["offers_reload"] = bool(preview["deliveries"] or preview["later"])
    return show(request, "takeback/take_back.html", step, title=f"Take back {trace}", **about)


def _wrong(request: HttpRequest, trace: Trace) -> list[str]:
    """Of several deliveries none is ticked at first: a good file that stayed skipped would be lost."""
    if request.method != "POST":
        return trace.deliveries if len(trace.deliveries) == 1 else []
    # By position, as a browser does not send every character of a name back unchanged.
    ticked = set(request.POST.getlist("wrong"))
    return [name for index, name in enumerate(trace.deliveries) if ticked & {ALL, str(index)}]


def _later(request: HttpRequest, whole: Plan) -> list[int]:
    """The ticked steps that still depend on what goes, once the unticked ones are left."""
    shown, ticked = set(map(number_in, request.POST.get("shown", "").split())), request.POST.getlist("later")
    if any(each.step_id not in shown for each in whole.later):
        raise Refused("More later runs depend on it than were shown. Look at them, and confirm again.")
    chosen = [each.step_id for each in whole.later if ALL in ticked or str(each.step_id) in ticked]
    return [each.step_id for each in Plan(whole.root.trace, whole.root.wrong, chosen).later if each.taken]


def _tick(request: HttpRequest, later: list[Json]) -> None:
    shown, ticked = request.POST.get("shown", "").split(), request.POST.getlist("later")
    for each in later:
        is_safe = not (each["obstacle"] or each["unavailable"] or each["doubles"])
        each["ticked"] = str(each["step"]) in ticked if str(each["step"]) in shown else is_safe
        each["url"] = url_at(Run, each["run"])


def _run_that_undid(step: Any) -> str:
    return url_at(Run, step.taken_back_in)


add(
    Step,
    Page(
        "take_back",
        take_back_page,
        label="Take back",
        when=lambda step: not operations.why_not_take_back(step),
        role=Role.OPERATOR,
        methods=("GET", "HEAD", "POST"),
        order=80,
    ),
    Link("Its take-back", _run_that_undid, when=lambda step: bool(step.taken_back_in), prominent=True),
)
