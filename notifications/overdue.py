"""Finds runs that have been queued or running for longer than a subscriber allows."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from notifications import notices
from notifications.audience import Audience, Recipient
from notifications.folding import News, tell
from notifications.models import Kind, Reminder, Subscription
from streams.definitions.access import SERVICE, enter
from streams.definitions.models import Role
from streams.runs.models import Run, Status, Step

MINUTE = timedelta(minutes=1)


def remind(now: datetime | None = None) -> None:
    now = now or timezone.now()
    late = Run.objects.live().filter(queued_at__lte=now - MINUTE).select_related("solution")
    audiences: dict[int, Audience] = {}
    for run in list(late):
        audience = audiences.setdefault(run.solution_id, Audience(run.solution_id))
        if not any(_untold(run, audience, now)):
            continue
        with transaction.atomic():
            enter(SERVICE, Role.OPERATOR, run.solution_id)
            for current in late.filter(pk=run.pk):
                for recipient, news in _untold(current, Audience(run.solution_id), now):
                    Reminder.objects.create(run=current, attempt=current.attempt, recipient=recipient.key)
                    tell(recipient, news)


def _untold(run: Run, audience: Audience, now: datetime) -> Iterator[tuple[Recipient, News]]:
    if not any(Kind.OVERDUE in subscription.events for subscription in audience.subscriptions):
        return
    step = Step.objects.filter(run=run, status=Status.RUNNING).first()
    # A grouped stream is late by its own step's time, whatever the streams before it took.
    starts = {step.stream_id: step.started_at} if step else {}
    starts |= {None: run.queued_at, run.job_id: run.queued_at}

    def is_late(subscription: Subscription) -> bool:
        start = starts.get(subscription.job_id)
        return start is not None and now - start >= subscription.overdue_minutes * MINUTE

    recipients = audience.where(Kind.OVERDUE, is_late)
    told = set(Reminder.objects.filter(run=run, attempt=run.attempt).values_list("recipient", flat=True))
    if untold := [recipient for key, recipient in recipients.items() if key not in told]:
        notice = notices.about_run(run, Kind.OVERDUE, _how_late(run, step, now), step=step, at=now, attempt=run.attempt)
        yield from ((recipient, News(Kind.OVERDUE, run, list(starts), notice, now)) for recipient in untold)


def _how_late(run: Run, step: Step | None, now: datetime) -> str:
    text = f"The run is still {run.status}, {(now - run.queued_at) // MINUTE:,} min after it was queued."
    if step and step.started_at:
        text += f' "{step}" has been running for {(now - step.started_at) // MINUTE:,} min.'
    elif run.status == Status.QUEUED:
        text += f' No worker of the pool "{run.pool}" has taken it.'
    return f"{text} {run.detail}".strip()
