from datetime import date

import pytest

from streams.definitions.access import COMMAND_LINE
from streams.definitions.connections import save_connection
from streams.definitions.errors import Invalid
from streams.definitions.models import Connection
from streams.definitions.solutions import create_solution
from streams.runs import operations as runs
from streams.runs import runner
from streams.runs.models import Run
from streams.takeback import reloading
from streams.takeback.models import Reload
from tests.streams.corrections.support import COLUMNS, deliver, delivered, incremental
from tests.streams.takeback.support import ask, findings, later_runs, loads, preview, reader, step_of, take_back, usage
from tests.support import add_group, add_stream, finish, log_of, pipeline, shell, succeeds, work, write


def test_only_a_run_that_dropped_duplicates_against_its_keys_is_listed_and_it_gets_them_back(solution):
    stream = usage(solution)
    loads(stream, "0", "z,1")
    wrong = loads(stream, "1", "a,100")
    loads(stream, "2", "b,2", "b,2", "z,1")
    dropped = loads(stream, "3", "a,1", "c,3")
    dropped_in_turn = loads(stream, "4", "c,3", "d,4")
    assert later_runs(wrong) == [dropped.pk, dropped_in_turn.pk]
    with pytest.raises(Invalid, match="2 later steps would be left wrong"):
        ask(wrong)
    take_back(wrong, later="all")
    assert delivered(solution) == ["a,1", "b,2", "c,3", "d,4", "z,1"]


def test_readers_are_followed_from_stream_to_stream_and_their_good_input_is_loaded_again(solution):
    stream, second = usage(solution), reader(solution)
    report = reader(solution, "Report", "onward/*.csv", "report.csv", read="all")
    loads(stream, "good", "a,1")
    wrong = loads(stream, "wrong", "b,200")
    readers = [succeeds(second), succeeds(report)]
    loads(stream, "dropped", "b,2")
    readers += [Run.objects.first(), succeeds(second), succeeds(report)]
    assert later_runs(wrong) == [run.pk for run in readers]
    with pytest.raises(Invalid, match=r'"report\.csv" .*: overwritten'):
        ask(wrong, later="all", reload=False)
    assert "Not undone" not in log_of(take_back(wrong, later="all"))
    assert delivered(solution, "onward/*.csv") == delivered(solution, "report.csv") == ["a,1", "b,2"]
    assert Run.objects.filter(job=report, purpose="reload").count() == 1
    assert step_of(succeeds(second)).counts["read"] == 0


def test_each_later_run_is_repeated_for_its_own_date(solution):
    definition = incremental({"kind": "deduplicate", "key": ["id"], "remember_days": 30}, target="out/{date}/{run}.csv")
    definition["sources"][0]["path"] = "in/{date}/*.csv"
    stream = add_stream(solution, "Usage", definition)
    days = [date(2026, 3, day) for day in (1, 2, 3)]
    wrong, *_ = (loads(stream, f"{day}/usage", "a,1", f"{day},1", day=day) for day in days)
    take_back(wrong, later="all")
    found = [delivered(solution, f"out/{day}/*.csv") for day in days]
    assert found == [[], ["2026-03-02,1", "a,1"], ["2026-03-03,1"]]


def test_a_later_run_that_is_left_says_so(solution):
    wrong, read = loads(usage(solution), "wrong", "a,1"), succeeds(reader(solution))
    take_back(wrong, later=[])
    read.refresh_from_db()
    assert f"Its result may be wrong, as run {wrong.pk} was taken back" in read.detail
    assert delivered(solution, "onward/*.csv") == ["a,1"]
    take_back(read)
    assert delivered(solution, "onward/*.csv") == []


def test_leaving_a_reader_that_would_get_the_good_records_twice_must_be_accepted(solution):
    deliver(solution, "g,1", name="good")
    wrong = loads(usage(solution), "wrong", "a,1")
    read = succeeds(reader(solution))
    choices = {"wrong": ["in/wrong.csv"], "later": []}
    with pytest.raises(Invalid, match="can load the good records of that run twice"):
        ask(wrong, **choices)
    take_back(wrong, accept_irreversible=True, **choices)
    assert "twice" in Run.objects.get(pk=read.pk).detail


def test_a_reader_in_another_solution_is_found_through_its_connection_and_told(solution):
    wrong, other = loads(usage(solution), "wrong", "a,1"), create_solution("Reports", by=COMMAND_LINE)
    save_connection(
        Connection(solution=other),
        name="billing",
        url=f"file://{solution.folder}/out",
        options={},
        secrets={},
        by=COMMAND_LINE,
    )
    read = succeeds(add_stream(other, "Copy", pipeline({"path": "*.csv", "connection": "billing"}, target="copy.csv")))
    [affected] = preview(wrong).plan.later
    assert not affected.taken
    assert "another solution" in affected.obstacle
    take_back(wrong, later="all")
    assert "may be wrong" in log_of(read)


def test_a_reader_of_a_file_that_is_still_wrong_is_not_repeated(solution):
    deliver(solution, "a,1")
    first, second = (
        reader(solution, "First", "in/*.csv", "all.csv", "all"),
        reader(solution, source="all.csv", read="all"),
    )
    wrong, read = succeeds(first), succeeds(second)
    deliver(solution, "a,2")
    succeeds(first)
    succeeds(second)
    assert later_runs(wrong) == [read.pk]
    assert '"all.csv" is still wrong' in log_of(take_back(wrong, later="all"))
    assert delivered(solution, "onward/*.csv") == ["a,2"]


