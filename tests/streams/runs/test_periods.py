from datetime import date, timedelta

import pytest

from streams.definitions.access import COMMAND_LINE
from streams.definitions.admin.pages import url_of
from streams.definitions.errors import Invalid, Refused
from streams.definitions.streams import change_stream
from streams.runs import operations, periods, queue, runner
from streams.runs.models import Run
from streams.runs.schedules.operations import publish_schedule
from tests.console import read
from tests.streams.runs.test_schedules import fire_next
from tests.support import add_stream, restart_to_end, shell, succeeds, work, write

TRACING = shell("[ ! -e broken-{date} ] && echo {date} >> trace")
MARCH = [f"2026-03-0{day}" for day in range(1, 5)]


@pytest.fixture
def job(solution):
    return add_stream(solution, "Daily", TRACING)


def begin(job):
    return periods.run_period(job, date(2026, 3, 1), date(2026, 3, 4), by=COMMAND_LINE)


def trace(job):
    return (job.solution.folder / "trace").read_text().split()


def work_on_one_run():
    runner.work_on(*queue.Inbox(queue.Broker("default")).get()["args"])


@pytest.mark.parametrize(
    ("first", "last", "every", "expected"),
    [
        ("2028-02-28", "2028-03-01", "day", "2028-02-28 2028-02-29 2028-03-01"),
        ("2026-03-04", "2026-03-20", "week", "2026-03-04 2026-03-11 2026-03-18"),
        ("2026-01-30", "2026-03-30", "month", "2026-01-30 2026-02-28 2026-03-30"),
        ("2026-02-28", "2026-04-30", "month", "2026-02-28 2026-03-31 2026-04-30"),
    ],
)
def test_the_dates_of_a_period(first, last, every, expected):
    dates = periods.dates_between(date.fromisoformat(first), date.fromisoformat(last), every)
    assert " ".join(map(str, dates)) == expected


@pytest.mark.parametrize(
    ("last", "cause"), [(date(2026, 2, 1), "before the first"), (date(2999, 1, 1), "at most 1,000")]
)
def test_an_impossible_period_is_refused(last, cause):
    with pytest.raises(Invalid, match=cause):
        periods.dates_between(date(2026, 3, 1), last)


def test_a_failure_pauses_the_period_until_its_restart(job, solution):
    broken = write(solution, "broken-2026-03-02", "")
    begin(job)
    work()
    assert trace(job) == MARCH[:1]
    broken.unlink()
    restart_to_end(job.runs.get(status="failed"))
    assert trace(job) == MARCH


def test_one_cancel_ends_the_rest_even_if_the_period_has_moved_on(job):
    first = begin(job)
    work_on_one_run()
    operations.cancel(first, by=COMMAND_LINE)
    work()
    assert (trace(job), job.runs.first().status) == (MARCH[:1], "cancelled")


def test_a_stop_that_comes_as_the_last_step_ends_starts_no_further_date(job, monkeypatch):
    run = begin(job)
    monkeypatch.setattr(runner.Runner, "_perform", lambda *_: operations.stop(run, by=COMMAND_LINE))
    work()
    assert [run.status for run in job.runs.all()] == ["stopped"]
    monkeypatch.undo()
    restart_to_end(run)
    assert trace(job) == MARCH[1:]


def test_a_job_that_is_unfinished_half_way_fails_and_goes_on_once_it_is_mended(job):
    begin(job)
    work_on_one_run()
    change_stream(job, {}, by=COMMAND_LINE)
    Run.objects.live().get().steps.update(status="succeeded")
    work()
    failed = job.runs.first()
    assert (failed.status, str(failed.business_date)) == ("failed", MARCH[2])
    change_stream(job, TRACING, by=COMMAND_LINE)
    restart_to_end(failed)
    assert trace(job) == [MARCH[0], *MARCH[2:]]


def test_the_rest_of_a_period_can_be_run_once_its_failure_is_past_restarting(job, solution):
    broken = write(solution, "broken-2026-03-02", "")
    begin(job)
    work()
    failed = job.runs.first()
    with pytest.raises(Refused, match=f"Restart or dismiss run {failed.pk} first"):
        periods.catch_up(failed, by=COMMAND_LINE)
    broken.unlink()
    succeeds(job, date(2026, 3, 2))
    periods.catch_up(failed, by=COMMAND_LINE)
    work()
    assert trace(job) == MARCH


def test_run_these_now_runs_a_held_stretch_once_and_after_the_failure(job, solution, admin_client):
    broken = write(solution, "broken-2090-01-01", "")
    publish_schedule(job, {"unit": "day", "start": "2090-01-01"}, by=COMMAND_LINE)
    fire_next(job)
    work()
    fire_next(job, late=timedelta(days=2))
    stretch, failed = job.runs.all()
    with pytest.raises(Refused, match="Restart or dismiss"):
        periods.catch_up(stretch, by=COMMAND_LINE)
    broken.unlink()
    restart_to_end(failed)
    assert "2090-01-02, 2090-01-03, 2090-01-04" in admin_client.get(url_of(stretch, "ask/catch_up")).text
    assert "2 later dates" in admin_client.post(url_of(stretch, "do/catch_up"), {"confirmed": "yes"}, follow=True).text
    work()
    assert trace(job) == [f"2090-01-0{day}" for day in range(1, 5)]
    with pytest.raises(Refused, match="no dates left"):
        periods.catch_up(stretch, by=COMMAND_LINE)


def test_the_admin_shows_the_dates_before_it_runs_them(job, admin_client):
    asked = {"confirmed": "yes", "first": MARCH[0], "last": MARCH[-1], "every": "day"}
    shown = admin_client.post(url_of(job, "do/run_period"), asked)
    assert "Wed 2026-03-04" in shown.text
    seen = {"seen": shown.context["form"].seen}
    admin_client.post(url_of(job, "do/run_period"), asked | seen | {"last": "2026-03-31"})
    assert not Run.objects.exists()
    admin_client.post(url_of(job, "do/run_period"), asked | seen)
    work()
    assert trace(job) == MARCH


def test_the_command_shows_a_period_runs_it_and_goes_on_after_a_restart(installation):
    installation.load(streams=[{"name": "Daily", **TRACING}])
    period = ("--date", MARCH[0], "--until", MARCH[-1])
    assert installation.command("run", "Billing", "Daily", *period, "--dry-run").stdout.split() == MARCH
    broken = write(installation, "broken-2026-03-02", "")
    assert installation.run("Daily", *period)["later_dates"] == MARCH[2:]
    broken.unlink()
    assert installation.run("Daily", "--restart")["business_date"] == MARCH[-1]
    assert (installation.folder / "trace").read_text().split() == MARCH


def test_home_shows_a_paused_period_although_a_later_run_has_succeeded(solution, job, admin_client):
    write(solution, f"broken-{MARCH[0]}", "")
    run = begin(job)
    work()
    succeeds(job)
    assert "period paused" in read(admin_client, "/admin/")
    assert "Run these now" in read(admin_client, "/admin/")
    periods.catch_up(run, by=COMMAND_LINE)
    assert "period paused" not in read(admin_client, "/admin/")


def test_a_period_of_a_held_job_offers_restart_and_dismiss_first(solution, job, admin_client):
    publish_schedule(job, {"unit": "day"}, by=COMMAND_LINE)
    write(solution, f"broken-{MARCH[0]}", "")
    operations.start(job, by=COMMAND_LINE, business_date=date(2026, 3, 1))
    work()
    assert "Restart or dismiss that run first" in read(admin_client, url_of(job, "ask/run_period"))
