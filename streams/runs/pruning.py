"""Removes old history. Ledgers, cursors, keys and corrections name their runs by number, and so are not touched."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from streams.runs import memory
from streams.runs.models import LIVE, Event, Run


def prune() -> None:
    now = timezone.now()
    settled = Run.objects.exclude(status__in=LIVE).filter(holds=False).exclude(steps__stage__isnull=False)
    old_logs = settled.filter(finished_at__lt=now - timedelta(settings.KEEP_LOG_DAYS))
    delete_in_batches(Event.objects.filter(run__in=old_logs), 5000)
    delete_in_batches(settled.filter(finished_at__lt=now - timedelta(settings.KEEP_DAYS)), 100)
    memory.prune_key_cache()


def delete_in_batches(rows: QuerySet[Any], size: int) -> None:
    # Short transactions, as every run waits for SQLite's single writer.
    while batch := list(rows.order_by().values_list("pk", flat=True)[:size]):
        rows.filter(pk__in=batch).delete()
