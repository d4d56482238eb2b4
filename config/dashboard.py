"""Home: what needs a person, what is running, and what is due next."""

from typing import Any

from django.db.models import Count, Q, prefetch_related_objects
from django.http import HttpRequest

from streams.definitions.access import Actor
from streams.definitions.admin.pages import actor_of, job_url, list_url
from streams.definitions.admin.registry import cards_for, load
from streams.definitions.models import Role, Solution, Stream
from streams.runs.admin.looks import run_badge
from streams.runs.models import LIVE, Run, Schedule, Status, Step
from streams.runs.schedules.calendar import in_words

MOST_RUNNING = 20
MOST_LISTED = 8


def overview(request: HttpRequest) -> dict[str, Any]:
    actor = actor_of(request)
    runs = actor.scope(Run.objects.all())
    live = sorted(runs.filter(status__in=LIVE).order_by().values_list("pk", flat=True))
    running = list(runs.filter(pk__in=live[:MOST_RUNNING], status__in=LIVE).order_by("pk"))
    ended = list(runs.exclude(status__in=LIVE)[:MOST_LISTED])
    shown: list[Any] = [*running, *ended]
    prefetch_related_objects(shown, "solution")
    load(shown)
    for run in shown:
        run.badge = run_badge(run)
    return {
        "cards": cards_for(actor),
        "running": _with_progress(running),
        "more_running": max(len(live) - MOST_RUNNING, 0),
        "ended": ended,
        "due": _due(actor),
        "first_steps": None if shown else _first_steps(actor),
    }


def _with_progress(runs: list[Any]) -> list[Any]:
    steps = Step.objects.filter(run__in=runs, superseded=False).order_by()
    counted = steps.values("run").annotate(total=Count("pk"), done=Count("pk", filter=Q(status=Status.SUCCEEDED)))
    counts = {row["run"]: row for row in counted}
    current = {step.run_id: step for step in steps.filter(status=Status.RUNNING)}
    for run in runs:
        run.steps_counted, run.step = counts.get(run.pk), current.get(run.pk)
    return runs


def _due(actor: Actor) -> list[Any]:
    schedules = actor.scope(Schedule.objects.exclude(timer=None), "job__solution")
    due: list[Any] = list(schedules.select_related("job__solution", "timer").order_by("timer__next_run")[:MOST_LISTED])
    holding = {run.job_id: run for run in Run.objects.holding().order_by().only("job")}
    for schedule in due:
        schedule.url, schedule.words = job_url(schedule.job), in_words(schedule.rule)
        schedule.holding = holding.get(schedule.job_id)
    return due


def _first_steps(actor: Actor) -> dict[str, Any]:
    solution = actor.scope(Solution.objects.all(), "pk").first()
    stream = actor.scope(Stream.objects.select_related("solution")).first()
    may_add = actor.has("add_solution")
    may_edit = solution is not None and actor.may(Role.EDITOR, solution.pk)
    return {
        "outsider": solution is None and not may_add,
        "solution": stream.solution if stream else solution,
        "has_stream": stream is not None,
        "add_solution": may_add and list_url(Solution, "add"),
        "add_stream": may_edit and solution and list_url(Stream, "add", solution=solution.pk),
        "import": (may_add or may_edit) and list_url(Solution, "import"),
    }
