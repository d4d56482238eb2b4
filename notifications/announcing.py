"""Turns the events that runs record into messages."""

import logging
import time
from collections.abc import Iterator
from dataclasses import replace

from django.db import DatabaseError, InterfaceError, transaction
from django.db.models import F

from notifications import notices
from notifications.audience import Audience, Recipient
from notifications.folding import News, tell
from notifications.models import Kind, Outage
from streams.definitions.access import SERVICE, enter
from streams.definitions.models import Role
from streams.runs.models import Event, Step

logger = logging.getLogger(__name__)

# Short transactions, as every run waits for SQLite's single writer.
BATCH = 25
BATCH_SECONDS = 0.2


def announce() -> None:
    waiting = Event.objects.filter(unannounced=True).order_by("pk")
    while solution_id := waiting.values_list("run__solution", flat=True).first():
        with transaction.atomic():
            # Read again under the lock, so that each event is announced by one machine, and in its order.
            enter(SERVICE, Role.OPERATOR, solution_id)
            events = list(waiting.filter(run__solution=solution_id).select_related("run__solution", "step")[:BATCH])
            audience, deadline = Audience(solution_id), time.monotonic() + BATCH_SECONDS
            for event in events:
                _announce(event, audience)
                Event.objects.filter(pk=event.pk).update(unannounced=False)
                if time.monotonic() > deadline:
                    break


def _announce(event: Event, audience: Audience) -> None:
    try:
        for recipient, news in _news_of(event, audience):
            tell(recipient, news)
    except (DatabaseError, InterfaceError):
        raise
    except Exception:
        # Tried again, it would stand in front of every later failure for good.
        logger.exception("Event %s of run %s could not be announced", event.pk, event.run_id)


def _news_of(event: Event, audience: Audience) -> Iterator[tuple[Recipient, News]]:
    jobs = {event.run.job_id, event.step.stream_id if event.step else None} - {None}
    if event.kind == Kind.FAILED:
        yield from _failure(event, jobs, audience)
    elif event.kind == Kind.SUCCEEDED:
        yield from _success(event, audience)
    elif event.kind != Kind.HELD and (recipients := audience.of(event.kind, jobs)):  # A hold is told with its failure.
        news = _news(event, jobs)
        yield from ((recipient, news) for recipient in recipients.values())


def _failure(event: Event, jobs: set[int | None], audience: Audience) -> Iterator[tuple[Recipient, News]]:
    run = event.run
    for job in filter(None, jobs):
        outage, _ = Outage.objects.get_or_create(job_id=job, purpose=run.purpose, defaults={"since": event.at})
        Outage.objects.filter(pk=outage.pk).update(failures=F("failures") + 1)
    holds = run.events.filter(kind=Kind.HELD, attempt=event.attempt).exists()
    recipients = (audience.of(Kind.HELD, jobs) if holds else {}) | audience.of(Kind.FAILED, jobs)
    if not recipients:
        return
    news = _news(event, jobs)
    if holds and run.holds:
        headline = f"{news.notice.headline}, and its schedule is held"
        news = replace(news, urgent=True, notice=replace(news.notice, headline=headline))
    yield from ((recipient, news) for recipient in recipients.values())


def _success(event: Event, audience: Audience) -> Iterator[tuple[Recipient, News]]:
    run = event.run
    jobs = {run.job_id, *Step.objects.filter(run=run).values_list("stream", flat=True)} - {None}
    outages = list(Outage.objects.filter(job__in=jobs, purpose=run.purpose).select_related("job").order_by("pk"))
    relieved = {}
    if outages:
        Outage.objects.filter(pk__in=[outage.pk for outage in outages]).delete()
        mended: set[int | None] = {outage.job_id for outage in outages}
        if relieved := audience.of(Kind.RECOVERED, mended):
            news = News(Kind.RECOVERED, run, mended, notices.of_recovery(event, outages), event.at, run.purpose)
            yield from ((recipient, news) for recipient in relieved.values())
    if others := [recipient for key, recipient in audience.of(Kind.SUCCEEDED, jobs).items() if key not in relieved]:
        news = _news(event, jobs)
        yield from ((recipient, news) for recipient in others)


def _news(event: Event, jobs: set[int | None]) -> News:
    run, step = event.run, event.step
    place = "/".join([run.purpose or run.skip_reason, f"{step.stream_id}/{step.part}" if step else "", event.element])
    return News(event.kind, run, jobs, notices.of_event(event, event.kind), event.at, place)
