"""A run's log, a piece at a time."""

from collections.abc import Iterator
from html import escape
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest, JsonResponse, StreamingHttpResponse
from django.utils import timezone
from django.utils.safestring import SafeString

from streams.runs.models import Event, Run

MOST_LINES = 300
MOST_CHARACTERS = 300_000
LINES_PER_QUERY = 200


def piece(run: Run, *, after: int | None = None, before: int | None = None) -> dict[str, Any]:
    """The lines that follow `after`, or else the last ones before `before`. `more` says that it stopped short."""
    events: QuerySet[Event] = run.events.all()
    if after is not None:
        events = events.filter(pk__gt=after)
    else:
        events = (events if before is None else events.filter(pk__lt=before)).reverse()
    lines: list[str] = []
    size, more = 0, False
    for event in events[: MOST_LINES + 1].iterator(50):
        if more := len(lines) == MOST_LINES or size > MOST_CHARACTERS:
            break
        size += len(event.message)
        lines.append(_html(event))
    return {"html": SafeString("".join(lines if after is not None else reversed(lines))), "more": more}


def lines_view(request: HttpRequest, run: Run) -> HttpResponse:
    ends = {name: request.GET[name] for name in ("after", "before") if name in request.GET}
    if not all(value.isascii() and value.isdecimal() and len(value) < 19 for value in ends.values()):
        return HttpResponseBadRequest("`after` and `before` are the numbers of lines.")
    return JsonResponse(piece(run, **{name: int(value) for name, value in ends.items()}))


def download_view(request: HttpRequest, run: Run) -> StreamingHttpResponse:
    zone = timezone.get_current_timezone()

    def text() -> Iterator[str]:
        last = 0
        while events := list(run.events.filter(pk__gt=last)[:LINES_PER_QUERY]):
            for event in events:
                at = event.at.astimezone(zone).isoformat(timespec="milliseconds")
                yield f"{at} {event.level.upper()} {_text(event)}\n"
            last = events[-1].pk

    headers = {"Content-Disposition": f'attachment; filename="run-{run.pk}.log"'}
    return StreamingHttpResponse(text(), content_type="text/plain; charset=utf-8", headers=headers)


def _text(event: Event) -> str:
    return f"[{event.element}] {event.message}" if event.element else event.message


def _html(event: Event) -> str:
    at, level = timezone.localtime(event.at), escape(event.level)
    return (
        f'<div class="line level-{level} kind-{escape(event.kind)}" data-id="{event.pk}">'
        f'<time title="{at:%d %B %Y}">{at:%H:%M:%S}</time><b>{level}</b><pre>{escape(_text(event))}</pre></div>'
    )
