"""What the forms of publishing share."""

import csv
import io
from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Model
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from publishing.models import Source, alphabetical
from streams.definitions.admin.editors import FORM, add_page, choose_solution, solutions_to_add_to
from streams.definitions.admin.pages import list_url, reporting, show, url_of, way_back
from streams.definitions.admin.registry import Page
from streams.definitions.models import Role

MOST_ROWS = 500

EditView = Callable[[HttpRequest, Any], HttpResponse]


class ColumnsField(forms.CharField):
    """Names with commas between them. One that holds a comma goes in double quotes."""

    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, list):
            return value
        return ", ".join(_quoted(name) if set(name) & set(',"') else name for name in value)

    def clean(self, value: Any) -> list[str]:
        try:
            rows = list(csv.reader(io.StringIO(super().clean(value)), skipinitialspace=True))
        except csv.Error:
            raise forms.ValidationError("Give the names of columns, with commas between them.") from None
        return [name.strip() for row in rows for name in row if name.strip()]


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def source_choices(solution_id: int) -> list[tuple[str, str]]:
    names = sorted(Source.objects.filter(solution=solution_id).values_list("name", flat=True), key=alphabetical)
    return [("", "Choose"), *((name, name) for name in names)]


def posted(request: HttpRequest) -> Any:
    return request.POST if request.method == "POST" else None


def rows_of(request: HttpRequest, form: type[forms.Form], initial: list[dict[str, Any]], **kwargs: Any) -> Any:
    """A form set whose rows can be added to, moved and removed in the browser, where they are numbered anew."""
    rows = forms.formset_factory(form, extra=0, min_num=1, max_num=MOST_ROWS, absolute_max=MOST_ROWS, validate_max=True)
    data = posted(request)
    return rows(data, initial=None if data is not None else initial, prefix="row", form_kwargs=kwargs)


def edit_page(
    request: HttpRequest,
    subject: Any,
    template: str,
    save: Callable[[], Model],
    form: forms.Form,
    **context: Any,
) -> HttpResponse:
    """Shows the form, or saves it. `subject` is unsaved when it is being added."""
    rows = context.get("rows")
    if form.is_valid() & (rows is None or rows.is_valid()):
        with reporting(form):
            saved = save()
            messages.success(request, f'Saved "{saved}".')
            return HttpResponseRedirect(url_of(saved))
    context.setdefault("title", f'Edit "{subject}"' if subject.pk else f"Add {subject._meta.verbose_name}")
    back = way_back(request, url_of(subject) if subject.pk else list_url(type(subject)))
    about = subject if subject.pk else type(subject)
    return show(request, template, about, form=form, back=back, solution=subject.solution, **context)


def adding(name: str, label: str, view: EditView, model: type[Model], **values: Any) -> Page:
    """The page that adds an object to the solution in `?solution=`, which it asks for if there is a choice."""

    def add_view(request: HttpRequest) -> HttpResponse:
        solutions = solutions_to_add_to(request)
        if len(solutions) != 1:
            return choose_solution(request, model, label, solutions)
        return view(request, model(solution=solutions[0], **values))

    return add_page(name, label, add_view)


def editing(view: EditView) -> Page:
    return Page("edit", view, label="Edit", icon="edit", prominent=True, role=Role.EDITOR, methods=FORM, order=30)
