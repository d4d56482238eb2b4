"""Home's cards about runs, commits and schedules."""

from collections.abc import Iterator, Sequence

from django.utils import timezone

from streams.definitions.access import Actor
from streams.definitions.admin.pages import job_url, list_url, url_of
from streams.definitions.admin.registry import Card, needs_a_person
from streams.definitions.admin.widgets import moment
from streams.definitions.models import Job, Role
from streams.runs.admin.state import latest_run, stuck_stages
from streams.runs.models import Run, Schedule, Status, Worker
from streams.runs.models.service import LOST_AFTER
from streams.runs.representation import live_pools, why_waiting

MOST_CARDS = 12  # Of each kind.


@needs_a_person(order=10)
def blocked_commits(actor: Actor) -> Iterator[Card]:
    blocked = actor.sift(stuck_stages(), "step__run__solution").defer("plans", "definition")
    for stage in blocked.select_related("step__run__solution")[:MOST_CARDS]:
        run = stage.step.run
        yield Card(
            stage.step.name,
            f"{stage.error} The stream is blocked until this is mended. Headrace then completes the commit by itself.",
            url=url_of(run),
            word="commit blocked",
            note=f"{_about(run)}, next try {moment(stage.retry_at)}",
            subject=stage.step,
            controls=["give_up_target"],
            links=[("Open the run", url_of(run))],
        )


@needs_a_person(order=20)
def failures(actor: Actor) -> Iterator[Card]:
    """Each job's last failure, until a later run takes its place, and every one that holds a schedule or a period."""
    jobs = actor.scope(Job.objects.order_by())
    latest = jobs.values(latest=latest_run(Status.CANCELLED, Status.STOPPED))
    pausing = Run.objects.filter(status=Status.FAILED, period__isnull=False).exclude(later_dates=[])
    found = [Run.objects.filter(pk__in=latest), Run.objects.holding(), pausing]
    rows = (
        row
        for runs in found
        for row in runs.order_by().values_list("holds", "pk", "status", "dismissed_at", "solution")
    )
    failed = {
        (holds, pk)
        for holds, pk, status, dismissed, solution_id in rows
        if status == Status.FAILED and not dismissed and actor.may(Role.VIEWER, solution_id)
    }
    shown = [pk for _, pk in sorted(failed, reverse=True)[:MOST_CARDS]]
    for run in Run.objects.filter(pk__in=shown).select_related("solution").order_by("-holds", "-pk"):
        word = "failed, schedule held" if run.holds else "failed, period paused" if run.later_dates else "failed"
        note = f"{_about(run)}, {moment(run.finished_at or run.created_at)}"
        controls = ["restart", "catch_up", "dismiss"]
        yield Card(run.name, run.detail, url=url_of(run), word=word, note=note, subject=run, controls=controls)
    yield from _more(len(failed), "failed", list_url(Run, status=Status.FAILED))


@needs_a_person(order=30)
def without_a_worker(actor: Actor) -> Iterator[Card]:
    pools, lost = live_pools(), timezone.now() - LOST_AFTER
    if not pools and actor.scope(Schedule.objects.exclude(timer=None), "job__solution").exists():
        text = "No schedule fires until one is started, with: headrace worker"
        yield Card("No worker is alive", text, word="schedules wait", links=[("Pools", list_url(Worker))])
    live: Sequence[Run] = list(actor.scope(Run.objects.live()).select_related("solution").order_by())
    stuck = [
        run for run in live if (run.heartbeat_at and run.heartbeat_at < lost if run.token else run.pool not in pools)
    ]
    for run in sorted(stuck, key=lambda run: run.pk)[:MOST_CARDS]:
        yield Card(
            run.name,
            "Its worker no longer answers." if run.token else why_waiting(run, pools),
            url=url_of(run),
            status="waiting",
            word="no worker",
            note=f"{_about(run)}, queued {moment(run.queued_at)}",
            subject=run,
            controls=["interrupt" if run.token else "cancel"],
            links=[("Pools", list_url(Worker))],
        )
    yield from _more(len(stuck), "waiting", list_url(Run, show="active"))


@needs_a_person(order=35)
def broken_schedules(actor: Actor) -> Iterator[Card]:
    broken = actor.scope(Schedule.objects.exclude(error=""), "job__solution").select_related("job__solution")
    for schedule in broken[:MOST_CARDS]:
        job, url = schedule.job, job_url(schedule.job, "schedule")
        links = [("View schedule", url)]
        yield Card(job.name, schedule.error, url=url, word="broken schedule", note=job.solution.name, links=links)


def _about(run: Run) -> str:
    return f"{run.solution}, run {run.pk}"


def _more(found: int, status: str, url: str) -> Iterator[Card]:
    if found > MOST_CARDS:
        yield Card(f"{found - MOST_CARDS:,} more", status=status, links=[("Show the runs", url)])
