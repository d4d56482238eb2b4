"""A job's history: a grid of runs by steps, under a chart of how long each run worked."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.safestring import SafeString

from streams.definitions.admin.pages import list_url, number_in, show, url_of
from streams.definitions.admin.widgets import duration, look, moment
from streams.definitions.models import Job
from streams.runs.admin.looks import cell, shown_as
from streams.runs.models import Run, Step

MOST_RUNS, FEWEST_RUNS, MOST_CELLS = 30, 5, 2500
STEP_FIELDS = ("pk", "run", "stream", "part", "name", "status", "counts__rejected", "started_at", "finished_at")


@dataclass
class RunColumn:
    run: Run
    worked: timedelta
    top: str = ""

    def __post_init__(self) -> None:
        self.url = url_of(self.run)
        status, words = shown_as(self.run.status, self.run.rejected, self.run.dismissed_at)
        self.tone = look(status)[0]
        took = f", {duration(self.worked)}" if self.worked else ""
        self.label = f"Run {self.run.pk}: {words}, {moment(self.run.created_at)}{took}"
        self.mark = SafeString(cell(status, self.label, self.url))


def history_view(request: HttpRequest, job: Job) -> HttpResponse:
    ids, has_older = _run_ids(job, number_in(request.GET.get("before")))
    steps = Step.objects.filter(run__in=ids, superseded=False).order_by("-run", "position")
    own = [step for step in steps.values(*STEP_FIELDS) if job.kind != Job.Kind.STREAM or step["stream"] == job.pk]
    worked: dict[int, timedelta] = defaultdict(timedelta)
    for step in own:
        step["took"] = (step["finished_at"] or timezone.now()) - step["started_at"] if step["started_at"] else None
        worked[step["run"]] += step["took"] or timedelta()
    columns = [RunColumn(run, worked[run.pk]) for run in Run.objects.filter(pk__in=ids).order_by("pk")]
    longest = max(worked.values(), default=timedelta())
    for column in columns:
        column.top = f"{100 - max(100 * column.worked / longest, 2):.1f}%" if column.worked else ""
    return show(
        request,
        "console/history.html",
        job,
        title=f'History of "{job}"',
        columns=columns,
        rows=_rows(own, columns),
        longest=longest,
        older=min(ids) if has_older else None,
        run_list=list_url(Run, job=job.pk),
        live_heading=True,
    )


def _run_ids(job: Job, before: int | None) -> tuple[list[int], bool]:
    """The job's own runs, and for a stream those of its groups too. Large groups get fewer."""
    own = Run.objects.filter(job=job.pk, **({"pk__lt": before} if before else {}))
    ids = set(own.values_list("pk", flat=True)[: MOST_RUNS + 1])
    if job.kind == Job.Kind.STREAM:
        steps = Step.objects.filter(stream=job.pk, superseded=False, **({"run__lt": before} if before else {}))
        ids |= set(steps.order_by("-pk").values_list("run", flat=True)[: MOST_RUNS * 20])
    newest = sorted(ids, reverse=True)
    width = Step.objects.filter(run__in=newest[:FEWEST_RUNS]).count() // FEWEST_RUNS
    limit = max(min(MOST_CELLS // max(width, 1), MOST_RUNS), FEWEST_RUNS)
    return newest[:limit], len(newest) > limit


def _rows(steps: list[dict[str, Any]], columns: list[RunColumn]) -> list[tuple[str, SafeString]]:
    """In the order of the latest run, under their latest names."""
    names: dict[Any, str] = {}
    cells: dict[tuple[Any, int], str] = {}
    urls = {column.run.pk: column.url for column in columns}
    for step in steps:
        key = (step["stream"] or step["name"], step["part"])
        name = names.setdefault(key, step["name"])
        status, words = shown_as(step["status"], step["counts__rejected"])
        label = f"{name} in run {step['run']}: {words}" + (f", {duration(step['took'])}" if step["took"] else "")
        cells[key, step["run"]] = cell(status, label, f"{urls.get(step['run'], '')}#step-{step['pk']}", tab_stop=False)
    return [
        (name, SafeString("".join(f"<td>{cells.get((key, column.run.pk), '')}</td>" for column in columns)))
        for key, name in names.items()
    ]
