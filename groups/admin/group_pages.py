"""The list of groups, a group's own page, and what groups add to the pages of streams."""

from collections.abc import Sequence
from typing import Any

from django.contrib import admin
from django.db.models import Count
from django.http import HttpRequest

from groups import operations
from groups.admin import arranging, streams_view
from groups.models import Group, Membership
from streams.definitions.admin.editors import add_page
from streams.definitions.admin.registry import Column, Control, Loader, Page, Selection, Veto, add
from streams.definitions.admin.stream_pages import JobAdmin
from streams.definitions.admin.widgets import link
from streams.definitions.models import Role, Solution, Stream
from streams.runs.admin.state import job_state
from streams.runs.operations import why_busy_with

FORM = ("GET", "HEAD", "POST")


@admin.register(Group)
class GroupAdmin(JobAdmin):
    menu_order, menu_label, menu_icon = 30, "Groups", "layers"
    empty_text = "A group runs streams in order. In the list of streams, tick two or more and choose Create group."
    list_display = ["name", "size"]
    detail_fields = ["solution"]
    detail_template = "console/group.html"

    @admin.display(description="Streams")
    def size(self, group: Any) -> int:
        return int(group.stream_count)

    def detail_context(self, request: HttpRequest, group: Group) -> dict[str, Any]:
        members = group.memberships.values_list("stream", flat=True)
        return streams_view.page_of(request, [(pk, None, number) for number, pk in enumerate(members, 1)])


def load_sizes(groups: Sequence[Any]) -> None:
    sizes = dict(Membership.objects.filter(group__in=groups).order_by().values_list("group").annotate(Count("pk")))
    for group in groups:
        group.stream_count = sizes.get(group.pk, 0)


def load_groups(streams: Sequence[Any]) -> None:
    memberships = Membership.objects.filter(stream__in=streams).select_related("group").order_by()
    groups = {membership.stream_id: membership.group for membership in memberships}
    for stream in streams:
        stream.in_group = groups.get(stream.pk)


def grouped(stream: Any) -> str:
    return f'It is in the group "{stream.in_group}".' if stream.in_group else ""


def ungrouping(group: Group) -> str:
    text = "The group is deleted. Its streams return to the list with their history."
    return f"{text} Its schedule is deleted too." if job_state(group).schedule else text


add(
    Group,
    Loader(load_sizes),
    add_page("add", "Create group", arranging.add_view),
    Page(
        "edit",
        arranging.edit_view,
        label="Edit",
        role=Role.EDITOR,
        methods=FORM,
        prominent=True,
        returns=True,
        order=30,
    ),
    Control(
        "ungroup",
        "Ungroup",
        operations.ungroup,
        role=Role.EDITOR,
        why_not=lambda group: why_busy_with(job_state(group).live),
        confirm=ungrouping,
        done="Ungrouped {names}.",
        danger=True,
        order=31,
    ),
)
add(
    Stream,
    Loader(load_groups),
    Column("Group", lambda stream: link(stream.in_group), order=10),
    Selection("create_group", "Create group", arranging.from_selection, role=Role.EDITOR, order=1),
    Veto("schedule", grouped),
    Veto("delete", grouped),
)
add(
    Solution,
    Page("create_group", arranging.create_view, label="Create group", role=Role.EDITOR, methods=FORM, order=20),
)
