"""What publishing adds to the pages of streams: a publish task's order, and its form."""

from typing import Any

from django import forms
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.template.loader import render_to_string

from publishing.admin.editing import FORM, adding, edit_page, posted
from publishing.admin.options_form import OptionsForm
from publishing.admin.tables import page_of
from publishing.options import PublishOptions
from publishing.outline import Outline
from publishing.tasks import ALL, PUBLISH, groups_in_order, groups_of
from streams.definitions import streams
from streams.definitions.admin.pages import actor_of
from streams.definitions.admin.registry import Page, Panel, add
from streams.definitions.errors import Invalid
from streams.definitions.models import LONGEST_NAME, Role, Stream

WHICH = [(ALL, "All groups: Default first, then the others in alphabetical order"), ("some", "Only the groups ticked")]


class TaskForm(forms.Form):
    name = forms.CharField(max_length=LONGEST_NAME)
    which = forms.ChoiceField(label="Publish", choices=WHICH, widget=forms.RadioSelect)
    publish = forms.MultipleChoiceField(
        label="Groups", required=False, widget=forms.CheckboxSelectMultiple, help_text="They run in this order."
    )
    based_on = forms.IntegerField(required=False, widget=forms.HiddenInput)

    def __init__(self, request: HttpRequest, task: Stream) -> None:
        named = task.definition[PUBLISH]
        initial = {"which": ALL} if named == ALL else {"which": "some", PUBLISH: named}
        super().__init__(posted(request), initial={"name": task.name, "based_on": task.version, **initial})
        groups: Any = self.fields[PUBLISH]
        groups.choices = [(group.name, group.name) for group in groups_of(task.solution_id)]


def edit_task(request: HttpRequest, task: Stream) -> HttpResponse:
    if task.type != PUBLISH:
        raise Http404
    form, by = TaskForm(request, task), actor_of(request)
    options = OptionsForm(PublishOptions, posted(request), task.definition, prefix="option", without=[PUBLISH])

    @transaction.atomic
    def save() -> Stream:
        data = form.cleaned_data
        if data["which"] != ALL and not data[PUBLISH]:
            raise Invalid.at(PUBLISH, "Tick at least one group.")
        if not options.is_valid():
            raise Invalid.at("", "Nothing was saved. Correct the options that are marked below.")
        definition = {PUBLISH: ALL if data["which"] == ALL else data[PUBLISH], **options.options()}
        if not task.pk:
            return streams.create_stream(task.solution, data["name"], definition, by=by)
        streams.change_stream(task, definition, by=by, based_on=data["based_on"])
        streams.rename_job(task, data["name"], by=by)
        return task

    context = {"options": options} | ({} if task.pk else {"title": "Add publish task"})
    return edit_page(request, task, "publishing/task_form.html", save, form, **context)


def order_panel(request: HttpRequest, task: Stream) -> str:
    if task.type != PUBLISH:
        return ""
    outline = Outline(task.solution_id)
    steps = [
        (group, [(table, page_of(table)) for table in outline.in_order(outline.published_by(group))])
        for group in groups_in_order(task)
    ]
    return render_to_string("publishing/task_order.html", {"steps": steps})


add(
    Stream,
    Panel(order_panel, order=10),
    adding("add_publish_task", "Add publish task", edit_task, Stream, type=PUBLISH, definition={PUBLISH: ALL}),
    Page(
        "edit_publish_task",
        edit_task,
        label="Edit",
        icon="edit",
        when=lambda stream: stream.type == PUBLISH,
        role=Role.EDITOR,
        methods=FORM,
        order=30,
    ),
)