def test_a_repeated_run_does_not_put_its_older_date_over_a_newer_one(solution):
    stream = usage(solution, target="out/{date}/{run}.csv")
    latest = reader(solution, "Latest", "out/{date}/*.csv", "latest.csv", read="all")
    first, second = date(2026, 3, 1), date(2026, 3, 2)
    loads(stream, "good", "a,1", day=first)
    wrong = loads(stream, "wrong", "b,2", day=first)
    succeeds(latest, first)
    loads(stream, "next", "c,3", day=second)
    succeeds(latest, second)
    take_back(wrong, later="all")
    assert delivered(solution, "latest.csv") == ["c,3"]


def test_a_command_that_ran_after_it_is_reported(solution):
    deliver(solution, "a,1")
    run = succeeds(add_group(solution, "Nightly", Usage=incremental(), Upload=shell("true")))
    assert findings(run).stays == ['The command "Upload" ran after it, and may have used its output.']


def test_a_reader_that_commits_after_the_request_stops_the_take_back(solution):
    wrong, second = loads(usage(solution), "wrong", "a,1"), reader(solution)
    read = runs.start(second, by=COMMAND_LINE)
    undoing = finish(ask(wrong))
    assert f"Run {read.pk} has come to depend on the load" in undoing.detail
    assert delivered(solution) == ["a,1"]
    take_back(wrong, later="all")
    assert delivered(solution) == delivered(solution, "onward/*.csv") == []


def test_a_reader_that_has_not_committed_yet_fails_and_keeps_nothing(solution, monkeypatch):
    from streams.runs.staging import Staging

    wrong, second, commit = loads(usage(solution), "wrong", "a,1"), reader(solution), Staging.commit

    def take_back_first(staging, *arguments):
        monkeypatch.undo()
        undoing = ask(wrong)
        runner.work_on(undoing.pk, "default")
        commit(staging, *arguments)

    monkeypatch.setattr(Staging, "commit", take_back_first)
    read = finish(runs.start(second, by=COMMAND_LINE))
    assert "was being taken back. Restart it." in read.detail
    runs.restart(read, by=COMMAND_LINE)
    assert (finish(read).status, delivered(solution, "onward/*.csv")) == ("succeeded", [])


@pytest.fixture
def failing_reload(solution):
    """Two reloads, of which the first fails for want of its reference."""
    rates = write(solution, "rates.csv", "quantity,rate\n1,5\n")
    definition = incremental({"kind": "deduplicate", "key": ["id"], "remember_days": 30})
    definition["sources"].append(
        {"id": "rates", "kind": "file", "path": "rates.csv", "columns": {"quantity": COLUMNS["quantity"]}}
    )
    definition["targets"].append({"id": "copy", "kind": "file", "path": "copy/{run}.csv"})
    definition["links"].append({"from": "rates", "to": "copy"})
    stream = add_stream(solution, "Usage", definition)
    wrong, *_ = (loads(stream, name, "a,1", f"{name},1") for name in "wxy")
    rates.rename(solution.folder / "away.csv")
    finish(ask(wrong, later="all"))
    (solution.folder / "away.csv").rename(rates)
    assert (Run.objects.first().status, Reload.objects.count()) == ("failed", 2)
    return Run.objects.first()


def test_a_failed_reload_pauses_the_rest_until_its_restart(solution, failing_reload):
    reloading.advance_all()
    assert not Run.objects.live().exists()
    runs.restart(failing_reload, by=COMMAND_LINE)
    work()
    assert (delivered(solution), Reload.objects.count()) == (["a,1", "x,1", "y,1"], 0)


def test_cancel_ends_the_reloads_and_an_ordinary_run_reads_their_files(solution, failing_reload):
    runs.restart(failing_reload, by=COMMAND_LINE)
    runs.cancel(failing_reload, by=COMMAND_LINE)
    assert "Not loaded again" in log_of(failing_reload)
    assert not Reload.objects.exists()
    succeeds(failing_reload.job)
    assert delivered(solution) == ["a,1", "x,1", "y,1"]


def test_a_reload_waits_for_another_run_of_its_stream(solution):
    stream, second = usage(solution), reader(solution)
    loads(stream, "good", "a,1")
    wrong = loads(stream, "wrong", "b,2")
    succeeds(second)
    undoing, busy = ask(wrong, later="all"), runs.start(second, by=COMMAND_LINE)
    runner.work_on(undoing.pk, "default")
    assert "already queued" in Reload.objects.get().obstacle
    runs.cancel(busy, by=COMMAND_LINE)
    reloading.advance_all()
    work()
    assert delivered(solution, "onward/*.csv") == ["a,1"]


def test_a_repeated_report_of_all_files_does_not_take_in_those_of_later_days(solution):
    stream, report = usage(solution), reader(solution, target="report/{date}.csv", read="all")
    deliver(solution, "w,9", name="wrong")
    runs = []
    for day in (1, 2):
        runs.append(loads(stream, f"good {day}", f"id{day},{day}"))
        succeeds(report, date(2026, 3, day))
    take_back(runs[0], wrong=["in/wrong.csv"], later="all")
    assert delivered(solution, "report/2026-03-01.csv") == ["id1,1"]
    assert delivered(solution, "report/2026-03-02.csv") == ["id1,1", "id2,2"]


def test_a_report_whose_only_file_goes_is_said_to_stay_wrong(solution):
    wrong = loads(usage(solution), "wrong", "w,9")
    succeeds(reader(solution, target="report.csv", read="all"))
    [line] = preview(wrong).stays()
    assert '"report.csv" (1 record): overwritten, and wrong' in line
    take_back(wrong, later="all", accept_irreversible=True)
