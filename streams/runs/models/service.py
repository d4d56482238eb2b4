"""Schedules and workers."""

from datetime import datetime, timedelta

from django.db import models
from django.utils import timezone

from streams.definitions.models import Job

HEARTBEAT = timedelta(seconds=3)
LOST_AFTER = timedelta(seconds=20)


class Schedule(models.Model):
    job = models.OneToOneField(Job, models.CASCADE, related_name="schedule")
    rule = models.JSONField()  # As in the export document.
    published_at = models.DateTimeField(null=True)  # "Every N" counts from this day, unless the rule has a start.
    timer = models.OneToOneField("django_q.Schedule", models.SET_NULL, null=True, related_name="+")
    error = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"Schedule of {self.job}"

    @property
    def next_at(self) -> datetime | None:
        return self.timer.next_run if self.timer else None

    @property
    def holds_after_failure(self) -> bool:
        return self.published_at is not None and bool(self.rule.get("hold", True))


class WorkerQuerySet(models.QuerySet["Worker"]):
    def alive(self) -> "WorkerQuerySet":
        return self.filter(seen_at__gt=timezone.now() - LOST_AFTER)


class Worker(models.Model):
    """One `worker` or `serve` command, which runs several steps at a time for one pool."""

    pool = models.CharField(max_length=60)
    host = models.CharField(max_length=255)
    pid = models.PositiveIntegerField("process")
    process = models.JSONField()
    disk = models.CharField(max_length=40, blank=True)
    slots = models.PositiveIntegerField("runs at a time")
    started_at = models.DateTimeField(default=timezone.now)
    seen_at = models.DateTimeField("last heartbeat", default=timezone.now)

    objects = WorkerQuerySet.as_manager()

    class Meta:
        ordering = ["pool", "host", "pid"]

    def __str__(self) -> str:
        return f"{self.host}:{self.pid}"
