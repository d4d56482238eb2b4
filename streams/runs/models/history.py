"""Runs, their steps, and what they reported."""

from datetime import timedelta
from typing import Any

from django.db import models
from django.db.models import Q
from django.utils import timezone

from streams.definitions.models import DEFAULT_POOL, LONGEST_NAME, Job, Solution, Stream


class Status(models.TextChoices):
    PENDING = "pending"
    QUEUED = "queued"
    RUNNING = "running"
    STOPPING = "stopping"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    STOPPED = "stopped"
    CANCELLED = "cancelled"
    SKIPPED = "skipped"


LIVE = (Status.QUEUED, Status.RUNNING, Status.STOPPING)


class Timed(models.Model):
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        abstract = True

    def change(self, **values: Any) -> None:
        """Set and store only these fields. Others, such as the heartbeat, may have moved on since the row was read."""
        for name, value in values.items():
            setattr(self, name, value)
        self.save(update_fields=values)

    @property
    def duration(self) -> timedelta | None:
        return (self.finished_at or timezone.now()) - self.started_at if self.started_at else None


def outcome(status: str, rejected: int) -> str:
    return f"{status}, {rejected:,} rejected" if status == Status.SUCCEEDED and rejected else str(status)


class RunQuerySet(models.QuerySet["Run"]):
    def live(self) -> "RunQuerySet":
        return self.filter(status__in=LIVE)

    def holding(self) -> "RunQuerySet":
        """The failures that hold their job's schedule."""
        return self.filter(holds=True)


class Run(Timed):
    class Skip(models.TextChoices):
        HELD = "held", "the schedule was held after a failure"
        OVERLAP = "overlap", "an earlier run was still going"
        MISSED = "missed", "Headrace was down"

    solution = models.ForeignKey(Solution, models.CASCADE, related_name="runs")
    # History outlives its job, under the name that it ran with.
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="runs", db_index=False)
    name = models.CharField(max_length=LONGEST_NAME)
    purpose = models.CharField(max_length=20, blank=True)  # Empty for an ordinary run.
    status = models.CharField(max_length=10, choices=Status.choices, default=Status.QUEUED)
    detail = models.TextField(blank=True)  # Why it failed, was skipped or waits.
    attempt = models.PositiveIntegerField(default=1)
    business_date = models.DateField()
    rejected = models.PositiveBigIntegerField(default=0)
    started_by = models.CharField(max_length=200)
    created_at = models.DateTimeField(default=timezone.now)
    queued_at = models.DateTimeField(default=timezone.now)  # Of this attempt.

    slot = models.DateTimeField(null=True)
    # A skipped run stands for a stretch of slots, from `slot` to `last_slot`.
    skip_reason = models.CharField(max_length=10, choices=Skip.choices, blank=True)
    last_slot = models.DateTimeField(null=True)
    slot_count = models.PositiveIntegerField(default=0)
    skipped_dates = models.JSONField(default=list)

    period = models.BigIntegerField(null=True)  # Of a run for one of several dates: the id of the first such run.
    later_dates = models.JSONField(default=list)  # To be run once this one has succeeded.

    holds = models.BooleanField(default=False)
    dismissed_at = models.DateTimeField(null=True)
    dismissal_note = models.TextField(blank=True)

    # A live run either has an owner, whose every write checks the token, or waits in the queue of `pool`.
    token = models.CharField(max_length=32, blank=True)
    owner = models.JSONField(null=True)
    heartbeat_at = models.DateTimeField(null=True)
    stop_as = models.CharField(max_length=10, blank=True)  # While stopping: stopped or cancelled.
    pool = models.CharField(max_length=60, default=DEFAULT_POOL)
    not_before = models.DateTimeField(default=timezone.now)
    message_id = models.BigIntegerField(null=True)

    objects = RunQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(fields=["job"], condition=Q(status__in=LIVE), name="one_live_run_per_job"),
            models.UniqueConstraint(fields=["job", "slot"], condition=Q(slot__isnull=False), name="one_run_per_slot"),
        ]
        indexes = [
            models.Index(fields=["status", "-id"], name="run_by_status"),
            models.Index(fields=["job", "-id"], name="run_by_job"),
            models.Index(fields=["job"], condition=Q(holds=True), name="run_holding"),
            # A member's lists also ask for the solution, by whose index alone SQLite would read all its runs.
            models.Index(fields=["solution", "status", "-id"], name="run_by_solution_status"),
            models.Index(fields=["solution", "job", "-id"], name="run_by_solution_job"),
            models.Index(fields=["solution", "rejected"], name="run_with_rejects"),
        ]

    def __str__(self) -> str:
        return f"{self.name}, run {self.pk}"

    @property
    def outcome(self) -> str:
        return outcome(self.status, self.rejected)

    @property
    def is_live(self) -> bool:
        return self.status in LIVE

    def current_steps(self) -> list["Step"]:
        """One step for each position, without those that a restart or a retry took the place of."""
        return [step for step in self.steps.all() if not step.superseded]


