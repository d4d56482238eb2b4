"""What publishing adds to the pages of streams: a publish task's order, and its form."""

from typing import Any

from django import forms
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from publishing.admin.editing import edit_page, posted
from publishing.admin.tables import page_of
from publishing.options import PublishOptions
from publishing.outline import Outline
from publishing.tasks import ALL, PUBLISH, groups_in_order, groups_of
from streams.definitions import streams
from streams.definitions.admin.editors import Editor, register
from streams.definitions.admin.option_fields import OptionsField
from streams.definitions.admin.pages import actor_of
from streams.definitions.admin.registry import Panel, add
from streams.definitions.errors import Invalid
from streams.definitions.models import LONGEST_NAME, Stream

WHICH = [(ALL, "All groups: Default first, then the others in alphabetical order"), ("some", "Only the groups ticked")]


class TaskForm(forms.Form):
    name = forms.CharField(max_length=LONGEST_NAME)
    which = forms.ChoiceField(label="Publish", choices=WHICH, widget=forms.RadioSelect)
    publish = forms.MultipleChoiceField(
        label="Groups", required=False, widget=forms.CheckboxSelectMultiple, help_text="They run in this order."
    )
    based_on = forms.IntegerField(required=False, widget=forms.HiddenInput)

    def __init__(self, request: HttpRequest, task: Stream) -> None:
        named = task.definition.get(PUBLISH, ALL)
        initial = {"which": ALL} if named == ALL else {"which": "some", PUBLISH: named}
        super().__init__(posted(request), initial={"based_on": task.version, **initial})
        if task.pk:
            # A name has no version, so saving this form would undo someone else's Rename.
            del self.fields["name"]
        groups: Any = self.fields[PUBLISH]
        groups.choices = [(group.name, group.name) for group in groups_of(task.solution_id)]
        options = {key: value for key, value in task.definition.items() if key != PUBLISH}
        self.fields["options"] = OptionsField(PublishOptions, task.solution, without=[PUBLISH], initial=options)


def edit_task(request: HttpRequest, task: Stream) -> HttpResponse:
    form, by = TaskForm(request, task), actor_of(request)

    @transaction.atomic
    def save() -> Stream:
        data = form.cleaned_data
        if data["which"] != ALL and not data[PUBLISH]:
            raise Invalid.at(PUBLISH, "Tick at least one group.")
        definition = {PUBLISH: ALL if data["which"] == ALL else data[PUBLISH], **data["options"]}
        if not task.pk:
            return streams.create_stream(task.solution, data["name"], definition, by=by)
        streams.change_stream(task, definition, by=by, based_on=data["based_on"])
        return task

    context = {} if task.pk else {"title": "Add publish task"}
    return edit_page(request, task, "publishing/form.html", save, form, **context)


def order_panel(request: HttpRequest, task: Stream) -> str:
    if task.type != PUBLISH:
        return ""
    outline = Outline(task.solution_id)
    steps = [
        (group, [(table, page_of(table)) for table in outline.in_order(outline.published_by(group))])
        for group in groups_in_order(task)
    ]
    return render_to_string("publishing/task_order.html", {"steps": steps})


add(Stream, Panel(order_panel, order=10))
register(Editor(PUBLISH, "Publish task", "Loads publishing groups into the warehouse.", edit_task, icon="upload"))
