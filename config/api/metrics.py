"""Prometheus's text format, with the caller's solutions only."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import Any

from django.db.models import Count, Min, OuterRef, Subquery
from django.http import HttpResponse
from django.utils import timezone

from streams.corrections.models import UNSETTLED, Correction
from streams.definitions.access import Actor
from streams.definitions.api.routing import Call
from streams.definitions.models import Job, Solution
from streams.runs.models import LIVE, Run, Status
from streams.runs.pools import pools_seen_by

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"
ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
# All are gauges. A counter could not be one, as old runs are pruned.
GAUGES = {
    "runs": ("solution status", "Runs that are kept."),
    "last_success_duration_seconds": ("solution name", "How long the last succeeded run of a stream or group took."),
    "last_success_timestamp_seconds": ("solution name", "When it finished."),
    "queue_age_seconds": ("pool", "How long the oldest run that is due has waited for a worker."),
    "worker_slots": ("pool", "How many runs the live workers take at a time."),
    "held_schedules": ("solution", "Schedules that a failed run holds."),
    "open_corrections": ("solution", "Rejected records that are open, or queued for reprocessing."),
}


def metrics(call: Call) -> HttpResponse:
    lines = []
    for name, samples in _samples(call.by):
        labels, text = GAUGES[name]
        lines += [f"# HELP headrace_{name} {text}", f"# TYPE headrace_{name} gauge"]
        for *values, number in samples:
            pairs = (f'{key}="{value.translate(ESCAPES)}"' for key, value in zip(labels.split(), values, strict=True))
            shown = number.total_seconds() if isinstance(number, timedelta) else number
            lines.append(f"headrace_{name}{{{','.join(pairs)}}} {shown}")
    return HttpResponse("\n".join(lines) + "\n", MEDIA_TYPE)


def _samples(actor: Actor) -> Iterator[tuple[str, Iterable[tuple[Any, ...]]]]:
    names = dict(actor.scope(Solution.objects.all(), "pk").values_list("pk", "name"))
    runs, now = actor.scope(Run.objects.order_by()), timezone.now()

    def by_solution(rows: Any, number: Any) -> list[tuple[str, Any]]:
        """A series with nothing to count is 0, and not absent, so that an alert on it can end."""
        found = dict(rows.values_list("solution").annotate(number=number))
        return [(name, found.get(pk) or 0) for pk, name in names.items()]

    counts = {(pk, status): count for pk, status, count in runs.values_list("solution", "status").annotate(Count("pk"))}
    statuses = [status for status in Status.values if status != Status.PENDING]
    yield "runs", [(name, each, counts.get((pk, each), 0)) for pk, name in names.items() for each in statuses]

    latest = Run.objects.filter(job=OuterRef("pk"), status=Status.SUCCEEDED, purpose="").order_by("-pk").values("pk")
    last_runs = actor.scope(Job.objects.order_by()).annotate(last=Subquery(latest[:1])).values("last")
    timed = Run.objects.filter(pk__in=last_runs, started_at__isnull=False)
    last: list[Any] = list(timed.values_list("solution__name", "job__name", "started_at", "finished_at"))
    yield "last_success_duration_seconds", [(*job, end - start) for *job, start, end in last]
    yield "last_success_timestamp_seconds", [(*job, end.timestamp()) for *job, _, end in last]

    pools = pools_seen_by(actor)
    waiting = runs.filter(status__in=LIVE, token="", not_before__lte=now)
    oldest = dict(waiting.values_list("pool").annotate(Min("not_before")))
    yield "queue_age_seconds", [(pool.name, now - oldest.get(pool.name, now)) for pool in pools]
    yield "worker_slots", [(pool.name, pool.slots) for pool in pools]
    yield "held_schedules", by_solution(runs.filter(holds=True), Count("job", distinct=True))
    yield "open_corrections", by_solution(actor.scope(Correction.objects.filter(status__in=UNSETTLED)), Count("pk"))
