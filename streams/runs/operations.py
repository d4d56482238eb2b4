"""What people and programs do with runs. Each `why_not_...` gives the reason that its operation would refuse."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import Any, Literal

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from streams.definitions.access import Actor, enter
from streams.definitions.errors import Invalid, Refused
from streams.definitions.hooks import Effects, Rules
from streams.definitions.limits import check_size
from streams.definitions.models import DEFAULT_POOL, Job, Role, Stream
from streams.engine.contract import Json
from streams.runs import memory, queue
from streams.runs.kinds import step_kinds, streams_of
from streams.runs.models import Run, Stage, Status, Step
from streams.runs.processes import tree
from streams.runs.transitions import end_early, move, note, successor

Choice = Literal["read", "skip"]

before_start: Rules[[Job]] = Rules()
before_restart: Rules[[Run]] = Rules()
restarting: Effects[[Run]] = Effects()


@transaction.atomic
def start(job: Job, *, by: Actor, business_date: date | None = None) -> Run:
    enter(by, Role.OPERATOR, job.solution_id, job)
    before_start.enforce(job)
    run = launch(job, plan(finished_streams(job)), business_date or today(), by.name)
    by.record("started", run, run.solution_id, after={"business_date": run.business_date.isoformat()})
    return run


def today() -> date:
    """The installation's day, whichever zone the viewer's pages are shown in."""
    return timezone.localdate(timezone=timezone.get_default_timezone())


def finished_streams(job: Job) -> list[Stream]:
    streams = streams_of(job)
    _refuse(" ".join(filter(None, (stream.why_unfinished for stream in streams))))
    return streams


def plan(streams: Sequence[Stream], options: Json | None = None) -> list[Step]:
    return [
        Step(stream=stream, name=part.name, part=part.key, options=options or {})
        for stream in streams
        for part in step_kinds[stream.type].parts(stream)
    ]


def launch(
    job: Job,
    steps: list[Step],
    business_date: date,
    started_by: str,
    *,
    purpose: str = "",
    slot: datetime | None = None,
) -> Run:
    """Create and queue a run of these steps. For operations, which hold the solution's lock."""
    _refuse(why_busy(job.pk))
    run = Run.objects.create(
        solution_id=job.solution_id,
        job_id=job.pk,
        name=job.name,
        purpose=purpose,
        business_date=business_date,
        started_by=started_by,
        slot=slot,
    )
    _add_steps(run, steps)
    note(run, f"Queued by {started_by} for {business_date}.", kind=Status.QUEUED)
    queue.send(run, _first_pool(steps))
    return run


def launch_unattended(job: Job, business_date: date, started_by: str, slot: datetime | None = None) -> Run:
    """With nobody there to be refused, a job that can no longer run gets a failed run, so that its people hear."""
    try:
        steps, refusal = plan(finished_streams(job)), ""
    except Refused as error:
        steps, refusal = [], str(error)
    run = launch(job, steps, business_date, started_by, slot=slot)
    if refusal:
        move(run, Status.FAILED, refusal)
    return run


def why_busy(job_id: int | None) -> str:
    return why_busy_with(Run.objects.live().filter(job=job_id).first())


def why_busy_with(live: Run | None) -> str:
    return f'"{live.name}" is already {live.status}, as run {live.pk}.' if live else ""


def why_not_stop(run: Run) -> str:
    return "" if run.status == Status.RUNNING else f"Only a running run can be stopped. This one is {run.status}."


@transaction.atomic
def stop(run: Run, *, by: Actor) -> None:
    enter(by, Role.OPERATOR, run.solution_id, run)
    _refuse(why_not_stop(run))
    _halt(run, Status.STOPPED, by)


def why_not_cancel(run: Run) -> str:
    if run.status in (Status.QUEUED, Status.RUNNING):
        return ""
    return f"Only a queued or running run can be cancelled. This one is {run.status}."


@transaction.atomic
def cancel(run: Run, *, by: Actor) -> None:
    enter(by, Role.OPERATOR, run.solution_id, run)
    if run.period and run.status == Status.SUCCEEDED:
        # The period has moved on since the user looked, and is still what they mean to end.
        run = Run.objects.live().filter(period=run.period).first() or run
    _refuse(why_not_cancel(run))
    _halt(run, Status.CANCELLED, by)


def why_not_interrupt(run: Run) -> str:
    if run.status in (Status.RUNNING, Status.STOPPING):
        return ""
    return f"Only a running or stopping run can be interrupted. This one is {run.status}."


@transaction.atomic
def interrupt(run: Run, *, by: Actor) -> None:
    enter(by, Role.OPERATOR, run.solution_id, run)
    _refuse(why_not_interrupt(run))
    by.record("interrupted", run, run.solution_id, {"status": run.status}, {"status": Status.FAILED})
    abandon(run, Status.FAILED, f"Interrupted by {by.name}.")


