"""The list of streams, and a stream's own page."""

from typing import Any

from django.contrib import admin

from streams.definitions import streams
from streams.definitions.admin.base import ScopedAdmin
from streams.definitions.admin.naming import RenameForm
from streams.definitions.admin.pages import list_url, url_of
from streams.definitions.admin.registry import Control, Link, add
from streams.definitions.models import Job, Role, Solution, Stream


class JobAdmin(ScopedAdmin):
    """What the pages of streams and of groups share."""

    section = "Build"
    live = True
    search_fields = ["name"]
    list_filter = ["solution"]
    list_select_related = ["solution"]

    def subline(self, job: Any) -> str:
        return f"{job.solution}, {job.type}" if isinstance(job, Stream) else str(job.solution)

    def place(self, subject: Any) -> str:
        return url_of(subject.solution) if subject else super().place(subject)

    def crumbs(self, subject: Any) -> list[tuple[str, str]]:
        if subject is None:
            return super().crumbs(subject)
        trail = [(each.name, url_of(each)) for each in (subject.solution, subject)]
        return [("Solutions", list_url(Solution)), *trail]


@admin.register(Stream)
class StreamAdmin(JobAdmin):
    menu_order, menu_icon = 20, "stream"
    empty_text = "A stream is one unit of work: a pipeline, a command or a publish task."
    list_display = ["name"]
    list_filter = ["solution", "type"]
    detail_fields = ["solution", "type", "pool", "version"]
    detail_template = "console/stream.html"


add(
    Job,
    Control(
        "rename",
        "Rename",
        streams.rename_job,
        role=Role.EDITOR,
        form=RenameForm,
        done="Renamed {names}.",
        many=False,
        order=70,
    ),
)
add(
    Stream,
    Link("View", url_of, tab=True, order=29),
    Control(
        "delete",
        "Delete",
        streams.delete_stream,
        role=Role.EDITOR,
        confirm="The stream is deleted for good, with its versions, its schedule, its corrections and its record of "
        "the files it has read. Its runs stay in the history, and its output stays where it is.",
        done="Deleted {names}.",
        danger=True,
        order=90,
    ),
)
