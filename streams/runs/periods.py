"""Runs a job for several business dates: one at a time, oldest first.

Each run carries the dates that follow it, and its success queues the next. So a failure pauses the rest until its
restart, and whatever ends a run for good ends the rest too.
"""

from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from itertools import islice

from django.db import transaction
from django.utils import timezone

from streams.definitions.access import Actor, enter
from streams.definitions.errors import Invalid, Refused
from streams.definitions.models import Job, Role
from streams.runs import operations, transitions
from streams.runs.models import Run, Status
from streams.runs.schedules import calendar

UNITS = ("day", "week", "month")
MOST_DATES = 1000


def dates_between(first: date, last: date, every: str = "day") -> list[date]:
    """By month, a first date that ends its month gives the last day of every month."""
    if every not in UNITS:
        raise Invalid.at("every", f"Choose one of: {', '.join(UNITS)}.")
    for place, day in (("first", first), ("last", last)):
        if not 1900 <= day.year <= 2999:
            raise Invalid.at(place, "Give a year from 1900 to 2999.")
    if last < first:
        raise Invalid.at("last", "The last date lies before the first.")
    day_of_month = "last" if (first + timedelta(1)).day == 1 else first.day
    rule = {"unit": every, "day": day_of_month, "weekdays": [calendar.WEEKDAYS[first.weekday()]]}
    long_ago = datetime(1899, 1, 1, tzinfo=UTC)
    slots = calendar.slots({**rule, "start": str(first), "end": str(last)}, long_ago, long_ago)
    dates = [slot.date() for slot in islice(slots, MOST_DATES + 1)]
    if len(dates) > MOST_DATES:
        raise Invalid.at("last", f"A period has at most {MOST_DATES:,} dates.")
    return dates


@transaction.atomic
def run_period(job: Job, first: date, last: date, every: str = "day", *, by: Actor) -> Run:
    enter(by, Role.OPERATOR, job.solution_id, job)
    return _begin(job, dates_between(first, last, every), by)


def dates_not_run(run: Run) -> list[date]:
    """Of a skipped stretch, or of a period that ended at this run."""
    if run.dismissed_at and run.status == Status.SKIPPED:
        return []
    ended_here = run.status in (Status.FAILED, Status.STOPPED, Status.CANCELLED)
    return [date.fromisoformat(day) for day in (run.later_dates if ended_here else run.skipped_dates)]


def why_not_catch_up(run: Run) -> str:
    if not dates_not_run(run):
        return "This run has no dates left to run."
    return "" if run.job_id else f'"{run.name}" no longer exists.'


@transaction.atomic
def catch_up(run: Run, *, by: Actor) -> Run:
    """Run these now: the dates of a skipped stretch, or the rest of a period that cannot go on by a restart."""
    enter(by, Role.OPERATOR, run.solution_id, run)
    if reason := why_not_catch_up(run):
        raise Refused(reason)
    assert run.job
    restartable = not (operations.why_not_restart(run) or operations.why_outdated(run))
    if first := run if restartable else Run.objects.holding().filter(job=run.job).first():
        raise Refused(f"Restart or dismiss run {first.pk} first: its date comes before these.")
    started = _begin(run.job, dates_not_run(run), by)
    taken_over = f"{by.name} had its remaining dates run, from run {started.pk} on."
    if run.status == Status.SKIPPED:
        run.change(dismissed_at=timezone.now(), dismissal_note=taken_over)
    run.change(later_dates=[])
    transitions.note(run, taken_over)
    return started


def _begin(job: Job, dates: Sequence[date], by: Actor) -> Run:
    if len(dates) > MOST_DATES:
        raise Refused(f"A period has at most {MOST_DATES:,} dates. Run these for a period, a part at a time.")
    run = operations.start(job, by=by, business_date=dates[0])
    if len(dates) > 1:
        run.change(period=run.pk, later_dates=[day.isoformat() for day in dates[1:]])
        by.record("began a period with", run, run.solution_id, after={"later_dates": run.later_dates})
    return run


@transitions.ended.add
def _go_on(run: Run) -> None:
    if run.status == Status.SUCCEEDED and run.later_dates and run.job:
        day, *later = run.later_dates
        following = operations.launch_unattended(run.job, date.fromisoformat(day), run.started_by)
        following.change(period=run.period, later_dates=later)
        run.change(later_dates=[])
