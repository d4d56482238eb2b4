"""What a pipeline carries from run to run. Rows name their run by number, so that they outlive pruned history."""

from typing import Any
from uuid import uuid4

from django.db import models
from django.utils import timezone

from streams.definitions.fields import OrderedJSONField
from streams.definitions.models import Solution
from streams.runs.models.history import Step


class Stage(models.Model):
    """A step's output between its first staged byte and the removal of its last leftover."""

    class State(models.TextChoices):
        STAGING = "staging"
        INTENDED = "intended"  # The point of no return: the stream is blocked until this is committed.
        COMMITTED = "committed"

    id = models.UUIDField(primary_key=True, default=uuid4)
    step = models.OneToOneField(Step, models.PROTECT, related_name="stage")
    type = models.CharField(max_length=20)
    disk = models.CharField(max_length=40, blank=True)  # Set if the staged output is on one machine's disk.
    definition: Any = OrderedJSONField()
    state = models.CharField(max_length=10, choices=State.choices, default=State.STAGING)
    plans: Any = OrderedJSONField(null=True)
    counts = models.JSONField(default=dict)
    error = models.TextField(blank=True)
    tries = models.PositiveIntegerField(default=0)
    retry_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Stage {self.pk.hex}"


class Memory(models.Model):
    solution = models.ForeignKey(Solution, models.CASCADE, related_name="+")
    # Whose pipeline this is: a stream's `owner`, or the like of anything else that has one.
    owner = models.CharField(max_length=40, db_index=True)
    element = models.CharField(max_length=100)
    run_number = models.BigIntegerField()
    step_number = models.BigIntegerField(null=True)  # Empty for an operator's choice.
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True


class LedgerLine(Memory):
    class State(models.TextChoices):
        SEEN = "seen", "seen"
        SKIPPED = "skipped", "skipped by an operator"
        APPROVED = "approved", "to be read"
        TAKEN_BACK = "taken_back", "taken back"

    name = models.TextField()
    digest = models.CharField(max_length=128)
    size = models.BigIntegerField()
    stamp = models.TextField(blank=True)
    records = models.TextField(blank=True, default="")
    state = models.CharField(max_length=10, choices=State.choices, default=State.SEEN)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "element", "name", "digest"], name="one_ledger_line")]

    def __str__(self) -> str:
        return self.name


class Cursor(Memory):
    """Where a source stood after a run. The latest row counts."""

    value: Any = OrderedJSONField()

    def __str__(self) -> str:
        return f"Cursor of {self.element}"


class KeyBatch(Memory):
    """Keys that a `deduplicate` or a merging target remembers: in the database, so that every machine has them."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    business_date = models.DateField()
    content = models.BinaryField()
    first_arrival = models.BigIntegerField(null=True)  # For a target's keys: of the load that merged them.

    def __str__(self) -> str:
        return f"Keys of {self.element}"
