from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise, takewhile
from zoneinfo import ZoneInfo, available_timezones

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from streams.definitions.errors import Invalid
from streams.runs.schedules.calendar import in_words, slots
from streams.runs.schedules.rule import checked_rule

CHICAGO = "America/Chicago"


def local_slots(rule, since, count):
    zone = ZoneInfo(rule.get("time_zone", "UTC"))
    start = datetime.fromisoformat(since).replace(tzinfo=zone).astimezone(UTC)
    found = islice(slots(checked_rule(rule), start, start - timedelta(seconds=1)), count)
    return [f"{slot.astimezone(zone):%Y-%m-%d %H:%M %Z}" for slot in found]


@pytest.mark.parametrize("rule", [{"unit": "day", "at": "02:30"}, {"cron": "30 2 * * *"}])
def test_s1_a_time_that_the_clocks_skip_runs_once_right_after(rule):
    assert local_slots({**rule, "time_zone": CHICAGO}, "2024-03-09", 3) == [
        "2024-03-09 02:30 CST",
        "2024-03-10 03:00 CDT",
        "2024-03-11 02:30 CDT",
    ]


@pytest.mark.parametrize("rule", [{"unit": "day", "at": "01:30"}, {"cron": "30 1 * * *"}])
def test_s1_a_time_that_the_clocks_repeat_runs_once(rule):
    found = local_slots({**rule, "time_zone": CHICAGO}, "2024-11-03", 2)
    assert found == ["2024-11-03 01:30 CDT", "2024-11-04 01:30 CST"]


@pytest.mark.parametrize("rule", [{"unit": "hour"}, {"cron": "0 * * * *"}])
@pytest.mark.parametrize(("day", "runs"), [("2024-03-10", 23), ("2024-11-03", 25)])
def test_s1_an_hourly_schedule_runs_in_every_hour_that_the_day_has(rule, day, runs):
    assert sum(slot.startswith(day) for slot in local_slots({**rule, "time_zone": CHICAGO}, day, 30)) == runs


RULES = [
    {"unit": "hour", "every": 7, "at": "00:15"},
    {"unit": "day", "at": "00:00"},
    {"unit": "day", "at": "02:15"},
    {"unit": "week", "every": 2, "weekdays": ["sun", "fri"], "at": "23:30"},
    {"unit": "month", "day": "last", "at": "01:00"},
    {"cron": "30 0-3 * * 0"},
]


@settings(derandomize=True, max_examples=80, deadline=None)
@given(st.sampled_from(sorted(available_timezones())), st.sampled_from(RULES), st.integers(2010, 2030))
@example("Pacific/Apia", RULES[2], 2011)
@example("Australia/Lord_Howe", RULES[2], 2024)
@example("America/Sao_Paulo", RULES[1], 2017)
def test_s2_each_next_time_is_later_than_the_last_and_the_same_when_asked_anew(zone, rule, year):
    rule, start = checked_rule({**rule, "time_zone": zone}), datetime(year, 1, 1, tzinfo=UTC)
    found = list(takewhile(lambda slot: slot.year == year, slots(rule, start, start)))
    assert len(found) >= 11
    for earlier, later in pairwise(found):
        assert earlier < later == next(slots(rule, start, earlier))


def test_s3_month_ends_do_not_drift():
    found = local_slots({"unit": "month", "day": 31}, "2028-01-01", 4)
    assert [slot[:10] for slot in found] == ["2028-01-31", "2028-02-29", "2028-03-31", "2028-04-30"]


def test_every_second_week_counts_from_the_start_and_ends_with_the_last_day():
    rule = {"unit": "week", "every": 2, "weekdays": ["fri", "mon"], "at": "9:00"}
    found = local_slots({**rule, "start": "2026-03-04", "end": "2026-03-30"}, "2026-01-01", 9)
    assert [slot[:16] for slot in found] == [f"2026-03-{day} 09:00" for day in ("06", "16", "20", "30")]


def test_a_rule_reads_as_a_sentence():
    rule = checked_rule({"unit": "week", "every": 2, "weekdays": ["fri", "mon"], "at": "9:00", "end": "2030-01-31"})
    assert in_words(rule) == "Every 2 weeks on Monday, Friday at 09:00, UTC time, until 2030-01-31"


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({}, 'Give either "unit" and "every", or "cron"'),
        ({"unit": "day", "every": 0}, "every: Input should be greater than or equal to 1"),
        ({"unit": "day", "at": "25:00"}, "at: Give a time of day"),
        ({"unit": "day", "weekdays": ["mon"]}, '"weekdays" applies only to a schedule by week'),
        ({"unit": "month", "day": 32}, "day: Give a day from 1 to 31"),
        ({"unit": "day", "time_zone": "Mars/Olympus"}, "is not a time zone"),
        ({"unit": "day", "start": "2026-02-01", "end": "2026-01-01"}, "The end lies before the start"),
        ({"cron": "* * * * * *"}, "five fields"),
        ({"cron": "61 * * * *"}, "Bad minute"),
    ],
)
def test_a_faulty_rule_is_refused_with_its_cause(rule, cause):
    with pytest.raises(Invalid, match=cause):
        checked_rule(rule)
