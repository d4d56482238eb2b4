"""The one place where a run or a step changes its status. Callers hold the solution's lock, in a transaction."""

from typing import Any

from django.utils import timezone

from streams.definitions.errors import Refused
from streams.definitions.hooks import Effects
from streams.engine.contract import Level
from streams.runs import queue
from streams.runs.models import LIVE, Event, Run, Schedule, Stage, Status, Step

ENDS = {Status.SUCCEEDED, Status.FAILED, Status.STOPPED, Status.CANCELLED}
NEXT: dict[str, set[Status]] = {
    Status.QUEUED: {Status.RUNNING, Status.CANCELLED, Status.FAILED},
    Status.RUNNING: {Status.STOPPING, *ENDS},
    Status.STOPPING: ENDS,
    Status.FAILED: {Status.QUEUED},
    Status.STOPPED: {Status.QUEUED},
}
LEVELS: dict[str, Level] = {Status.FAILED: "error", Status.STOPPED: "warning", Status.CANCELLED: "warning"}
COMMIT_GOES_ON = "Its commit had begun, so Headrace completes it by itself."

# Gets each run that has just succeeded, failed, stopped or been cancelled.
ended: Effects[[Run]] = Effects()


def note(
    run: Run,
    message: str,
    *,
    kind: str = Event.LOG,
    level: Level = "info",
    step: Step | None = None,
    element: str = "",
    announce: bool = False,
) -> None:
    """Add a line to the run's log. Notifications read those that are to be announced."""
    Event.objects.create(
        run=run,
        step=step,
        attempt=run.attempt,
        kind=kind,
        level=level,
        element=element,
        message=message,
        unannounced=announce,
    )


def move(run: Run, to: Status, message: str, *, step: Step | None = None, **changes: Any) -> None:
    if to not in NEXT.get(run.status, ()):
        raise Refused(f"A {run.status} run cannot become {to}.")
    if to not in LIVE:
        queue.withdraw(run)
        holds = to == Status.FAILED and (run.holds or _schedule_holds(run))
        changes |= {"finished_at": timezone.now(), "token": "", "stop_as": "", "message_id": None, "holds": holds}
        changes["detail"] = "" if to == Status.SUCCEEDED else message
    if not Run.objects.filter(pk=run.pk, status=run.status, attempt=run.attempt).update(status=to, **changes):
        raise Refused(f"{run} has changed meanwhile. Look at it again.")
    newly_held = changes.get("holds") and not run.holds
    for name, value in {"status": to, **changes}.items():
        setattr(run, name, value)
    note(run, message, kind=to, level=LEVELS.get(to, "info"), step=step, announce=to in ENDS)
    if newly_held:
        held = "The schedule is held until this run is restarted with success, or dismissed."
        note(run, held, kind=Event.HELD, level="warning", step=step, announce=True)
    if to in ENDS:
        ended.apply(run)


def move_step(run: Run, step: Step, to: Status, detail: str = "", **changes: Any) -> None:
    _set_step(step, to, detail, **changes)
    if to == Status.SUCCEEDED and (rejected := step.counts.get("rejected")):
        run.change(rejected=run.rejected + rejected)
    message = f'"{step}" {"started" if to == Status.RUNNING else step.outcome}. {detail}'.strip()
    note(run, message, kind=Event.STEP, level=LEVELS.get(to, "info"), step=step)


def end_early(run: Run, to: Status, why: str) -> None:
    """End a run, and its step if one is running. The step's worker, if it has one, loses its token."""
    step = run.steps.filter(status=Status.RUNNING).first()
    if step:
        committing = Stage.objects.filter(step=step, state=Stage.State.INTENDED).exists()
        end_at(run, step, to, f"{why} {COMMIT_GOES_ON}" if committing else why)
    else:
        move(run, to, why)


def end_at(run: Run, step: Step, to: Status, why: str, **changes: Any) -> None:
    """End a step and with it its run, which is one event."""
    _set_step(step, to, why, **changes)
    move(run, to, f'"{step}" {to}. {why}', step=step)


def successor(step: Step, **changes: Any) -> Step:
    """A new pending step in the place of one that did not succeed, which stays as history."""
    step.change(superseded=True)
    kept = {name: getattr(step, name) for name in ("run_id", "position", "stream_id", "name", "part", "options")}
    return Step.objects.create(**{**kept, "attempt": step.attempt, **changes})


def _set_step(step: Step, to: Status, detail: str, **changes: Any) -> None:
    moment = "started_at" if to == Status.RUNNING else "finished_at"
    step.change(status=to, detail=detail, progress="", **{moment: timezone.now()}, **changes)


def _schedule_holds(run: Run) -> bool:
    schedule = None if run.purpose else Schedule.objects.filter(job=run.job_id).first()
    return bool(schedule and schedule.holds_after_failure)
