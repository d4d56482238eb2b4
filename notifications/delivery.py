"""Sends what is in the outbox. A message is marked as sent only once the other side has accepted it."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db.models import F, Q
from django.utils import timezone

from notifications.audience import viewers
from notifications.models import Message, MessageQuerySet
from streams.runs.turn import storable

FIRST_WAIT_SECONDS = 5
LONGEST_WAIT_SECONDS = 300
# While one machine sends a message, no other tries it. If that machine dies, another does after this long.
LEASE = timedelta(minutes=10)
BATCH = 200
LONGEST_ERROR = 1_000


class Undelivered(Exception):
    """This try failed, and a later one may not."""


class Rejected(Undelivered):
    """The other side will never take this message."""


class Unreachable(Undelivered):
    """No message can get through to the other side now."""


def in_flight(now: datetime) -> Q:
    """A machine is sending these: only a lease reaches further ahead than the longest wait."""
    return Q(state=Message.State.WAITING, next_try_at__gt=now + timedelta(seconds=LONGEST_WAIT_SECONDS))


def send_mail(messages: MessageQuerySet | None = None) -> None:
    mails = (Message.objects.all() if messages is None else messages).exclude(address="")
    if not settings.EMAIL_URL or not mails.due(timezone.now()).exists():
        return
    from notifications import smtp

    try:
        with smtp.Session() as session:
            # What an outage has put off goes first, or a recovery would arrive before its failure.
            mails.waiting().filter(awaits_server=True).update(awaits_server=False, next_try_at=timezone.now())
            while batch := list(mails.due(timezone.now()).order_by("pk")[:BATCH]):
                for message in batch:
                    _try(message, session.send)
    except Unreachable as error:
        _put_off(mails, error)


def send_posts(messages: MessageQuerySet | None = None) -> None:
    posts = (Message.objects.all() if messages is None else messages).filter(address="")
    for message in list(posts.due(timezone.now()).order_by("pk").select_related("group")[:BATCH]):
        from notifications import webhook

        try:
            _try(message, webhook.send)
        except Unreachable as error:
            _put_off(posts.filter(group=message.group_id), error)


def _try(message: Message, send: Callable[[Message], None]) -> None:
    this = Message.objects.filter(pk=message.pk)
    claim = {"tries": message.tries + 1, "next_try_at": timezone.now() + LEASE, "awaits_server": False}
    if not this.due(timezone.now()).filter(tries=message.tries).update(**claim):
        return
    ours = this.waiting().filter(tries=message.tries + 1)
    if message.user_number and not viewers(message.solution_id).filter(pk=message.user_number).exists():
        ours.update(state=Message.State.DISCARDED, error="The user is inactive, or may no longer see the solution.")
        return
    try:
        send(message)
    except Rejected as error:
        ours.update(state=Message.State.REFUSED, error=_reason(error))
    except Undelivered as error:
        ours.update(**_later(message.tries, error))
        if isinstance(error, Unreachable):
            raise
    else:
        this.update(state=Message.State.SENT, sent_at=timezone.now(), error="")


def _put_off(messages: MessageQuerySet, error: Unreachable) -> None:
    """One look at a dead server speaks for all that wait for it, so that they do not each wait out a time limit."""
    due = messages.due(timezone.now())
    fewest_tries = due.order_by("tries").values_list("tries", flat=True).first()
    if fewest_tries is not None:
        due.update(tries=F("tries") + 1, awaits_server=True, **_later(fewest_tries, error))


def _later(tries: int, error: Undelivered) -> dict[str, Any]:
    wait = min(FIRST_WAIT_SECONDS * 2 ** min(tries, 10), LONGEST_WAIT_SECONDS)
    return {"error": _reason(error), "next_try_at": timezone.now() + timedelta(seconds=wait)}


def _reason(error: Undelivered) -> str:
    return storable(str(error))[:LONGEST_ERROR]