class Step(Timed):
    run = models.ForeignKey(Run, models.CASCADE, related_name="steps")
    position = models.PositiveIntegerField()
    stream = models.ForeignKey(Stream, models.SET_NULL, null=True, related_name="steps", db_index=False)
    name = models.CharField(max_length=2 * LONGEST_NAME + 2)
    part = models.CharField(max_length=40, blank=True)  # Which of a stream's several steps this is.
    options = models.JSONField(default=dict)
    status = models.CharField(max_length=10, choices=Status.choices, default=Status.PENDING)
    detail = models.TextField(blank=True)
    # What an operator can decide on after a failure: `rejects` by reason, or `changed_files`.
    trouble = models.JSONField(default=dict)
    progress = models.CharField(max_length=200, blank=True)
    counts = models.JSONField(default=dict)
    attempt = models.PositiveIntegerField(default=1)
    retry = models.PositiveIntegerField(default=0)
    superseded = models.BooleanField(default=False)
    version = models.PositiveIntegerField(null=True)
    # Running steps that share this wait for each other, even if their streams differ.
    exclusive = models.CharField(max_length=40, blank=True)
    taken_back_in = models.BigIntegerField(null=True)  # The number of the run that undid it.

    class Meta:
        ordering = ["position", "id"]
        constraints = [
            models.UniqueConstraint(
                fields=["stream"], condition=Q(status=Status.RUNNING), name="one_running_step_per_stream"
            ),
            models.UniqueConstraint(
                fields=["exclusive"], condition=Q(status=Status.RUNNING) & ~Q(exclusive=""), name="one_exclusive_step"
            ),
        ]
        indexes = [models.Index(fields=["stream", "-id"], name="step_by_stream")]

    def __str__(self) -> str:
        return self.name

    @property
    def outcome(self) -> str:
        return "taken back" if self.taken_back_in else outcome(self.status, self.counts.get("rejected", 0))


class Audit(models.Model):
    """A step's accounts, committed with its data."""

    step = models.OneToOneField(Step, models.CASCADE, primary_key=True, related_name="audit")
    # The step's and its run's, so that a month's totals need not look at all of a stream's history.
    stream = models.ForeignKey(Stream, models.SET_NULL, null=True, related_name="+", db_index=False)
    business_date = models.DateField()
    tallies = models.JSONField()  # A list in the pipeline's order: each has `element` and the fields of a Tally.
    read = models.JSONField()  # Source to the names of its files.
    written = models.JSONField()  # Target to the names of its outputs.

    class Meta:
        indexes = [models.Index(fields=["stream", "business_date", "step"], name="audit_by_date")]

    def __str__(self) -> str:
        return f"Audit of step {self.pk}"


class Event(models.Model):
    """A line of a run's log. Its kind is a status that the run reached, something else worth hearing of, or text."""

    LOG, OUTPUT, STEP = "log", "output", "step"
    NO_FILE, HELD = "no_file", "held"

    run = models.ForeignKey(Run, models.CASCADE, related_name="events")
    step = models.ForeignKey(Step, models.CASCADE, null=True, related_name="events")
    at = models.DateTimeField(default=timezone.now)
    attempt = models.PositiveIntegerField()
    kind = models.CharField(max_length=20)
    level = models.CharField(max_length=10, default="info")
    element = models.CharField(max_length=100, blank=True)
    message = models.TextField()
    # Notifications clear this. A high-water mark would miss events whose transactions commit out of order.
    unannounced = models.BooleanField(default=False)

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["id"], condition=Q(unannounced=True), name="event_unannounced")]

    def __str__(self) -> str:
        return self.message
