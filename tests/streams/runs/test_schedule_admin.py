"""Schedule, Save settings, Publish, View schedule and Cancel schedule."""

import re

import pytest

from streams.definitions.access import COMMAND_LINE
from streams.definitions.admin.pages import list_url, url_of
from streams.definitions.models import Role
from streams.runs.models import Run, Schedule
from streams.runs.schedules import firing
from streams.runs.schedules.operations import draft_schedule, publish_schedule
from tests.console import browsing, content, offered, read, said, text_of, use, use_on_many
from tests.support import add_group, add_stream, run_to_end, shell

DAILY = {"unit": "day", "every": 1, "at": "02:30", "time_zone": "Europe/Berlin"}
CONTROLS = {"Schedule", "View schedule", "Publish schedule", "Cancel schedule"}


@pytest.fixture
def operator(member):
    return browsing(member(Role.OPERATOR))


@pytest.fixture
def stream(solution):
    return add_stream(solution, "Rate", shell("false"))


def values_of(response):
    return {field.name: field.value() for field in response.context["form"] if field.value() not in (None, False)}


def test_only_publish_activates_a_schedule(operator, stream):
    assert offered(operator, stream) & CONTROLS == {"Schedule"}
    review = use(operator, stream, "schedule", **DAILY, hold="on", start="2900-01-30")
    assert "Every day at 02:30, Europe/Berlin time, from 2900-01-30" in text_of(review)
    assert re.findall(r"(\d\d \w+) 2900, 02:30", text_of(review)) == ["30 Jan", "31 Jan", "01 Feb", "02 Feb", "03 Feb"]
    assert "Save settings" in text_of(use(operator, stream, "schedule", **values_of(review), revise="yes"))
    assert not Schedule.objects.exists()
    said(use(operator, stream, "schedule", **values_of(review), publish="yes"))
    assert Schedule.objects.get(published_at__isnull=False).rule == {**DAILY, "start": "2900-01-30"}
    assert offered(operator, stream) & CONTROLS == {"Schedule", "View schedule", "Cancel schedule"}
    assert "Every day at 02:30" in read(operator, url_of(stream, "schedule"))
    said(use(operator, stream, "cancel_schedule"))
    assert not Schedule.objects.exists()


@pytest.mark.parametrize(
    "rule",
    [
        {"unit": "minute", "every": 15, "hold": False},
        {"unit": "hour", "every": 6, "at": "00:20", "start": "2020-01-01T00:00", "end": "2900-01-01"},
        {"unit": "week", "every": 2, "weekdays": ["tue", "sun"], "time_zone": "America/Chicago"},
        {"unit": "month", "every": 3, "day": 31, "end": "2900-01-01T12:30"},
        {"unit": "month", "every": 1, "day": "last"},
        {"cron": "30 2 * * 1-5"},
    ],
)
def test_the_form_gives_back_the_rule_that_it_was_opened_with(operator, stream, rule):
    draft_schedule(stream, rule, by=COMMAND_LINE)
    operator.cookies["time_zone"] = "Asia/Tokyo"
    said(use(operator, stream, "schedule", **values_of(operator.get(url_of(stream, "ask/schedule"))), publish="yes"))
    assert Schedule.objects.get(published_at__isnull=False).rule == rule


@pytest.mark.parametrize(
    ("change", "field", "message"),
    [
        ({"unit": "cron", "cron": "* *"}, "cron", "five fields"),
        ({"unit": "cron"}, "cron", "required"),
        ({"unit": "week"}, "weekdays", "required"),
        ({"every": 0}, "every", "greater than or equal to 1"),
        ({"end_time": "10:00"}, "end", "Give the day"),
        ({"start": "0026-01-01"}, "start", "year from 1970"),
        ({"start": "2900-01-02", "end": "2900-01-01"}, "__all__", "before the start"),
        ({"end": "2020-01-01"}, "__all__", "no time in the future"),
    ],
)
def test_a_wrong_setting_is_named_at_its_field(operator, stream, change, field, message):
    response = use(operator, stream, "schedule", **DAILY | change, publish="yes")
    assert message in response.context["form"].errors[field][0]
    assert 'value="02:30"' in content(response)
    assert not Schedule.objects.exists()


def test_a_selection_gets_one_schedule_each_but_not_a_grouped_stream(operator, solution, stream):
    grouped = add_group(solution, "Nightly", A=shell("true"), B=shell("true")).streams()[0]
    assert not offered(operator, grouped) & CONTROLS
    message = said(use_on_many(operator, [stream, grouped], "schedule", confirmed="yes", publish="yes", **DAILY))
    assert 'Left out "A": It is in the group "Nightly".' in message
    assert Schedule.objects.get().job_id == stream.pk


def test_an_imported_schedule_waits_to_be_published(operator, stream):
    draft_schedule(stream, DAILY, by=COMMAND_LINE)
    assert "unpublished" in read(operator, url_of(stream.solution))
    assert text_of(operator.post(url_of(stream, "do/publish_schedule"))).count(", 02:30") >= 4
    assert Schedule.objects.get().next_at is None
    said(use(operator, stream, "publish_schedule"))
    assert Schedule.objects.get().next_at is not None


def test_a_held_job_links_to_the_cause_and_start_offers_restart_and_dismiss_first(operator, stream):
    schedule = publish_schedule(stream, DAILY, by=COMMAND_LINE)
    cause = run_to_end(stream)
    for _ in range(3):
        schedule = Schedule.objects.get()
        firing.fire(schedule.pk, schedule.next_at.isoformat(), now=schedule.next_at)
    assert re.search(f'href="{url_of(cause)}">.{{0,90}}held</a>', content(operator.get(url_of(stream.solution))))
    assert "skipped, 3 slots" in read(operator, list_url(Run))
    assert "3 slots were skipped: the schedule was held" in read(operator, url_of(Run.objects.first()))
    assert "Restart Dismiss Start anyway" in text_of(operator.post(url_of(stream, "do/start")))
    assert not Run.objects.live().exists()
    said(use(operator, stream, "dismiss", note="Not needed"))
    assert "Started" in said(operator.post(url_of(stream, "do/start")))
