"""How jobs and runs stand, fetched for a whole page in a fixed number of queries, however long the history."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import OuterRef, QuerySet, Subquery

from streams.definitions.models import Job
from streams.runs import operations
from streams.runs.models import Run, Schedule, Stage, Status, Step
from streams.runs.representation import live_pools, why_waiting

MARKS = 10
ENDED_EARLY = (Status.FAILED, Status.STOPPED)


class Mark(NamedTuple):
    """A group's run, or a stream's part in a run."""

    run_id: int
    status: str
    rejected: int | None
    at: datetime | None
    dismissed_at: datetime | None
    superseded: bool = False


@dataclass
class JobState:
    marks: list[Mark] = field(default_factory=list)  # The oldest first.
    live: Run | None = None
    holding: Run | None = None
    latest: Run | None = None  # Of its own ordinary runs.
    schedule: Schedule | None = None

    @property
    def current(self) -> Run | None:
        """The run that the job's buttons are about."""
        return self.live or self.holding or self.latest

    @property
    def published(self) -> bool:
        return bool(self.schedule and self.schedule.published_at)


@dataclass
class RunState:
    waiting: str = ""
    why_not_restart: str = ""
    trouble: dict[str, Any] = field(default_factory=dict)


def job_state(job: Any) -> JobState:
    state: JobState = job.state
    return state


def run_state(run: Any) -> RunState:
    state: RunState = run.state
    return state


def latest_run(*passed_over: Status) -> Subquery:
    """For a query of jobs. Each costs one look into an index."""
    runs = Run.objects.filter(job=OuterRef("pk"), purpose="").exclude(status__in=[Status.SKIPPED, *passed_over])
    return Subquery(runs.values("pk")[:1])


def stuck_stages() -> QuerySet[Stage]:
    """The commits that have failed to finish, of every type of stream."""
    return Stage.objects.filter(state=Stage.State.INTENDED).exclude(error="")


def load_jobs(jobs: Sequence[Any]) -> None:
    states = {job.pk: JobState() for job in jobs}
    for job in jobs:
        job.state = states[job.pk]
    for schedule in Schedule.objects.filter(job__in=states).select_related("timer"):
        states[schedule.job_id].schedule = schedule
    latest = Job.objects.filter(pk__in=states).order_by().values_list(latest_run(), flat=True)
    runs: list[Any] = []
    # Live and holding runs are few. Asking for those of these jobs would have the database read their whole history.
    for role, found in (
        ("latest", Run.objects.filter(pk__in=list(latest))),
        ("live", Run.objects.live()),
        ("holding", Run.objects.holding()),
    ):
        for run in _of_jobs(found, states):
            setattr(states[run.job_id], role, run)
            runs.append(run)
    load_runs(runs)
    _load_marks(states, [job.pk for job in jobs if job.kind == Job.Kind.STREAM], of_steps=True)
    _load_marks(states, [job.pk for job in jobs if job.kind != Job.Kind.STREAM], of_steps=False)


def _of_jobs(runs: QuerySet[Run], states: dict[int, JobState]) -> list[Any]:
    ids = [pk for pk, job_id in runs.order_by().values_list("pk", "job") if job_id in states]
    return list(Run.objects.filter(pk__in=ids))


def _load_marks(states: dict[int, JobState], job_ids: list[int], *, of_steps: bool) -> None:
    if not job_ids:
        return
    rows: QuerySet[Any] = Step.objects.all() if of_steps else Run.objects.all()
    owner = "stream" if of_steps else "job"
    newest = rows.filter(**{owner: OuterRef("pk")}).order_by("-pk").values("pk")
    places = [Subquery(newest[place : place + 1]) for place in range(MARKS)]
    ids = [pk for row in Job.objects.filter(pk__in=job_ids).order_by().values_list(*places) for pk in row if pk]
    fields = (
        ("run", "status", "counts__rejected", "started_at", "run__dismissed_at", "superseded")
        if of_steps
        else ("pk", "status", "rejected", "created_at", "dismissed_at")
    )
    for job_id, *mark in rows.filter(pk__in=ids).order_by("pk").values_list(owner, *fields):
        _add_mark(states[job_id].marks, Mark(*mark))


def _add_mark(marks: list[Mark], mark: Mark) -> None:
    """A publish task has several steps in a run. They make one mark, which hides neither rejects nor a failure."""
    earlier = next((each for each in marks if each.run_id == mark.run_id and not each.superseded), None)
    if mark.superseded or earlier is None:
        marks.append(mark)
        return
    telling = mark if earlier.status in (Status.SUCCEEDED, Status.PENDING) and mark.at else earlier
    marks[marks.index(earlier)] = telling._replace(rejected=(earlier.rejected or 0) + (mark.rejected or 0))


def load_runs(runs: Sequence[Any]) -> None:
    pools = live_pools() if any(run.is_live for run in runs) else set()
    for run in runs:
        run.state = RunState(why_waiting(run, pools), operations.why_not_restart(run))
    if not (open_runs := [run for run in runs if not run.state.why_not_restart]):
        return
    ids = {run.pk for run in open_runs}
    later = Subquery(operations.later_successes(OuterRef("job"), OuterRef("pk"))[:1])
    outdated = dict(Run.objects.filter(pk__in=ids).values_list("pk", later))
    live = {run.job_id: run for run in Run.objects.live().order_by().only("job", "name", "status")}
    ended = Step.objects.filter(run__in=ids, superseded=False, status__in=ENDED_EARLY)
    troubles = dict(ended.values_list("run", "trouble"))
    for run in open_runs:
        run.state.trouble = troubles.get(run.pk, {})
        why_outdated = operations.why_outdated_by(outdated.get(run.pk))
        run.state.why_not_restart = why_outdated or operations.why_busy_with(live.get(run.job_id))
