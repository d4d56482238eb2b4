"""Reads the log of a job's runs, a bounded piece at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone

from streams.definitions.models import Job
from streams.runs.models import Event, Run, Step

MOST_EVENTS = 200
MOST_CHARACTERS = 300_000
AT_LEAST = {"warning": ("warning", "error"), "error": ("error",)}


def events_of(job: Job, *, text: str = "", level: str = "", run: int | None = None, since: int = 0) -> QuerySet[Event]:
    """For a stream, also those of the group runs in which it has a step. `since` is the number of a run."""
    own, shared = Run.objects.filter(job=job.pk, pk__gte=since), Step.objects.filter(stream=job.pk, run__gte=since)
    if since and job.kind == Job.Kind.STREAM:
        # Said by id too, which is what the index of a stream's steps holds.
        shared = shared.filter(pk__gte=Step.objects.filter(run=since).order_by("pk").values("pk")[:1])
    if run is not None:
        own, shared = own.filter(pk=run), shared.filter(run=run)
    events = Event.objects.filter(run__in=own.order_by().values("pk").union(shared.order_by().values("run")))
    if job.kind == Job.Kind.STREAM:
        events = events.filter(Q(step=None) | Q(step__stream=job.pk))
    return narrowed(events, text, level)


def narrowed(events: QuerySet[Event], text: str, level: str) -> QuerySet[Event]:
    if text:
        events = events.filter(Q(message__icontains=text) | Q(element__icontains=text))
    return events.filter(level__in=AT_LEAST[level]) if level else events


@dataclass
class Piece:
    events: list[Event]  # Oldest first.
    has_earlier: bool


def last_piece(events: QuerySet[Event], before: Event | None = None) -> Piece:
    if before:
        events = events.filter(Q(run__lt=before.run_id) | Q(pk__lt=before.pk), run__lte=before.run_id)
    found: list[Event] = []
    characters = 0
    for event in events.order_by("-run_id", "-pk")[: MOST_EVENTS + 1].iterator(chunk_size=20):
        if len(found) == MOST_EVENTS or characters > MOST_CHARACTERS:
            return Piece(found[::-1], has_earlier=True)
        found.append(event)
        characters += len(event.message)
    return Piece(found[::-1], has_earlier=False)


def job_piece(job: Job, before: Event | None = None, **filters: Any) -> Piece:
    """Looks at the newest runs first, as gathering all the runs of a long history takes far longer than the piece."""
    numbers: QuerySet[Any, int]
    if job.kind == Job.Kind.STREAM:
        numbers = Step.objects.filter(stream=job.pk).order_by("-pk").values_list("run", flat=True)
    else:
        numbers = Run.objects.filter(job=job.pk).order_by("-pk").values_list("pk", flat=True)
    since = next(iter(numbers[MOST_EVENTS : MOST_EVENTS + 1]), 0)
    piece = last_piece(events_of(job, since=since, **filters), before)
    return piece if piece.has_earlier or not since else last_piece(events_of(job, **filters), before)


def found_in(event: Event, text: str) -> str:
    """A command's output is stored many lines at a time, of which a search wants only those that match."""
    if not text or event.kind != Event.OUTPUT:
        return event.message
    return "\n".join(line for line in event.message.split("\n") if text.lower() in line.lower()) or event.message


def as_text(events: QuerySet[Event], text: str = "") -> Iterator[str]:
    """Further lines of a message are indented, so that none can pass for an event."""
    zone = timezone.get_current_timezone()

    def lines() -> Iterator[str]:
        for event in events.order_by("run_id", "pk").iterator(chunk_size=100):
            at = event.at.astimezone(zone).isoformat(timespec="milliseconds")
            said = f"[{event.element}] " * bool(event.element) + found_in(event, text)
            message = "\n    ".join(said.splitlines())
            yield f"{at} {event.level.upper():<7} run {event.run_id} attempt {event.attempt}: {message}\n"

    return lines()
