"""Publishing and cancelling schedules."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from itertools import islice
from typing import Any

from django.db import transaction
from django.utils import timezone
from django_q.models import Schedule as Timer

from streams.definitions.access import Actor, enter
from streams.definitions.errors import Refused
from streams.definitions.models import Activity, Job, Role, Stream
from streams.engine.contract import Json
from streams.runs.kinds import streams_of
from streams.runs.models import Run, Schedule
from streams.runs.schedules import calendar

FIRE = "streams.runs.schedules.firing.fire"

# Each gives, by id, the reason why some of these jobs cannot have a schedule.
before_schedule: list[Callable[[Sequence[Job]], dict[int, str]]] = []


def next_times(rule: Json, published_at: datetime | None = None, how_many: int = 5) -> list[datetime]:
    now = timezone.now()
    return list(islice(calendar.slots(rule, published_at or now, now), how_many))


@transaction.atomic
def publish_schedule(job: Job, rule: Any, *, by: Actor) -> Schedule:
    rule = _prepare(job, rule, by)
    schedule = Schedule.objects.filter(job=job.pk).first() or Schedule(job_id=job.pk)
    if schedule.published_at and schedule.rule == rule and not schedule.error:
        return schedule
    if not (upcoming := next_times(rule, how_many=1)):
        raise Refused("This schedule has no time in the future. Check its end.")
    before = schedule.rule if schedule.published_at else None
    schedule.rule, schedule.published_at, schedule.error = rule, timezone.now(), ""
    schedule.save()
    arm(schedule, upcoming[0])
    schedule.refresh_from_db()
    if not schedule.holds_after_failure:
        _release(job)
    by.record("scheduled", job, job.solution_id, before, rule)
    return schedule


@transaction.atomic
def draft_schedule(job: Job, rule: Any, *, by: Actor) -> Schedule:
    """Store a rule that waits to be published. A published schedule stays so only if its rule is the same."""
    store_drafts({job: _prepare(job, rule, by)}, by)
    return Schedule.objects.get(job=job.pk)


def store_drafts(rules: Mapping[Job, Json], by: Actor) -> list[Job]:
    """For operations that hold the solution's lock, and have checked the rules. Gives the jobs that were published."""
    held = {schedule.job_id: schedule for schedule in Schedule.objects.filter(job__in=[job.pk for job in rules])}
    new, activity, unpublished = [], [], []
    for job, rule in rules.items():
        schedule = held.get(job.pk)
        if schedule and schedule.rule == rule:
            continue
        activity.append(by.activity("drafted a schedule for", job, job.solution_id, schedule and schedule.rule, rule))
        if schedule is None:
            new.append(Schedule(job_id=job.pk, rule=rule))
            continue
        if schedule.published_at:
            unpublished.append(job)
        schedule.rule, schedule.published_at = rule, None
        schedule.save()
        arm(schedule, None)
    Schedule.objects.bulk_create(new)
    Activity.objects.bulk_create(activity)
    return unpublished


def why_not_schedule(jobs: Sequence[Job]) -> dict[int, str]:
    """By id, for those that cannot have a schedule. The jobs have been read under the solution's lock."""
    reasons = {}
    for job in jobs:
        streams = [job] if isinstance(job, Stream) else streams_of(job)
        if unfinished := " ".join(filter(None, (stream.why_unfinished for stream in streams))):
            reasons[job.pk] = unfinished
    for rule in before_schedule:
        reasons |= rule(jobs)
    return reasons


@transaction.atomic
def cancel_schedule(job: Job, *, by: Actor) -> None:
    enter(by, Role.OPERATOR, job.solution_id, job)
    schedule = Schedule.objects.filter(job=job.pk).first()
    if schedule is None:
        raise Refused(f'"{job}" has no schedule.')
    by.record("cancelled the schedule of", job, job.solution_id, before=schedule.rule)
    remove_schedule(job)


def remove_schedule(job: Job) -> None:
    """For operations that hold the solution's lock."""
    Timer.objects.filter(pk__in=Schedule.objects.filter(job=job.pk).values("timer")).delete()
    Schedule.objects.filter(job=job.pk).delete()
    _release(job)


def arm(schedule: Schedule, due: datetime | None) -> None:
    """Have django-q2 fire the schedule once, at a time of our choosing. Its own repeats drift, and know one zone."""
    if schedule.timer_id and due:
        Timer.objects.filter(pk=schedule.timer_id).update(next_run=due, repeats=1)
    elif due:
        once = {"schedule_type": Timer.ONCE, "repeats": 1, "intended_date_kwarg": "due"}
        schedule.timer = Timer.objects.create(func=FIRE, args=str(schedule.pk), next_run=due, **once)
        schedule.save(update_fields=["timer"])
    elif schedule.timer_id:
        Timer.objects.filter(pk=schedule.timer_id).delete()


def _prepare(job: Job, rule: Any, by: Actor) -> Json:
    from streams.runs.schedules.rule import checked_rule

    enter(by, Role.OPERATOR, job.solution_id, job)
    checked = checked_rule(rule)
    if reasons := why_not_schedule([job]):
        raise Refused(reasons[job.pk])
    return checked


def _release(job: Job) -> None:
    Run.objects.holding().filter(job=job.pk).update(holds=False)
