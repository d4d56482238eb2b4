"""Reads the log of a job's runs, a bounded piece at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.db.models import Q, QuerySet
from django.utils import timezone

from streams.definitions.models import Job
from streams.runs.models import Event, Run, Step

MOST_EVENTS = 200
MOST_CHARACTERS = 300_000
AT_LEAST = {"warning": ("warning", "error"), "error": ("error",)}


def runs_of(job: Job) -> QuerySet[Run]:
    """For a stream, also the runs of groups in which it has a step."""
    own, shared = Run.objects.filter(job=job.pk).values("pk"), Step.objects.filter(stream=job.pk).values("run")
    return Run.objects.filter(pk__in=own.order_by().union(shared.order_by()))


def events_of(job: Job, *, text: str = "", level: str = "", run: int | None = None) -> QuerySet[Event]:
    runs = runs_of(job) if run is None else runs_of(job).filter(pk=run)
    events = Event.objects.filter(run__in=runs.values("pk"))
    if job.kind == Job.Kind.STREAM:
        events = events.filter(Q(step=None) | Q(step__stream=job.pk))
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
