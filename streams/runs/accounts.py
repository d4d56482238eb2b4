"""Reads a stream's audit: each step's accounts by element, and their totals by business date."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from django.db.models import BigIntegerField, Count, Q, QuerySet, Sum
from django.db.models.fields.json import KT
from django.db.models.functions import Cast

from streams.definitions.models import Stream
from streams.engine.contract import Tally
from streams.runs.models import Audit, Status, Step


@dataclass
class Line(Tally):
    element: str = ""
    files: Sequence[str] = ()  # What a source read, or a target wrote.

    @property
    def balanced(self) -> bool:
        return self.summarises or self.entered == self.out + self.filtered + self.duplicates + self.rejected


@dataclass
class Day:
    day: date
    runs: int
    read: int
    reprocessed: int  # Apart from `read`, as these records have been read before.
    rejected: int
    written: int


def audited_steps(stream: Stream) -> QuerySet[Step]:
    """Those whose data is in place. An audit is stored a moment earlier, with the intent to commit."""
    return Step.objects.filter(audit__stream=stream, status=Status.SUCCEEDED)


def lines_of(audit: Audit) -> list[Line]:
    return [
        Line(**tally, files=audit.read.get(tally["element"]) or audit.written.get(tally["element"], []))
        for tally in audit.tallies
    ]


def days_of(steps: QuerySet[Step]) -> list[Day]:
    again = Q(options__has_key="reprocess")

    def total(name: str, only: Q | None = None) -> Sum:
        return Sum(Cast(KT(f"counts__{name}"), BigIntegerField()), filter=only, default=0)

    # Neither a load that was taken back counts, nor the work of taking it back.
    steps = steps.filter(taken_back_in=None).exclude(options__has_key="take_back")
    rows = steps.values_list("audit__business_date").order_by("audit__business_date")
    rows = rows.annotate(runs=Count("run", distinct=True), read=total("read", ~again), again=total("read", again))
    rows = rows.annotate(rejected=total("rejected"), written=total("written"))
    return [Day(row[0], *map(int, row[1:])) for row in rows]
