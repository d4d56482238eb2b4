"""Starting, controlling and reading runs in the console."""

import re
from datetime import UTC, date, datetime

import pytest
from django.utils import timezone

from groups.operations import ungroup
from streams.definitions.access import COMMAND_LINE
from streams.definitions.admin import lists
from streams.definitions.admin.pages import list_url, url_of
from streams.definitions.models import Role, Stream
from streams.definitions.solutions import create_solution
from streams.runs import operations
from streams.runs.admin import history
from streams.runs.models import Run, Status, Worker
from streams.runs.models.service import LOST_AFTER
from streams.runs.transitions import note
from tests.console import browsing, content, offered, read, said, text_of, use, use_on_many, words
from tests.support import add_group, add_stream, finish, pipeline, restart_to_end, rows, run_to_end, shell, write

CONTROLS = {"Start", "Run manually", "Stop", "Cancel", "Interrupt", "Restart", "Dismiss"}


@pytest.fixture
def operator(member):
    return browsing(member(Role.OPERATOR))


@pytest.fixture
def nightly(solution):
    check = shell("test -e ready || { echo not ready; exit 3; }")
    return add_group(solution, "Nightly", Collect=shell("echo collected"), Check=check, Invoice=shell("true"))


def started(job, status=Status.QUEUED):
    run = operations.start(job, by=COMMAND_LINE)
    run.change(status=status)
    return run


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        ("queued", {"Cancel"}),
        ("running", {"Stop", "Cancel", "Interrupt"}),
        ("stopping", {"Interrupt"}),
        ("failed", {"Restart", "Dismiss"}),
        ("stopped", {"Restart"}),
        ("succeeded", set()),
        ("cancelled", set()),
    ],
)
def test_a_button_shows_only_when_it_applies(operator, nightly, status, expected):
    run = started(nightly, status)
    assert offered(operator, run) & CONTROLS == expected
    assert offered(operator, nightly) & CONTROLS == expected | (set() if run.is_live else {"Start", "Run manually"})


def test_a_jobs_button_belongs_to_the_run_that_was_shown(operator, nightly):
    run = started(nightly, Status.RUNNING)
    assert f'formaction="{url_of(run, "do/stop")}"' in content(operator.get(url_of(nightly)))


def test_run_manually_takes_a_business_date(operator, nightly):
    assert text_of(operator.get(url_of(nightly, "ask/run_manually"))).endswith("Start Back")
    assert "Enter a valid date" in text_of(use(operator, nightly, "run_manually", business_date="2026-02-30"))
    said(use(operator, nightly, "run_manually", business_date="2026-02-28"))
    assert Run.objects.values_list("business_date", "started_by").get() == (date(2026, 2, 28), "operator")


@pytest.mark.parametrize(("control", "status"), [("stop", "stopped"), ("cancel", "cancelled"), ("interrupt", "failed")])
def test_a_selection_ends_the_runs_it_can_and_says_why_not_the_others(operator, solution, control, status):
    busy, idle = (add_stream(solution, name, shell("true")) for name in ("Busy", "Idle"))
    run = started(busy, Status.RUNNING)
    message = said(use_on_many(operator, [busy, idle], control, confirmed="yes"))
    assert '"Busy". Left out "Idle": It has no run of its own.' in message
    run.refresh_from_db()
    assert run.status == status


def test_restart_on_the_run_list_leaves_out_what_a_later_success_has_outdated(operator, solution, nightly):
    old, other = run_to_end(nightly), run_to_end(add_stream(solution, "Other", shell("false")))
    write(solution, "ready", "")
    later = run_to_end(nightly)
    assert "Restart" not in offered(operator, old)
    message = said(use_on_many(operator, [old, other, later], "restart"))
    assert f'Restarted "{other}".' in message
    assert f'Left out "{old}": A later run ({later.pk}) has succeeded' in message
    assert list(Run.objects.live()) == [other]


