"""Carries out a Control, on one object or on a selection."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from streams.definitions.access import Actor
from streams.definitions.admin.pages import actor_of, add_errors, admin_of, show, url_of, way_back
from streams.definitions.admin.registry import Control, load
from streams.definitions.errors import Declined, Invalid, Refused

MOST_SELECTED = 500
MOST_NAMED = 5


class ControlForm(forms.Form):
    """A control's form that depends on what it is about. Any other form class does as well."""

    def __init__(self, data: Any = None, files: Any = None, *, subjects: Sequence[Any], actor: Actor) -> None:
        super().__init__(data, files, label_suffix="")
        self.subjects, self.actor = subjects, actor
        self.prepare()

    def prepare(self) -> None:
        """Set fields and initial values from `self.subjects`."""


def ask(request: HttpRequest, subject: Model, control: Control) -> HttpResponse:
    if why_not := control.refusal(subject):
        messages.warning(request, why_not)
        return HttpResponseRedirect(way_back(request, url_of(subject)))
    return _dialog(request, control, [subject], _form(request, control, [subject], bound=False))


def do(request: HttpRequest, subject: Model, control: Control) -> HttpResponse:
    if control.asks_about(subject) and "confirmed" not in request.POST:
        return ask(request, subject, control)
    form = _form(request, control, [subject], bound=True)
    if not form.is_valid():
        return _dialog(request, control, [subject], form)
    own_page, name = url_of(subject), str(subject)
    back = way_back(request, own_page)
    try:
        result = _apply(request, control, subject, form)
    except Declined as declined:
        if form.fields and "confirmed" in request.POST:
            add_errors(form, declined)
            return _dialog(request, control, [subject], form)
        messages.error(request, str(declined))
        return HttpResponseRedirect(back)
    messages.success(request, control.done.format(label=control.label, names=listed([name]), result=result))
    if subject.pk is None and back.startswith(own_page):
        back = admin_of(subject).place(subject)
    return HttpResponseRedirect(control.then(subject, result) if control.then else back)


def do_many(request: HttpRequest, chosen: QuerySet[Any], control: Control) -> HttpResponse:
    subjects = selected(request, chosen)
    left = {subject: why for subject in subjects if (why := _why_left(request, control, subject))}
    subjects = [subject for subject in subjects if subject not in left]
    done: list[str] = []
    if subjects:
        asking = any(map(control.asks_about, subjects)) and "confirmed" not in request.POST
        form = _form(request, control, subjects, bound=not asking)
        if not form.is_valid():
            return _dialog(request, control, subjects, form, left)
        for subject in subjects:
            name = str(subject)
            try:
                _apply(request, control, subject, form)
                done.append(name)
            except Declined as declined:
                if isinstance(declined, Invalid) and form.fields and not done:
                    add_errors(form, declined)
                    return _dialog(request, control, subjects, form, left)
                left[subject] = str(declined)
    report(request, control.done.format(label=control.label, names=listed(done)) if done else "", left)
    return HttpResponseRedirect(way_back(request, request.get_full_path()))


def selected(request: HttpRequest, chosen: QuerySet[Any]) -> list[Any]:
    """The chosen objects, loaded, or none if there are too many."""
    subjects = list(chosen[: MOST_SELECTED + 1])
    if len(subjects) > MOST_SELECTED:
        messages.error(request, f"Select at most {MOST_SELECTED} at a time. Nothing was changed.")
        return []
    load(subjects)
    return subjects


def report(request: HttpRequest, done: str, left: dict[Any, str]) -> None:
    if done:
        messages.success(request, done)
    for line in _by_reason(left):
        messages.warning(request, f"Left out {line}")


def _by_reason(left: dict[Any, str]) -> list[str]:
    names: dict[str, list[str]] = {}
    for subject, why in left.items():
        names.setdefault(why, []).append(str(subject))
    return [f"{listed(alike)}: {why}" for why, alike in names.items()]


def listed(names: Sequence[str]) -> str:
    quoted = [f'"{name}"' for name in names[:MOST_NAMED]]
    if len(names) > MOST_NAMED:
        quoted.append(f"{len(names) - MOST_NAMED} more")
    return " and ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]]))


def _why_left(request: HttpRequest, control: Control, subject: Model) -> str:
    if not control.allowed(actor_of(request), admin_of(subject).solution_id(subject)):
        return f"This needs the {control.role.label.lower()} role in the solution."
    return control.refusal(subject)


def _apply(request: HttpRequest, control: Control, subject: Model, form: forms.Form) -> Any:
    if why_not := control.refusal(subject):
        raise Refused(why_not)
    return control.operation(subject, by=actor_of(request), **form.cleaned_data)


def _form(request: HttpRequest, control: Control, subjects: Sequence[Model], *, bound: bool) -> forms.Form:
    form_class = control.form or forms.Form
    data, files = (request.POST, request.FILES) if bound else (None, None)
    if issubclass(form_class, ControlForm):
        return form_class(data, files, subjects=subjects, actor=actor_of(request))
    return form_class(data, files, label_suffix="")


def _dialog(
    request: HttpRequest,
    control: Control,
    subjects: Sequence[Model],
    form: forms.Form,
    left: dict[Any, str] | None = None,
) -> HttpResponse:
    """With `left` it is about a selection, and posts to the list again."""
    first, many = subjects[0], left is not None
    questions: dict[str, list[Model]] = {}
    for subject in subjects:
        questions.setdefault(control.question(subject) if control.asks_about(subject) else "", []).append(subject)
    about = f'"{first}"' if len(subjects) == 1 else f"{len(subjects)} {first._meta.verbose_name_plural}"
    return show(
        request,
        control.template,
        type(first) if many else first,
        title=f"{control.label}: {about}",
        control=control,
        form=form,
        subjects=subjects,
        questions=questions,
        left=left,
        why_left=_by_reason(left or {}),
        many=many,
        action=request.get_full_path() if many else url_of(first, f"do/{control.name}"),
        back=way_back(request, request.get_full_path() if many else url_of(first)),
    )
