"""Publishing groups, and the page on which their sources are ticked."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Case, Count, When
from django.db.models.functions import Lower
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse

from publishing.admin.editing import adding, edit_page, posted
from publishing.models import DEFAULT_GROUP, PublishingGroup, Source, alphabetical
from publishing.operations import groups
from publishing.tasks import chosen, tasks_of
from streams.definitions.admin.base import ScopedAdmin
from streams.definitions.admin.naming import RenameForm
from streams.definitions.admin.pages import actor_of, list_url
from streams.definitions.admin.registry import Control, Loader, Page, add
from streams.definitions.errors import Declined
from streams.definitions.models import LONGEST_NAME, Role


@admin.register(PublishingGroup)
class PublishingGroupAdmin(ScopedAdmin):
    section, menu_order, menu_icon = "Publish", 20, "layers"
    empty_text = "Each solution has the group Default. Further groups let sources load separately."
    list_display = ["name", "solution", "size"]
    list_filter = ["solution"]
    list_select_related = ["solution"]
    search_fields = ["name"]
    detail_fields = ["solution"]
    detail_template = "publishing/group.html"

    def get_ordering(self, request: HttpRequest) -> list[Any]:
        return ["solution__name", Case(When(name=DEFAULT_GROUP, then=0), default=1).asc(), Lower("name").asc()]

    @admin.display(description="Sources")
    def size(self, group: Any) -> str:
        return f"{group.source_count:,}"

    def detail_context(self, request: HttpRequest, group: PublishingGroup) -> dict[str, Any]:
        sources = Source.objects.filter(solution=group.solution_id).prefetch_related("groups")
        return {
            "sources": [
                (source, group in source.groups.all(), ", ".join(groups.group_names(source)))
                for source in sorted(sources, key=lambda source: alphabetical(source.name))
            ],
            "tasks": [task for task in tasks_of(group.solution_id) if chosen(task.definition, [group])],
            "may_edit": actor_of(request).may(Role.EDITOR, group.solution_id),
            "add_source": list_url(Source, "add", solution=group.solution_id),
        }


class NameForm(forms.Form):
    name = forms.CharField(
        max_length=LONGEST_NAME, label_suffix="", help_text="After Default, groups run in alphabetical order."
    )


def add_group(request: HttpRequest, group: PublishingGroup) -> HttpResponse:
    form = NameForm(posted(request))

    def save() -> PublishingGroup:
        return groups.create_group(group.solution, form.cleaned_data["name"], by=actor_of(request))

    return edit_page(request, group, "publishing/form.html", save, form)


def tick(request: HttpRequest, group: PublishingGroup) -> HttpResponse:
    """Answers with what is stored, whether or not the click could be saved."""
    number = request.POST.get("source", "")
    sources = Source.objects.filter(solution=group.solution_id)
    source = sources.filter(pk=number).first() if number.isdecimal() and len(number) < 18 else None
    if source is None:
        raise Http404
    try:
        message, saved = groups.tick(group, source, request.POST.get("ticked") == "true", by=actor_of(request)), True
    except Declined as declined:
        message, saved = str(declined), False
    names = groups.group_names(source)
    return JsonResponse({"saved": saved, "message": message, "ticked": group.name in names, "groups": ", ".join(names)})


def load_sizes(listed: Sequence[Any]) -> None:
    sizes = dict(
        PublishingGroup.objects.filter(pk__in=[each.pk for each in listed]).values_list("pk", Count("sources"))
    )
    for group in listed:
        group.source_count = sizes.get(group.pk, 0)


add(
    PublishingGroup,
    Loader(load_sizes),
    adding("add", "Add publishing group", add_group, PublishingGroup),
    Page("tick", tick, role=Role.EDITOR, methods=("POST",)),
    Control(
        "rename",
        "Rename",
        groups.rename_group,
        role=Role.EDITOR,
        why_not=groups.why_not_rename,
        form=RenameForm,
        confirm="The publish tasks that use it follow. Its name decides when it runs.",
        done="Renamed {names}.",
        many=False,
        order=70,
    ),
    Control(
        "delete",
        "Delete",
        groups.delete_group,
        role=Role.EDITOR,
        why_not=lambda group: groups.why_not_delete(group) if group.is_default else "",
        confirm="Deleting a group is permanent. Its sources stay, and those in no other group return to Default.",
        done="Deleted {names}.",
        danger=True,
        order=90,
    ),
)
