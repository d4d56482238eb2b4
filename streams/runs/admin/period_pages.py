"""Run for a period, and Run these now."""

from datetime import date
from typing import Any

from django import forms
from django.http import HttpRequest
from django.template.loader import render_to_string

from streams.definitions.admin.controls import ControlForm
from streams.definitions.admin.pages import add_errors, url_of
from streams.definitions.admin.registry import Control, Panel, add
from streams.definitions.errors import Invalid
from streams.definitions.models import Job
from streams.runs import periods
from streams.runs.admin.run_controls import why_not_start
from streams.runs.models import Run


class PeriodForm(ControlForm):
    """Is valid only once its dates have been shown."""

    first = forms.DateField(label="First date", widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"))
    last = forms.DateField(label="Last date", widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"))
    every = forms.ChoiceField(label="One run every", choices=[(unit, unit) for unit in periods.UNITS])

    dates: list[date] = []
    seen = ""

    def clean(self) -> dict[str, Any]:
        if not self.errors:
            try:
                self.dates = periods.dates_between(**self.cleaned_data)
                self.seen = " ".join(map(str, self.cleaned_data.values()))
            except Invalid as error:
                add_errors(self, error)
        return self.cleaned_data

    def is_valid(self) -> bool:
        return super().is_valid() and self.data.get("seen") == self.seen


def _listed(dates: list[date]) -> str:
    shown = ", ".join(map(str, dates)) if len(dates) <= 12 else f"{len(dates):,} dates from {dates[0]} to {dates[-1]}"
    return f"The job runs once for each business date, oldest first: {shown}."


def period_panel(request: HttpRequest, run: Run) -> str:
    if not (run.period or run.later_dates):
        return ""
    others = Run.objects.filter(job=run.job_id, period=run.period, pk__gte=run.period).order_by("pk")
    runs = list(others.only("status", "business_date", "rejected", "dismissed_at")) if run.job_id else [run]
    to_come = Run.objects.values_list("later_dates", flat=True).get(pk=runs[-1].pk)
    return render_to_string("console/period_panel.html", {"runs": runs, "to_come": to_come, "last": runs[-1]})


add(
    Job,
    Control(
        "run_period",
        "Run for a period",
        periods.run_period,
        why_not=why_not_start,
        form=PeriodForm,
        template="console/period.html",
        done="Started the period of {names}.",
        order=11,
    ),
)
add(
    Run,
    Control(
        "catch_up",
        "Run these now",
        periods.catch_up,
        why_not=lambda run: periods.why_not_catch_up(run) or ("" if run.state.why_not_restart else "Restart it."),
        confirm=lambda run: _listed(periods.dates_not_run(run)),
        done="Started the dates of {names}.",
        then=lambda run, started: url_of(started),
        prominent=True,
        icon="play",
        order=9,
    ),
    Panel(period_panel),
)