def test_dismiss_needs_a_note_and_keeps_it_when_refused(operator, nightly):
    run = run_to_end(nightly)
    assert "required" in text_of(use(operator, run, "dismiss", note=" "))
    said(use(operator, run, "dismiss", note="Sent by hand"))
    assert re.search("failed, dismissed .* Sent by hand", read(operator, url_of(run)))
    assert re.search("dismissed already.* A second note", text_of(use(operator, run, "dismiss", note="A second note")))


def test_restart_shows_rejects_by_reason_and_accepts_only_those_that_were_seen(operator, solution):
    write(solution, "in.csv", "n\n1\nx\ny\n")
    run = run_to_end(
        add_stream(solution, "Load", pipeline({"path": "in.csv", "columns": {"n": "integer"}}, target="o.csv"))
    )
    dialog = operator.post(url_of(run, "do/restart"))
    assert re.search(r'n: "x" .* n: "y" .* in 2 Accept the rejects', text_of(dialog))
    seen = dialog.context["form"]["seen"].value()
    said(use(operator, run, "restart", seen=seen))
    assert finish(run).status == Status.FAILED
    assert "tried again since" in text_of(use(operator, run, "restart", seen=seen, accept_rejects="on"))
    said(use(operator, run, "restart", seen=f"{run.pk}.2", accept_rejects="on"))
    assert rows(finish(run).solution, "o.csv") == [{"n": "1"}]
    page = read(operator, url_of(run))
    for expected in (
        "succeeded, 2 rejected",
        "3 read, 2 rejected, 1 written",
        "Read (in): in.csv",
        "Wrote (out): o.csv",
    ):
        assert expected in page
    for tab in ("audit", "corrections"):
        [link] = re.findall(f'href="({url_of(Stream.objects.get(), tab)}.*?)"', content(operator.get(url_of(run))))
        assert "in.csv" in read(operator, link)


def test_restart_reads_or_skips_each_changed_file(operator, solution):
    source = {"path": "in/*.csv", "read": "new", "settle_seconds": 0}
    stream = add_stream(solution, "Load", pipeline(source, target="out/{run}.csv"))
    for version in ("old", "changed"):
        for name in "ab":
            write(solution, f"in/{name}.csv", f"n\n{name} {version}\n")
        run = run_to_end(stream)
    form = operator.get(url_of(run, "ask/restart")).context["form"]
    assert [form[name].label for name in ("file_0", "file_1")] == ["in/a.csv", "in/b.csv"]
    said(use(operator, run, "restart", seen=form["seen"].value(), file_0="skip", file_1="read"))
    assert rows(solution, f"out/{finish(run).pk}.csv") == [{"n": "b changed"}]


def test_the_run_page_gives_the_cause_and_keeps_earlier_attempts(operator, solution, nightly):
    run = run_to_end(nightly)
    assert re.search(
        "Check failed .* Additional details sh exited with status 3: not ready", read(operator, url_of(run))
    )
    write(solution, "ready", "")
    page = read(operator, url_of(restart_to_end(run)))
    assert re.search("3 of 3 done .* Earlier attempts Check failed Attempt 1.* status 3.* Log .* collected", page)


def test_a_run_says_which_pool_it_waits_for(operator, solution):
    run = started(add_stream(solution, "Export", shell("true", pool="mainframe")))
    for url in (url_of(run), list_url(Run), "/admin/"):
        assert 'the pool "mainframe" has no live worker' in read(operator, url)


def test_the_run_list_filters_and_searches(operator, solution, nightly):
    ended, live = run_to_end(nightly), started(add_stream(solution, "Export", shell("true")))
    ungroup(nightly, by=COMMAND_LINE)

    def listed(**query):
        return list(operator.get(list_url(Run, **query)).context["cl"].result_list)

    assert listed() == [live, ended]
    assert listed(show="active") == listed(q="expo") == listed(q=f"#{live.pk}") == [live]
    assert listed(show="completed") == listed(q="night") == listed(status="failed") == [ended]
    assert "Nightly (deleted)" in read(operator, url_of(ended))


