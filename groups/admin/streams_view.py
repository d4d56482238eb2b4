"""A solution's Streams view: its groups with their streams in order, then the ungrouped streams."""

from dataclasses import dataclass
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest
from django.template.loader import render_to_string

from groups.models import Group, Membership
from streams.definitions.admin.pages import admin_of, list_url
from streams.definitions.admin.registry import Panel, add, load
from streams.definitions.models import Job, Solution, Stream
from streams.runs.admin import looks

ROWS = 60

Place = tuple[int, int | None, int | None]  # A job's id, its group's, and its number in the group.


@dataclass
class Row:
    job: Any
    number: int | None
    first_ungrouped: bool = False

    def __post_init__(self) -> None:
        self.status, self.strip, self.next_run = (
            show(self.job) for show in (looks.job_badge, looks.strip, looks.next_run)
        )


def places_in(solution: Solution, search: str) -> list[Place]:
    """A group stays if it or one of its streams matches."""
    jobs = list(solution.jobs.values_list("pk", "name", "kind"))
    matching = {pk for pk, name, _ in jobs if search.casefold() in name.casefold()}
    members: dict[int, list[int]] = {}
    for group, stream in Membership.objects.filter(group__solution=solution).values_list("group", "stream"):
        members.setdefault(group, []).append(stream)
    jobs.sort(key=lambda job: job[1].casefold())
    places: list[Place] = []
    for group in (pk for pk, _, kind in jobs if kind == Job.Kind.GROUP):
        numbered = enumerate(members.get(group, ()), 1)
        if own := [(pk, group, number) for number, pk in numbered if group in matching or pk in matching]:
            places += [(group, None, None), *own]
    free = matching - {pk for streams in members.values() for pk in streams}
    return places + [(pk, None, None) for pk, _, kind in jobs if kind == Job.Kind.STREAM and pk in free]


def page_of(request: HttpRequest, places: list[Place]) -> dict[str, Any]:
    page = Paginator(places, ROWS).get_page(request.GET.get("p"))
    shown = list(page)
    if shown and (continued := shown[0][1]):
        shown.insert(0, (continued, None, None))
    ids = [pk for pk, _, _ in shown]
    jobs: dict[int, Any] = {**Stream.objects.in_bulk(ids), **Group.objects.in_bulk(ids)}
    load(list(jobs.values()))
    rows = [Row(jobs[pk], number) for pk, _, number in shown if pk in jobs]
    if ungrouped := [row for row in rows if isinstance(row.job, Stream) and not row.number]:
        ungrouped[0].first_ungrouped = ungrouped[0] is not rows[0]
    actions = admin_of(Stream).get_action_choices(request, [])
    return {"page": page, "rows": rows, "actions": actions, "stream_list": list_url(Stream)}


def streams_view(request: HttpRequest, solution: Solution) -> str:
    search = request.GET.get("q", "").strip()
    context = {"search": search, "subject": solution, **page_of(request, places_in(solution, search))}
    return render_to_string("console/streams_view.html", context, request)


add(Solution, Panel(streams_view, order=10))
