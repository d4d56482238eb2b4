"""A run as programs see it, from REST and from the command line."""

from collections.abc import Collection
from datetime import datetime

from streams.engine.contract import Json
from streams.runs.models import Run, Status, Step, Worker


def live_pools() -> set[str]:
    return set(Worker.objects.alive().values_list("pool", flat=True))


def why_waiting(run: Run, pools: Collection[str]) -> str:
    """Worked out when it is asked for: with no worker alive, nothing could store it."""
    if not run.is_live:
        return ""
    if not run.token and run.pool not in pools:
        return f'Waiting: the pool "{run.pool}" has no live worker. Start one with: headrace worker --pool {run.pool}'
    return run.detail if run.status == Status.RUNNING else ""


def run_json(run: Run, pools: Collection[str]) -> Json:
    waiting = why_waiting(run, pools)
    steps = [step_json(step) for step in run.current_steps()]
    if waiting and (pending := next((step for step in steps if step["status"] == Status.PENDING), None)):
        pending["detail"] = waiting
    return {
        "id": run.pk,
        "name": run.name,
        "status": run.status,
        "attempt": run.attempt,
        "detail": waiting or run.detail,
        "solution": run.solution_id,
        "job": run.job_id,
        "purpose": run.purpose,
        "business_date": run.business_date.isoformat(),
        "rejected": run.rejected,
        "started_by": run.started_by,
        **{name: _moment(getattr(run, name)) for name in ("created_at", "started_at", "finished_at", "slot")},
        "skipped_slots": run.slot_count,
        "skipped_dates": run.skipped_dates,
        "later_dates": run.later_dates,
        "holds_schedule": run.holds,
        "dismissed": run.dismissed_at is not None,
        "steps": steps,
    }


def step_json(step: Step) -> Json:
    return {
        "id": step.pk,
        "name": step.name,
        "status": step.status,
        "detail": step.detail,
        "counts": step.counts,
        "attempt": step.attempt,
        "version": step.version,
        "progress": step.progress,
        "started_at": _moment(step.started_at),
        "finished_at": _moment(step.finished_at),
        "trouble": step.trouble,
        "taken_back_in": step.taken_back_in,
    }


def _moment(moment: datetime | None) -> str | None:
    return moment.isoformat() if moment else None
