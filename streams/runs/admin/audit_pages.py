"""The Audit tab of a stream."""

from datetime import date, timedelta
from typing import Any

from django import forms
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse

from streams.definitions.admin.pages import show
from streams.definitions.admin.registry import Page, add
from streams.definitions.admin.widgets import Bar, bar_chart
from streams.definitions.models import Stream
from streams.definitions.stream_types import COMMAND
from streams.runs import accounts
from streams.runs.operations import today

USUAL_DAYS = 31
MOST_DAYS_WITH_GAPS = 400
STEPS_PER_PAGE = 10
FILES_SHOWN = 5
MOST_FILES_SHOWN = 100_000  # For a single run.
TOTALS = ("runs", "read", "reprocessed", "rejected", "written")


class Period(forms.Form):
    first = forms.DateField(required=False)
    last = forms.DateField(required=False)
    run = forms.IntegerField(required=False, min_value=0, max_value=2**63 - 1)


def audit(request: HttpRequest, stream: Stream) -> HttpResponse:
    form = Period(request.GET)
    if not form.is_valid():
        raise Http404
    first, last, run = form.cleaned_data.values()
    steps = accounts.audited_steps(stream).order_by("-audit__business_date", "-audit__step_id")
    steps = steps.filter(run=run) if run else steps
    last = last or steps.values_list("audit__business_date", flat=True).first() or today()
    first = first or date.fromordinal(max(1, last.toordinal() - USUAL_DAYS + 1))
    first, last = sorted([first, last])
    steps = steps.filter(audit__business_date__range=(first, last))
    days = accounts.days_of(steps)
    page = Paginator(steps.select_related("run", "audit"), STEPS_PER_PAGE).get_page(request.GET.get("p"))
    about: dict[str, Any] = {"first": first, "last": last, "run": run, "days": days[::-1], "page": page}
    about["totals"] = [(name, sum(getattr(day, name) for day in days)) for name in TOTALS]
    about["charts"] = [_chart(days, first, last, *each) for each in (("written", "busy"), ("rejected", "warning"))]
    about["steps"] = [
        (step, lines := accounts.lines_of(step.audit), all(line.balanced for line in lines)) for step in page
    ]
    about["files_shown"] = MOST_FILES_SHOWN if run else FILES_SHOWN
    return show(request, "runs/audit.html", stream, title=f"Audit: {stream}", **about)


def _chart(days: list[accounts.Day], first: date, last: date, count: str, tone: str) -> str:
    counts = {day.day: getattr(day, count) for day in days}
    span = (last - first).days + 1
    # A day with no run is what someone who bills must be able to see.
    shown = [first + timedelta(number) for number in range(span)] if span <= MOST_DAYS_WITH_GAPS else list(counts)
    bars = [
        Bar(f"{day}: {counts[day]:,} {count}", counts[day], tone, f"?first={day}&last={day}")
        if day in counts
        else Bar(f"{day}: no run", 0, "neutral")
        for day in shown
    ]
    highest = f"highest {max(counts.values(), default=0):,}"
    return bar_chart(bars, f"Records {count} per day", highest, (str(first), str(last)))


add(Stream, Page("audit", audit, label="Audit", tab=True, when=lambda stream: stream.type != COMMAND, order=32))