def test_a_long_list_is_counted_only_so_far_and_can_be_paged_to_its_end(operator, solution, monkeypatch):
    monkeypatch.setattr(lists.ShortSightedPaginator, "horizon", 60)
    about = {"solution": solution, "business_date": date.min, "status": Status.SUCCEEDED}
    Run.objects.bulk_create(Run(name=f"Number {number}.", **about) for number in range(130))
    assert "At least 60 runs" in read(operator, list_url(Run))
    assert re.search(r"Number 0\. .* 130 runs Previous Page 3 of 3", read(operator, list_url(Run, p=3)))


def test_the_log_comes_in_pieces_without_gaps(operator, nightly):
    run = started(nightly)
    for number in range(250):
        note(run, f"<line {number}>")
    ids = list(run.events.values_list("pk", flat=True))

    def lines(**ends):
        piece = operator.get(url_of(run, "lines"), ends).json()
        assert "<line" not in piece["html"]
        return list(map(int, re.findall(r'data-id="(\d+)"', piece["html"]))), piece["more"]

    assert lines() == (ids[-200:], True)
    assert lines(before=ids[-200]) == (ids[:-200], False)
    assert lines(after=ids[-3]) == (ids[-2:], False)
    assert b"".join(operator.get(url_of(run, "log_file")).streaming_content).count(b"<line ") == 250


def test_history_is_a_grid_of_runs_by_steps(operator, solution, nightly, monkeypatch):
    failed = run_to_end(nightly)
    write(solution, "ready", "")
    good = run_to_end(nightly)

    def cells(job, query=""):
        return re.findall(
            r'aria-label="(\w+) in run (\d+): (\w+)', content(operator.get(url_of(job, "history") + query))
        )

    check = [("Check", str(failed.pk), "failed"), ("Check", str(good.pk), "succeeded")]
    assert cells(nightly)[2:5] == [*check, ("Invoice", str(failed.pk), "pending")]
    assert cells(nightly.streams()[1]) == check
    monkeypatch.setattr(history, "MOST_RUNS", 1)
    monkeypatch.setattr(history, "FEWEST_RUNS", 1)
    assert f'href="?before={good.pk}"' in content(operator.get(url_of(nightly, "history")))
    assert {run for _, run, _ in cells(nightly, f"?before={good.pk}")} == {str(failed.pk)}


@pytest.mark.parametrize(("zone", "shown"), [("Asia%2FTokyo", "2 Mar 2020 08:30"), ("No/where", "1 Mar 2020 23:30")])
def test_times_are_in_the_viewers_zone(operator, nightly, zone, shown):
    run = started(nightly)
    run.change(started_at=datetime(2020, 3, 1, 23, 30, tzinfo=UTC))
    operator.cookies["time_zone"] = zone
    assert f"Started {shown}" in read(operator, url_of(run))


def test_pools_show_workers_and_only_the_members_own_use(operator, admin_client, solution):
    started(add_stream(solution, "Export", shell("true", pool="mainframe")))
    started(add_stream(create_solution("Payroll", by=COMMAND_LINE), "Pay", shell("true", pool="secret")))
    about = {"pid": 7, "process": {}, "slots": 4}
    Worker.objects.create(pool="default", host="alpha", **about)
    Worker.objects.create(pool="mainframe", host="beta", seen_at=timezone.now() - LOST_AFTER, **about)
    page = read(operator, list_url(Worker))
    assert re.search(
        "default served .* alpha process 7 alive .* mainframe no live worker 1 stream, 0 running, 1 waiting", page
    )
    assert "beta process 7 lost" in page
    assert "secret" not in page
    assert "secret" in words(content(admin_client.get(list_url(Worker))))
