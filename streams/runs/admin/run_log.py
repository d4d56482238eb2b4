"""A run's log, a piece at a time."""

from html import escape
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse, StreamingHttpResponse
from django.utils import timezone
from django.utils.safestring import SafeString

from streams.definitions.admin.pages import number_in
from streams.runs import logs
from streams.runs.models import Event, Run


def piece(run: Run, after: int | None = None, before: int | None = None) -> dict[str, Any]:
    """The last lines between two. `more` says that there are others before them."""
    events = run.events.filter(pk__gt=after or 0)
    last = logs.last_piece(events.filter(pk__lt=before) if before else events)
    return {"html": SafeString("".join(map(_html, last.events))), "more": last.has_earlier}


def lines_view(request: HttpRequest, run: Run) -> HttpResponse:
    return JsonResponse(piece(run, number_in(request.GET.get("after")), number_in(request.GET.get("before"))))


def download_view(request: HttpRequest, run: Run) -> StreamingHttpResponse:
    headers = {"Content-Disposition": f'attachment; filename="run-{run.pk}.log"'}
    return StreamingHttpResponse(logs.as_text(run.events.all()), "text/plain; charset=utf-8", headers=headers)


def _html(event: Event) -> str:
    at, level = timezone.localtime(event.at), escape(event.level)
    text = f"[{event.element}] {event.message}" if event.element else event.message
    return (
        f'<div class="line level-{level} kind-{escape(event.kind)}" data-id="{event.pk}">'
        f'<time title="{at:%d %B %Y}">{at:%H:%M:%S}</time><b>{level}</b><pre>{escape(text)}</pre></div>'
    )
