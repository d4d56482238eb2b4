from datetime import date

import pytest

from streams.runs.models import Run
from tests.publishing.support import Postgres, appended, by_account, define, edit, file_source, query, script
from tests.streams.takeback.support import findings, later_runs, preview, take_back
from tests.support import add_stream, pipeline, rows, succeeds, write


def publishes(task, name, *lines, day=None):
    write(task.solution, f"usage/{name}.csv", "\n".join(["account,amount", *lines, ""]))
    return succeeds(task, day)


def rating(solution):
    return add_stream(solution, "Rate", pipeline({"path": "in/*.csv", "read": "new"}, target="usage/{run}.csv"))


def rates(stream, name, amount):
    write(stream.solution, f"in/{name}.csv", f"account,amount\na,{amount}\n")
    return succeeds(stream)


def test_appended_rows_go_and_what_is_built_from_them_follows(solution, warehouse):
    task = warehouse.define(
        appended(), script("total", "select sum(amount) as amount from usage"), **by_account("usage")
    )
    publishes(task, "1", "a,1")
    wrong = publishes(task, "2", "a,200", "x,300")
    publishes(task, "3", "b,3")
    assert (findings(wrong).goes, later_runs(wrong)) == (['2 rows of the table "usage".'], [])
    assert take_back(wrong).current_steps()[0].counts == {"removed": 2}
    assert warehouse.query("select account, amount from usage_by_account order by 1") == [("a", 1), ("b", 3)]
    publishes(task, "2", "a,2")
    assert warehouse.query("select amount from total") == [(6,)]


def test_a_publish_that_read_a_streams_file_is_taken_back_with_it(solution):
    stream = rating(solution)
    total = script("total", "select sum(amount) as amount from usage", "Totals")
    task = define(appended(), total, groups=["Totals"])
    rates(stream, "good", 1)
    wrong = rates(stream, "wrong", 200)
    published = succeeds(task)
    assert later_runs(wrong) == [published.pk] * 2
    take_back(wrong, later="all")
    assert query(solution, "select amount from usage") == query(solution, "select amount from total") == [(1,)]


def test_a_later_snapshot_of_the_table_is_made_again_for_its_date(solution):
    task = define(appended(), script("balance", "select sum(amount) as amount from usage", mode="snapshot"))
    publishes(task, "1", "a,1", day=date(2026, 3, 1))
    wrong = publishes(task, "2", "a,200", day=date(2026, 3, 2))
    later = publishes(task, "3", "a,3", day=date(2026, 3, 3))
    assert later_runs(wrong) == [later.pk]
    assert findings(wrong).stays == [
        '1 row of the table "balance": overwritten, and wrong until the stream writes it again.'
    ]
    take_back(wrong, later="all", accept_irreversible=True)
    assert query(solution, "select amount from balance order by headrace_date") == [(1,), (201,), (4,)]


def test_other_sources_of_the_same_step_keep_their_rows(solution):
    task = define(appended(), appended("fees"), file_source("names"))
    write(solution, "fees/1.csv", "account,amount\na,5\n")
    write(solution, "names/all.csv", "account\na\n")
    take_back(publishes(task, "wrong", "a,200"), wrong=["usage/wrong.csv"])
    assert (query(solution, "select amount from usage"), query(solution, "select amount from fees")) == ([], [(5,)])


def test_a_stream_that_read_the_postgresql_warehouse_is_repeated(solution):
    server = Postgres()
    task = define(appended(), **server.settings, **by_account("usage"))
    source = {"kind": "sql", "connection": "dw", "table": f"{server.schema}.usage_by_account"}
    export = add_stream(solution, "Export", pipeline(source, target="export.csv"))
    publishes(task, "good", "a,1")
    wrong = publishes(task, "wrong", "a,200")
    succeeds(export)
    take_back(wrong, later="all")
    assert rows(solution, "export.csv") == [{"account": "a", "amount": "1.00"}]


def test_another_solution_that_has_networked_the_table_is_told(solution):
    task = define(appended(shared_with=["Reports"]))
    theirs = define({"name": "usage", "networked": {"solution": "Billing", "table": "usage"}}, solution="Reports")
    wrong, linked = publishes(task, "wrong", "a,200"), succeeds(theirs)
    take_back(wrong, later="all")
    assert "may be wrong" in Run.objects.get(pk=linked.pk).detail


def test_a_repeated_publish_leaves_the_history_that_other_sources_have_gathered(solution):
    stock, copies = (
        file_source("stock", mode="snapshot"),
        file_source("copies", "stock/*.csv", mode="append", repeat=True),
    )
    stream, task = rating(solution), define(appended(), stock, copies)
    wrong = rates(stream, "wrong", 200)
    for day in (1, 2):
        rates(stream, f"good {day}", day)
        write(solution, "stock/now.csv", f"items\n{day}\n")
        succeeds(task, date(2026, 3, day))
    take_back(wrong, later="all")
    assert query(solution, "select sum(amount) from usage") == [(3,)]
    for table in ("stock", "copies"):
        assert query(solution, f"select items from {table} order by 1") == [("1",), ("2",)]

    take_back(Run.objects.get(purpose="reload"), wrong="all", later="all", accept_irreversible=True)
    assert query(solution, "select items from copies") == [("2",)]


