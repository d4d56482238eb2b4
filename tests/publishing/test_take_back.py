from datetime import date

from streams.runs.models import Run
from tests.publishing.support import Postgres, appended, by_account, define, file_source, query, script
from tests.streams.takeback.support import findings, later_runs, take_back
from tests.support import add_stream, pipeline, rows, succeeds, write


def publishes(task, name, *lines, day=None):
    write(task.solution, f"usage/{name}.csv", "\n".join(["account,amount", *lines, ""]))
    return succeeds(task, day)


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
    source = {"path": "in/*.csv", "read": "new"}
    stream = add_stream(solution, "Rate", pipeline(source, target="usage/{run}.csv"))
    total = script("total", "select sum(amount) as amount from usage", "Totals")
    task = define(appended(), total, groups=["Totals"])
    for name, amount in [("good", 1), ("wrong", 200)]:
        write(solution, f"in/{name}.csv", f"account,amount\na,{amount}\n")
        wrong = succeeds(stream)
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
