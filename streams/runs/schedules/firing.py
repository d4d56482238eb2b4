"""Turns due slots into runs, or records why not."""

import logging
from collections.abc import Sequence
from datetime import date, datetime, timedelta

from django.db import DatabaseError, transaction
from django.utils import timezone
from django_q.models import Schedule as Timer

from streams.definitions.access import SERVICE, enter
from streams.definitions.models import Job, Role
from streams.runs import operations, queue
from streams.runs.models import Run, Schedule, Status
from streams.runs.schedules import calendar
from streams.runs.schedules.operations import arm
from streams.runs.transitions import note

logger = logging.getLogger(__name__)

STARTED_BY = "schedule"


def fire_due_slots() -> None:
    from django_q.scheduler import scheduler

    broker = queue.Broker()
    # Looked at first, because the scheduler takes the write lock even when it has nothing to do.
    if Timer.objects.filter(repeats=1, next_run__lt=timezone.now()).exists():
        scheduler(broker)
    inbox = queue.Inbox(broker)
    while isinstance(task := inbox.get(), dict):
        fire(*task["args"], **task["kwargs"])
        broker.acknowledge(task["ack_id"])


def rearm_forgotten_timers() -> None:
    """A timer whose message was lost fires again. Firing twice for one time does nothing."""
    Timer.objects.filter(repeats=0, next_run__lt=timezone.now() - timedelta(minutes=1)).update(repeats=1)


def fire(schedule_id: int, due: str, now: datetime | None = None) -> None:
    schedules = Schedule.objects.filter(pk=schedule_id)
    try:
        with transaction.atomic():
            for solution_id in schedules.values_list("job__solution", flat=True):
                enter(SERVICE, Role.OPERATOR, solution_id)
            schedule = schedules.select_related("job", "timer").first()
            if schedule and schedule.next_at == datetime.fromisoformat(due):
                _fire(schedule, now or timezone.now())
    except DatabaseError:
        raise
    except Exception as error:
        logger.exception("Schedule %s could not be fired", schedule_id)
        schedules.update(error=f"This schedule could not be fired: {error!r}. Publish it again.")


def _fire(schedule: Schedule, now: datetime) -> None:
    assert schedule.next_at is not None
    assert schedule.published_at is not None
    job, due, upcoming = schedule.job, [schedule.next_at], None
    for slot in calendar.slots(schedule.rule, schedule.published_at, schedule.next_at):
        if slot > now:
            upcoming = slot
            break
        due.append(slot)
    arm(schedule, upcoming)
    if schedule.error:
        Schedule.objects.filter(pk=schedule.pk).update(error="")
    zone = calendar.zone_of(schedule.rule)
    dates = [slot.astimezone(zone).date() for slot in due]
    if Run.objects.filter(job=job, slot__in=(due[0], due[-1])).exists():
        return
    if Run.objects.holding().filter(job=job).exists():
        _skip(job, due, dates, Run.Skip.HELD)
        return
    if len(due) > 1:
        _skip(job, due[:-1], dates[:-1], Run.Skip.MISSED)
    if operations.before_start.reasons(job) or operations.why_busy(job.pk):
        _skip(job, due[-1:], dates[-1:], Run.Skip.OVERLAP)
    else:
        operations.launch_unattended(job, dates[-1], STARTED_BY, slot=due[-1])


def _skip(job: Job, slots: Sequence[datetime], dates: Sequence[date], reason: Run.Skip) -> None:
    stretch = Run.objects.filter(job=job, slot__isnull=False).first()
    is_new = stretch is None or stretch.skip_reason != reason or stretch.dismissed_at is not None
    if stretch is None or is_new:
        stretch = Run(solution_id=job.solution_id, job=job, name=job.name, status=Status.SKIPPED, skip_reason=reason)
        stretch.started_by, stretch.slot, stretch.business_date = STARTED_BY, slots[0], dates[0]
    stretch.slot_count += len(slots)
    stretch.last_slot, stretch.finished_at = slots[-1], timezone.now()
    stretch.skipped_dates = sorted({*stretch.skipped_dates, *(day.isoformat() for day in set(dates))})
    counted = "1 slot was" if stretch.slot_count == 1 else f"{stretch.slot_count:,} slots were"
    stretch.detail = f"{counted} skipped: {reason.label}."
    stretch.save()
    if is_new:
        note(stretch, stretch.detail, kind=Status.SKIPPED, level="warning", announce=True)