def abandon(run: Run, to: Status, why: str) -> None:
    """End a run without its worker's help. Its processes go first, so that a restart never meets them."""
    if run.token:
        tree.end_attempt(run.owner, run.token)
    end_early(run, to, why)


def why_not_restart(run: Run) -> str:
    """What can be told from the run alone. `restart` also looks at the job's other runs."""
    if run.status not in (Status.FAILED, Status.STOPPED):
        return f"Only a failed or stopped run can be restarted. This one is {run.status}."
    if run.dismissed_at:
        return "This run has been dismissed."
    return "" if run.job_id else f'"{run.name}" no longer exists.'


def why_outdated(run: Run) -> str:
    return why_outdated_by(later_successes(run.job_id, run.pk).first())


def later_successes(job_id: Any, run_id: Any) -> QuerySet[Run, int]:
    later = Run.objects.filter(job=job_id, pk__gt=run_id, status=Status.SUCCEEDED, purpose="")
    return later.values_list("pk", flat=True)


def why_outdated_by(later: int | None) -> str:
    return f"A later run ({later}) has succeeded, so this one cannot be restarted." if later else ""


@transaction.atomic
def restart(
    run: Run, *, by: Actor, accept_rejects: bool = False, changed_files: Choice | Mapping[str, Choice] | None = None
) -> None:
    """`changed_files` decides on files with a known name and new content: for all of them, or for each by name."""
    enter(by, Role.OPERATOR, run.solution_id, run)
    _refuse(why_not_restart(run) or why_outdated(run) or why_busy(run.job_id))
    before_restart.enforce(run)
    if run.job and not run.steps.exists():
        _add_steps(run, plan(finished_streams(run.job)))
    remaining = list(run.steps.filter(superseded=False).exclude(status=Status.SUCCEEDED).select_related("stream"))
    for step in remaining:
        _refuse(step.stream.why_unfinished if step.stream else f'The stream "{step}" has been deleted.')
    decided: Json = {}
    if remaining and remaining[0].status != Status.PENDING:
        decided = _renew(remaining[0], run.attempt + 1, accept_rejects, changed_files)
    before = {"status": run.status, "attempt": run.attempt}
    restarted: Json = {"attempt": run.attempt + 1, "queued_at": timezone.now(), "finished_at": None, "detail": ""}
    move(run, Status.QUEUED, f"Restarted by {by.name}.", **restarted)
    restarting.apply(run)
    queue.send(run, _first_pool(remaining))
    by.record("restarted", run, run.solution_id, before, {"status": run.status, "attempt": run.attempt, **decided})


def why_not_dismiss(run: Run) -> str:
    if run.status != Status.FAILED:
        return f"Only a failed run can be dismissed. This one is {run.status}."
    return "This run has been dismissed already." if run.dismissed_at else ""


@transaction.atomic
def dismiss(run: Run, reason: str, *, by: Actor) -> None:
    enter(by, Role.OPERATOR, run.solution_id, run)
    _refuse(why_not_dismiss(run))
    check_size({"note": reason})
    if not reason.strip():
        raise Invalid.at("note", "Say why the run will not be restarted.")
    run.change(dismissed_at=timezone.now(), dismissal_note=reason, holds=False)
    note(run, f"Dismissed by {by.name}: {reason}")
    by.record("dismissed", run, run.solution_id, after={"note": reason})


def _halt(run: Run, to: Status, by: Actor) -> None:
    by.record(to.value, run, run.solution_id, {"status": run.status}, {"status": to})
    why = f"{to.label} by {by.name}."
    if run.token and run.status == Status.RUNNING:
        move(run, Status.STOPPING, why, stop_as=to, detail=why)
    else:
        end_early(run, to, why)


def _renew(step: Step, attempt: int, accept_rejects: bool, changed_files: Choice | Mapping[str, Choice] | None) -> Json:
    """Make the step that did not succeed ready for the next attempt. Returns what the operator decided."""
    if stage := Stage.objects.filter(step=step, state=Stage.State.INTENDED).first():
        # It is past the point of no return, so its turn only completes the commit, whatever its stream has become.
        step.change(status=Status.PENDING, finished_at=None, options={**step.options, "kind": stage.type})
        return {}
    decided: Json = {}
    if accept_rejects and "rejects" in step.trouble:
        decided["accept_rejects"] = True
    failed_at = (step.finished_at or timezone.now()).isoformat()
    options = {**step.options, "failed_at": failed_at, "accept_rejects": bool(decided)}
    if changed_files and "changed_files" in step.trouble:
        decided["changed_files"] = memory.decide(step.run, step.trouble["changed_files"], changed_files)
    successor(step, attempt=attempt, options=options)
    return decided


def _add_steps(run: Run, steps: list[Step]) -> None:
    for position, step in enumerate(steps):
        step.run, step.position = run, position
    Step.objects.bulk_create(steps)


def _first_pool(steps: Sequence[Step]) -> str:
    return steps[0].stream.pool if steps and steps[0].stream else DEFAULT_POOL


def _refuse(reason: str) -> None:
    if reason:
        raise Refused(reason)
