"""Tells a recipient of something once in a cool-down, and later how often it happened again."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from notifications import notices, outbox
from notifications.audience import Audience, Recipient
from notifications.models import Fold, Kind
from notifications.notices import Notice
from streams.definitions.access import SERVICE, enter
from streams.definitions.models import Role
from streams.runs.models import Event, Run, Status


@dataclass(frozen=True)
class News:
    kind: str
    run: Run
    jobs: Collection[int | None]  # Whose subscribers hear of it, besides the solution's.
    notice: Notice
    at: datetime
    place: str = ""
    urgent: bool = False  # Told even within a cool-down.


def tell(recipient: Recipient, news: News) -> None:
    """For callers that hold the solution's lock."""
    job_id, notice = news.run.job_id, news.notice
    if job_id is None:
        outbox.post(recipient, notice, run=news.run)
        return
    identity = {"job_id": job_id, "recipient": recipient.key, "kind": news.kind, "place": news.place}
    fold = Fold.objects.filter(**identity).first() or Fold(**identity, until=news.at)
    if fold.until > news.at and recipient.group.fold_minutes and not news.urgent:
        fold.count += 1
        fold.latest = {"run": news.run.pk, "jobs": list(news.jobs), "notice": asdict(notice)}
        fold.save()
        return
    if fold.count:
        notice = notice.adding("Repeats", f"It also happened {_tally(fold)}.")
    if news.kind == Kind.RECOVERED:
        _end_failures(fold)
    outbox.post(recipient, notice, run=news.run)
    _cool_down(fold, recipient, news.at)


def tell_counts(now: datetime | None = None) -> None:
    """End the cool-downs that are over."""
    now = now or timezone.now()
    over = Fold.objects.filter(until__lte=now)
    for solution_id in set(over.values_list("job__solution", flat=True)):
        with transaction.atomic():
            enter(SERVICE, Role.OPERATOR, solution_id)
            # Events that still wait may belong to one of these cool-downs.
            if Event.objects.filter(unannounced=True, run__solution=solution_id).exists():
                continue
            audience, folds = Audience(solution_id), over.filter(job__solution=solution_id)
            for number in list(folds.order_by("pk").values_list("pk", flat=True)):
                if fold := folds.filter(pk=number).first():
                    _tell_count(fold, audience, now)


def _tell_count(fold: Fold, audience: Audience, now: datetime) -> None:
    recipient = audience.of(fold.kind, fold.latest["jobs"]).get(fold.recipient) if fold.latest else None
    if recipient is None or fold.latest is None:
        fold.delete()
        return
    latest = Notice(**fold.latest["notice"])
    facts = [fact for fact in latest.facts if fact[0] != "Schedule"]
    notice = replace(latest, headline=f"{latest.headline} ({fold.count:,} more)", facts=facts)
    notice = notice.adding("Repeats", f"It happened {_tally(fold)}. This is the latest.")
    last = Run.objects.filter(job=fold.job_id, purpose="").exclude(status=Status.SKIPPED).first()
    if last:
        notice = notice.adding("Now", f"The newest run, {last.pk}, has the status {last.status}.")
    if fold.kind == Kind.RECOVERED and last and last.status == Status.SUCCEEDED:
        _end_failures(fold)
    notice = notice.adding("Schedule", notices.schedule_state(fold.job_id))
    outbox.post(recipient, notice, run=Run.objects.filter(pk=fold.latest["run"]).first())
    _cool_down(fold, recipient, now)


def _cool_down(fold: Fold, recipient: Recipient, start: datetime) -> None:
    fold.since, fold.until = start, start + timedelta(minutes=recipient.group.fold_minutes)
    fold.count, fold.latest = 0, None
    if fold.pk or recipient.group.fold_minutes:
        fold.save()


def _end_failures(recovery: Fold) -> None:
    """The recovery says how often the job had failed. To one who believes that all is well, a failure is news."""
    Fold.objects.filter(job=recovery.job_id, recipient=recovery.recipient, kind=Kind.FAILED).delete()


def _tally(fold: Fold) -> str:
    return f"{notices.times(fold.count)} since the message about it at {notices.moment(fold.since)}"
