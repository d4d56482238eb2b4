from functools import cached_property
from typing import Any

from django.db import models
from django.db.models import Q

from streams.definitions.models import Solution
from streams.runs.models import Run, Step
from streams.takeback.footprints import Input, Output

TAKE_BACK = "take_back"  # The key of a step's options that holds what it undoes, and its kind of step.
RELOAD = "reload"
PURPOSE = "take back"


class Trace(models.Model):
    """What taking a step back needs to know. It is stored with the intent, so ids are in the order of the commits."""

    step = models.OneToOneField(Step, models.CASCADE, related_name="trace")
    stage = models.UUIDField()
    read = models.JSONField()
    written = models.JSONField()
    met_steps = models.JSONField()  # Those whose remembered keys made records of this one duplicates.
    # Once it is taken back: until when another step may have seen its output.
    seen_until = models.DateTimeField(null=True)
    # Set if it depends on a load that was taken back, and was left as it is.
    doubt = models.TextField(blank=True)
    doubted_at = models.DateTimeField(null=True)  # Cleared when an operator accepts that.

    class Meta:
        indexes = [
            models.Index(fields=["seen_until"], condition=Q(seen_until__isnull=False), name="trace_taken_back"),
            models.Index(fields=["doubted_at"], condition=Q(doubted_at__isnull=False), name="trace_doubted"),
        ]

    def __str__(self) -> str:
        return f'"{self.step}" in run {self.step.run_id}'

    @cached_property
    def inputs(self) -> list[Input]:
        return [Input(**each) for each in self.read]

    @cached_property
    def outputs(self) -> list[Output]:
        return [Output(**each) for each in self.written]

    @property
    def owners(self) -> set[str]:
        return {each.owner for each in self.inputs} | {each.owner for each in self.outputs}

    @property
    def reprocessed(self) -> bool:
        return "reprocess" in self.step.options

    @property
    def deliveries(self) -> list[str]:
        """What it read for the first time, and so may have been wrong: files, and the sources that have a cursor."""
        names = [line["name"] for each in self.inputs for line in each.ledger]
        return list(dict.fromkeys([*names, *(each.source for each in self.inputs if each.cursor)]))


class Reload(models.Model):
    """A step that was taken back, and whose good input is to be loaded again. Its solution's go one at a time."""

    solution = models.ForeignKey(Solution, models.CASCADE, related_name="+")
    trace = models.OneToOneField(Trace, models.CASCADE, related_name="+")
    requested_by = models.CharField(max_length=200)
    files: Any = models.JSONField()  # By owner.
    writers = models.JSONField()  # The steps whose output it read. It reads what their own reloads write.
    spared = models.JSONField(default=list)  # The owners whose output stays, and which are not loaded again.
    as_then = models.JSONField(default=list)  # By owner and name, the whole sources that leave out later files.
    corrections = models.TextField()  # JSON: what people had made of its rejected records.
    feeds = models.BooleanField()  # It delivered corrected records, and read nothing new.
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="+")
    done = models.BooleanField(default=False)
    obstacle = models.TextField(blank=True)  # Why its run could not be started.

    class Meta:
        ordering = ["trace"]

    def __str__(self) -> str:
        return f"Reload of {self.trace}"


class KeptAside(models.Model):
    """Files that were taken back, until they are deleted."""

    solution = models.ForeignKey(Solution, models.CASCADE, related_name="+")
    item = models.JSONField()
    disk = models.CharField(max_length=40, blank=True)  # Set if they are on one machine's disk.
    until = models.DateTimeField()

    def __str__(self) -> str:
        return f"Files kept until {self.until}"