def test_loading_the_good_files_again_does_not_overwrite_that_days_snapshot(solution):
    task = define(appended(), file_source("stock", mode="snapshot"))
    write(solution, "stock/now.csv", "items\n1\n")
    write(solution, "usage/good.csv", "account,amount\na,1\n")
    wrong = publishes(task, "wrong", "a,200")
    write(solution, "stock/now.csv", "items\n2\n")
    assert findings(wrong, wrong=["usage/wrong.csv"]).stays == [
        '1 row of the table "stock": kept as they are, since their source has only today\'s records.'
    ]
    take_back(wrong, wrong=["usage/wrong.csv"], accept_irreversible=True)
    assert query(solution, "select amount, items from usage, stock") == [(1, "1")]


def test_the_preview_says_when_a_repeated_snapshot_would_hold_later_loads(solution):
    balance = script("balance", "select sum(amount) as amount from usage", "Totals", mode="snapshot")
    task = define(appended(), balance, groups=["Totals"])
    wrong = publishes(task, "1", "a,200", day=date(2026, 3, 1))
    publishes(task, "2", "a,2", day=date(2026, 3, 2))
    [line] = preview(wrong).stays()
    assert f'in run {wrong.pk}: 1 row of the table "balance": made again from "usage" as it is today' in line


def test_a_script_that_the_take_back_makes_anew_needs_no_acceptance(solution):
    total = script("total", "select sum(amount) as amount from usage")
    task = define(appended(), total, script("daily", "from total", "Later", mode="snapshot"), groups=["Later"])
    publishes(task, "good", "a,1", day=date(2026, 3, 1))
    wrong = publishes(task, "wrong", "a,200", day=date(2026, 3, 2))
    assert preview(wrong).stays() == []
    take_back(wrong, later="all")
    assert query(solution, "select amount from total union all select amount from daily") == [(1,)] * 3


def test_an_ignored_script_is_said_to_stay_wrong(solution):
    task = define(appended(), script("total", "select sum(amount) as amount from usage", "Totals"), groups=["Totals"])
    wrong = publishes(task, "wrong", "a,200")
    edit("total", status="ignored")
    assert findings(wrong).stays == ['The table "total" is not made again, as its status is ignored.']


@pytest.mark.parametrize("change", [{"groups": ["Other"]}, {"status": "ignored"}])
def test_good_rows_come_back_whatever_has_become_of_their_source(solution, change):
    task = define(appended(), groups=["Other"], **by_account("usage"))
    write(solution, "usage/good.csv", "account,amount\na,1\n")
    wrong = publishes(task, "wrong", "a,200")
    edit("usage", **change)
    take_back(wrong, wrong=["usage/wrong.csv"])
    assert query(solution, "select amount from usage_by_account") == [(1,)]


def test_a_grain_that_uses_the_date_is_made_anew_for_the_date_that_it_had(solution):
    model = by_account("usage")
    model["grains"][0]["measures"]["day"] = "max(day($date))"
    task = define(appended(), **model)
    write(solution, "usage/good.csv", "account,amount\na,1\n")
    wrong = publishes(task, "wrong", "a,200", day=date(2026, 3, 1))
    publishes(task, "later", "a,2", day=date(2026, 3, 2))
    take_back(wrong, wrong=["usage/wrong.csv"], later="all")
    assert query(solution, "select amount, day from usage_by_account") == [(3, 2)]


def test_readers_of_a_repeated_steps_other_tables_are_left_alone(solution):
    write(solution, "names/all.csv", "name\nAda\n")
    sources = appended(), file_source("names"), script("listed", "from names", "Lists")
    stream, task = rating(solution), define(*sources, groups=["Lists"])
    wrong = rates(stream, "wrong", 200)
    succeeds(task)
    assert [each.trace.step.name for each in preview(wrong).plan.later] == ["Publish: Default"]


def test_a_snapshot_that_was_left_is_still_followed_from_the_loads_before_it_and_no_others(solution):
    stream, fees = rating(solution), add_stream(solution, "Fees", pipeline("due.csv", target="fees/now.csv"))
    task = define(appended(), file_source("fees", mode="snapshot"))
    write(solution, "due.csv", "fee\n1\n")
    before, wrong = succeeds(fees), rates(stream, "wrong", 200)
    succeeds(task)
    after = succeeds(fees)
    take_back(wrong, later="all")
    assert (later_runs(before), later_runs(after)) == ([Run.objects.get(purpose="reload").pk], [])
