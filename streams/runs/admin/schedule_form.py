"""A schedule's rule as a form. Save settings shows it back in words, and only Publish makes the form valid."""

from datetime import datetime
from functools import cache
from typing import Any
from zoneinfo import available_timezones

from django import forms
from django.utils import timezone

from streams.definitions.admin.controls import ControlForm
from streams.definitions.admin.pages import add_errors
from streams.definitions.errors import Invalid
from streams.engine.contract import Json
from streams.runs.admin.state import job_state
from streams.runs.schedules import calendar
from streams.runs.schedules.operations import next_times

CRON = "cron"
UNITS = [(unit, f"{unit.title()}s") for unit in ("minute", "hour", "day", "week", "month")] + [(CRON, "Cron")]
ASKED = {
    "minute": ("every",),
    "hour": ("every", "at"),
    "day": ("every", "at"),
    "week": ("every", "at", "weekdays"),
    "month": ("every", "at", "day"),
    CRON: ("cron",),
}
DAYS = [*((str(day), str(day)) for day in range(1, 32)), ("last", "The last")]


@cache
def zones() -> list[tuple[str, str]]:
    return [(name, name.replace("_", " ")) for name in sorted(available_timezones() - {"localtime"})]


def date_field(label: str) -> forms.DateField:
    return forms.DateField(label=label, required=False, widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"))


def time_field(label: str, help_text: str = "") -> forms.TimeField:
    widget = forms.TimeInput({"type": "time"}, "%H:%M")
    return forms.TimeField(label=label, required=False, widget=widget, input_formats=["%H:%M"], help_text=help_text)


def outlook(rule: Json, published_at: datetime | None = None) -> Json:
    """What console/outlook.html shows."""
    zone = calendar.zone_of(rule)
    slots = next_times(rule, published_at)
    times = [(f"{slot.astimezone(zone):%a %d %b %Y, %H:%M %Z}", slot) for slot in slots]
    differs = any(slot.astimezone(zone).utcoffset() != timezone.localtime(slot).utcoffset() for slot in slots)
    return {"words": calendar.in_words(rule), "times": times, "differs": differs, "holds": rule.get("hold", True)}


class ScheduleForm(ControlForm):
    unit = forms.ChoiceField(label="Repeat by", choices=UNITS, initial="day", widget=forms.RadioSelect)
    every = forms.IntegerField(min_value=1, max_value=1000, initial=1, required=False)
    at = time_field("At", "Midnight, if empty.")
    day = forms.ChoiceField(label="Day of the month", choices=DAYS, required=False)
    weekdays = forms.MultipleChoiceField(
        choices=list(zip(calendar.WEEKDAYS, calendar.WEEKDAY_NAMES, strict=True)),
        initial=["mon"],
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )
    cron = forms.CharField(
        label="Cron expression", required=False, help_text="Minute, hour, day, month and weekday: 30 2 * * 1-5"
    )
    time_zone = forms.ChoiceField(choices=zones, initial=timezone.get_current_timezone_name)
    start, start_time = date_field("First day"), time_field("From")
    end, end_time = date_field("Last day"), time_field("Until")
    hold = forms.BooleanField(
        label="Hold after a failure",
        initial=True,
        required=False,
        help_text="Later scheduled runs are skipped until the failed run is restarted with success, or dismissed.",
    )

    outlook: Json | None = None

    def prepare(self) -> None:
        self.present = job_state(self.subjects[0]).schedule if len(self.subjects) == 1 else None
        if self.present:
            rule = self.present.rule
            self.initial = {"unit": CRON, "time_zone": "UTC", **rule}
            for bound in {"start", "end"} & set(rule):
                self.initial[bound], _, self.initial[f"{bound}_time"] = rule[bound].partition("T")

    def is_valid(self) -> bool:
        return super().is_valid() and "publish" in self.data

    @property
    def reviewing(self) -> bool:
        return self.is_bound and not self.errors and "revise" not in self.data

    def clean(self) -> Json:
        from streams.runs.schedules.rule import checked_rule

        asked = ASKED.get(self.cleaned_data.get("unit", ""), ())
        for name in {name for names in ASKED.values() for name in names} - set(asked):
            self.errors.pop(name, None)
        for name in asked:
            if name != "at" and name not in self.errors and not self.cleaned_data[name]:
                self.add_error(name, "This is required.")
        for bound in ("start", "end"):
            if self.cleaned_data.get(f"{bound}_time") and not self.data.get(bound):
                self.add_error(bound, "Give the day to go with the time.")
        if self.errors:
            return self.cleaned_data
        try:
            rule = checked_rule(self._rule(asked))
        except Invalid as invalid:
            add_errors(self, invalid)
            return self.cleaned_data
        # Publishing the same rule again keeps the day from which "every N" counts.
        self.outlook = outlook(rule, self.present.published_at if self.present and self.present.rule == rule else None)
        if not self.outlook["times"]:
            self.add_error(None, "This schedule has no time in the future. Check its last day.")
        return {"rule": rule}

    def _rule(self, asked: tuple[str, ...]) -> Json:
        data = self.cleaned_data
        rule: dict[str, Any] = {name: data[name] for name in (*asked, "time_zone", "hold") if data[name] is not None}
        if data["unit"] != CRON:
            rule["unit"] = data["unit"]
        if "at" in rule:
            rule["at"] = f"{rule['at']:%H:%M}"
        if rule.get("day", "last") != "last":
            rule["day"] = int(rule["day"])
        for bound in ("start", "end"):
            if day := data[bound]:
                time = data[f"{bound}_time"]
                rule[bound] = day.isoformat() + ("" if time is None else f"T{time:%H:%M}")
        return rule
