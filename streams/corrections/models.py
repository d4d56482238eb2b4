"""Rejected records and their history. Rows name runs and steps by number, so that they outlive pruned history."""

from collections.abc import Iterable
from datetime import date
from functools import lru_cache
from hashlib import sha256
from typing import Any

import orjson
from django.db import models
from django.db.models import Q
from django.db.models.expressions import RawSQL
from django.utils import timezone

from streams.definitions.models import Solution
from streams.engine.contract import Json, Record
from streams.runs.models import Run

# A record, or the text of a malformed line.
Content = Record | str
RAW = "raw"


def packed(value: Any) -> str:
    """JSON text, which any database stores: it escapes NUL."""
    return orjson.dumps(value).decode()


def fields_of(content: Content) -> Record:
    """What can be edited. A malformed line has a single field."""
    return {RAW: content} if isinstance(content, str) else content


@lru_cache(maxsize=256)
def unpacked_layout(text: str) -> Json | None:
    """Records that share a layout get the same object, which is then sent to the engine once."""
    return orjson.loads(text)


@lru_cache(maxsize=1024)
def error_key(cause: str) -> str:
    return sha256(cause.encode(errors="replace")).hexdigest()[:16]


class State(models.TextChoices):
    OPEN = "open"
    QUEUED = "queued"
    RESOLVED = "resolved"  # Delivered; or, for a whole record, no longer missing from any output.
    DISCARDED = "discarded"


UNSETTLED = (State.OPEN, State.QUEUED)


class Reprocessing(models.Model):
    """A request to reprocess entries. It takes one run for each of their business dates, oldest first."""

    solution = models.ForeignKey(Solution, models.CASCADE, related_name="+")
    owner = models.CharField(max_length=40)
    requested_by = models.CharField(max_length=200)
    later_streams = models.BooleanField()
    restored_dates = models.JSONField(default=list)  # Further dates to run, as the others overwrite their output.
    run = models.OneToOneField(Run, models.SET_NULL, null=True, related_name="+")  # The latest.

    def __str__(self) -> str:
        return f"Reprocessing {self.pk}"


class CorrectionQuerySet(models.QuerySet["Correction"]):
    def unsettled(self) -> "CorrectionQuerySet":
        """Open, or queued for reprocessing: some target still lacks the record."""
        return self.filter(status__in=UNSETTLED)

    def among(self, ids: Iterable[int]) -> "CorrectionQuerySet":
        """The ids are written into the statement: SQLite limits parameters, and the ORM is slow over each one."""
        return self.filter(pk__in=RawSQL(",".join(f"{pk:d}" for pk in ids) or "null", []))

    def whole(self) -> "CorrectionQuerySet":
        return self.exclude(fingerprint="")

    def whole_of(self, owner: str) -> "CorrectionQuerySet":
        """By id, so that rows are read in their order on disk and not in that of their fingerprints."""
        return self.filter(pk__in=Correction.objects.filter(owner=owner).whole().values("pk"))

    def incremental(self) -> "CorrectionQuerySet":
        return self.filter(fingerprint="")

    def search(self, text: str) -> "CorrectionQuerySet":
        in_record, text = Q(content_json__icontains=packed(text)[1:-1]), text.replace("\0", "\ufffd")
        return self.filter(in_record | Q(reason__icontains=text) | Q(file__icontains=text))


class Correction(models.Model):
    solution = models.ForeignKey(Solution, models.CASCADE, related_name="corrections", db_index=False)
    owner = models.CharField(max_length=40)  # As for ledgers: see `owners`.
    status = models.CharField(max_length=10, choices=State.choices, default=State.OPEN)

    element = models.CharField(max_length=120)
    cause = models.TextField()
    error = models.CharField(max_length=16)  # Stands for the cause, which may be too long for an index or a link.
    reason = models.TextField()
    field = models.TextField(blank=True)
    file = models.TextField(blank=True)
    line = models.BigIntegerField(null=True)

    # Text and not jsonb, which would sort the fields and refuse NUL.
    content_json = models.TextField()
    original_json = models.TextField(blank=True)  # Empty until the content first changes.
    layout_json = models.TextField()
    edited = models.BooleanField(default=False)
    fingerprint = models.CharField(max_length=64, blank=True)  # Empty for an incremental record.

    business_date = models.DateField()  # Of the run that first rejected it.
    # The business dates whose output lacks the record, oldest first and apart by spaces. Only whole ones have several.
    dates = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    run_number = models.BigIntegerField()
    step_number = models.BigIntegerField(db_index=True)
    arrival = models.BigIntegerField(default=0)  # See `merges`.
    # The entry from which this one branched, when a reprocessed record was rejected at several elements.
    parent_number = models.BigIntegerField(null=True)
    # Set from queueing until a run has dealt with the entry, so that a restart finds those that were unlocked.
    reprocessing_number = models.BigIntegerField(null=True)

    objects = CorrectionQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["owner", "element", "fingerprint"], condition=~Q(fingerprint=""), name="one_entry_per_record"
            )
        ]
        indexes = [
            models.Index(fields=["owner", "status", "element", "error"], name="correction_by_error"),
            models.Index(fields=["status", "solution", "owner"], name="correction_by_status"),
        ]

    def __str__(self) -> str:
        return f"Correction {self.pk}"

    @property
    def content(self) -> Content:
        return orjson.loads(self.content_json)

    @property
    def original(self) -> Content:
        return orjson.loads(self.original_json or self.content_json)

    @property
    def record(self) -> Record:
        return content if isinstance(content := self.content, dict) else {}

    @property
    def raw(self) -> str | None:
        return content if isinstance(content := self.content, str) else None

    @property
    def fields(self) -> Record:
        return fields_of(self.content)

    @property
    def revision(self) -> str:
        return sha256(self.content_json.encode()).hexdigest()[:16]

    @property
    def is_whole(self) -> bool:
        return bool(self.fingerprint)

    @property
    def business_dates(self) -> list[date]:
        return list(map(date.fromisoformat, self.dates.split()))


class Change(models.Model):
    """Something that a person or a run did to an entry."""

    class Action(models.TextChoices):
        EDITED = "edited"
        DISCARDED = "discarded"
        REOPENED = "reopened"
        DELIVERED = "delivered"
        REJECTED = "rejected", "Rejected again"  # Targets on other branches may have got the record.
        CLOSED = "closed"

    correction = models.ForeignKey(Correction, models.CASCADE, related_name="changes")
    at = models.DateTimeField(default=timezone.now)
    actor = models.CharField(max_length=200)
    action = models.CharField(max_length=10, choices=Action.choices)
    note = models.TextField(blank=True)
    # An edit: the changed fields, or the line. A further reject: `element`, `reason` and `content`, and before it
    # also `cause`, `field` and `layout`, which is all that is needed to put the entry back.
    before_json = models.TextField(default="null")
    after_json = models.TextField(default="null")
    run_number = models.BigIntegerField(null=True)
    step_number = models.BigIntegerField(null=True)

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["step_number"], condition=Q(step_number__isnull=False), name="change_by_step")]

    def __str__(self) -> str:
        return f"{self.get_action_display()} by {self.actor}"

    @property
    def before(self) -> Any:
        return orjson.loads(self.before_json)

    @property
    def after(self) -> Any:
        return orjson.loads(self.after_json)
