"""Putting messages in the outbox, and taking old ones out."""

from dataclasses import asdict
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from notifications.audience import Recipient
from notifications.models import Attachment, Message
from notifications.notices import Notice, one_line
from streams.runs.pruning import delete_in_batches

LONGEST_SUBJECT = 250
KEEP_SETTLED = timedelta(days=30)


def draft(solution_id: int, subject: str, notice: Notice, **fields: Any) -> Message:
    subject = one_line(subject)[:LONGEST_SUBJECT]
    return Message(solution_id=solution_id, subject=subject, notice=asdict(notice), **fields)


def post(recipient: Recipient, notice: Notice, **fields: Any) -> Message:
    solution = recipient.group.solution
    message = draft(solution.pk, f"[{solution}] {notice.headline}", notice, **to(recipient), **fields)
    message.save()
    return message


def to(recipient: Recipient) -> dict[str, Any]:
    return {"address": recipient.address, "group": recipient.group, "user_number": recipient.user_number}


def prune() -> None:
    """Records that have not left stay for ever. A notice that has not is kept as long as the log that it is about."""
    now = timezone.now()
    settled = Q(state__in=(Message.State.SENT, Message.State.DISCARDED), next_try_at__lt=now - KEEP_SETTLED)
    stale = Q(attachment=None, created_at__lt=now - timedelta(settings.KEEP_LOG_DAYS))
    delete_in_batches(Message.objects.filter(settled | stale).only("pk"), 1000)
    delete_in_batches(Attachment.objects.filter(messages=None).only("pk"), 20)
