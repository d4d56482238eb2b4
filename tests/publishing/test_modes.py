from datetime import date
from decimal import Decimal

import pytest

from publishing.engine.modes import MOST_SMALL_PARTS
from publishing.models import Content
from streams.definitions.errors import Invalid, Refused
from tests.publishing.support import (
    PUBLISH_ALL,
    USAGE,
    appended,
    define,
    edit,
    fails,
    file_source,
    query,
    script,
)
from tests.streams.corrections.support import COLUMNS, mend, reprocess
from tests.streams.takeback.support import take_back
from tests.support import restart_to_end, succeeds, write


def test_each_mode_loads_once_however_often_it_runs(solution, warehouse):
    task = warehouse.define(
        file_source("replaced", "in/*.csv", columns=USAGE),
        appended("added", path="in/*.csv"),
        appended("merged", path="in/*.csv", mode="merge", key=["account"]),
        file_source("daily", "in/*.csv", columns=USAGE, mode="snapshot"),
    )
    first = write(solution, "in/1.csv", "account,amount\n00420,1.10\nb,2\n")
    run = succeeds(task, date(2026, 3, 1))
    assert run.steps.get().counts == {"read": 8, "rejected": 0, "written": 8}
    first.unlink()
    write(solution, "in/2.csv", "account,amount\nb,5\nc,7\n")
    later = succeeds(task, date(2026, 3, 2))
    succeeds(task, date(2026, 3, 2))

    assert warehouse.query("select * from replaced order by 1") == [("b", 5), ("c", 7)]
    assert warehouse.query("select * from merged order by 1") == [("00420", Decimal("1.10")), ("b", 5), ("c", 7)]
    assert warehouse.query("select headrace_run, count(*) from added group by 1 order by 1") == [
        (run.pk, 2),
        (later.pk, 2),
    ]
    assert warehouse.query("select headrace_date, sum(amount) from daily group by 1 order by 1") == [
        (date(2026, 3, 1), Decimal("3.10")),
        (date(2026, 3, 2), 12),
    ]


@pytest.mark.parametrize(
    ("entry", "remedy"),
    [
        (appended(mode="replace"), "would erase the last"),
        (appended(mode="snapshot"), "would erase the last"),
        (file_source("usage", mode="append"), "append would double"),
        (script("usage", "select 1", mode="append"), "append would double"),
        (
            appended(mode="merge", key=["a"], processes=[{"kind": "aggregate", "by": ["a"], "set": {"n": "count(*)"}}]),
            "a part would replace the total",
        ),
        (appended(processes=[{"kind": "deduplicate", "key": ["a"]}]), "remember_days"),
        (appended(mode="merge"), "needs a key"),
    ],
)
def test_pairings_that_would_lose_or_double_rows_are_refused(solution, entry, remedy):
    with pytest.raises(Invalid, match=remedy):
        define(entry)


def test_new_columns_and_wider_types_keep_the_earlier_rows_exact(solution, warehouse):
    task = warehouse.define(appended(columns={"amount": "decimal(19,2)"}))
    write(solution, "usage/1.csv", "account,amount\na,12345678901234567.89\n")
    succeeds(task)
    edit("usage", source=appended(columns={"amount": "decimal(10,5)"})["source"])
    write(solution, "usage/2.csv", "note,Amount,ACCOUNT\nnew,0.00001,b\n")
    succeeds(task)
    assert warehouse.query("select account, amount, note from usage order by 1") == [
        ("a", Decimal("12345678901234567.89"), None),
        ("b", Decimal("0.00001"), "new"),
    ]


def test_a_type_that_cannot_hold_the_earlier_rows_fails_and_loses_nothing(solution):
    task = define(appended())
    write(solution, "usage/1.csv", "account,amount\n007,1\n")
    succeeds(task)
    edit("usage", source=appended(columns={**USAGE, "account": "integer"})["source"])
    write(solution, "usage/2.csv", "account,amount\n8,2\n")
    run = fails(task)
    assert '"account" is text in "the table" but integer in "the new records"' in run.detail
    edit("usage", source=appended()["source"])
    assert restart_to_end(run).status == "succeeded"
    assert query(solution, "select account from usage") == [("007",), ("8",)]


def test_merge_does_not_choose_between_records_of_one_key_unless_told(solution):
    task = define(file_source("usage", columns=USAGE, mode="merge", key=["account"]))
    write(solution, "usage/1.csv", "account,amount\na,1\nb,5\na,2\n")
    assert 'Several records have the key account "a"' in fails(task).detail
    edit("usage", repeated_keys="last")
    succeeds(task)
    write(solution, "usage/2.csv", "account,amount\n,1\n")
    assert "no value in its key" in fails(task).detail
    assert query(solution, "from usage") == [("b", 5), ("a", 2)]


def test_a_missing_file_does_not_empty_the_table_but_an_empty_one_does(solution):
    task = define(file_source("usage", columns=USAGE))
    file = write(solution, "usage/1.csv", "account,amount\na,1\n")
    succeeds(task)
    file.unlink()
    assert "No file matches" in fails(task).detail
    assert query(solution, "from usage") == [("a", 1)]
    write(solution, "usage/1.csv", "account,amount\n")
    succeeds(task)
    assert query(solution, "from usage") == []


def test_changing_the_mode_neither_doubles_nor_loses_rows(solution):
    task = define(appended())
    write(solution, "usage/1.csv", "account,amount\na,1\n")
    succeeds(task)
    with pytest.raises(Refused, match="holds rows loaded by append"):
        edit("usage", **file_source("usage", columns=USAGE, mode="snapshot"))
    edit("usage", **file_source("usage", columns=USAGE, mode="replace"))
    succeeds(task)
    edit("usage", **appended())
    write(solution, "usage/2.csv", "account,amount\nb,2\n")
    succeeds(task)
    assert query(solution, "select account from usage") == [("a",), ("b",)]


def test_the_ledger_belongs_to_the_source_whatever_its_name_or_task(solution, warehouse):
    other = {"name": "Other", "publish": ["Default"]}
    first = warehouse.define(appended())
    write(solution, "usage/1.csv", "account,amount\na,1\n")
    succeeds(first)
    edit("usage", name="calls", source={**appended()["source"], "id": "inbox"})
    succeeds(warehouse.define(tasks=[other]))
    assert warehouse.tables() == ["calls"]
    assert warehouse.query("select account from calls") == [("a",)]


def test_a_source_that_repeats_is_appended_once_in_a_run_of_two_groups(solution):
    task = define(script("ticks", "select 1 as n", "Default", "Later", mode="append", repeat=True), groups=["Later"])
    succeeds(task)
    assert query(solution, "select count(*) from ticks") == [(1,)]


def test_many_small_loads_are_joined_and_can_still_be_told_apart(solution):
    task = define(appended())
    loads = range(MOST_SMALL_PARTS + 2)
    for number in loads:
        write(solution, f"usage/{number}.csv", f"account,amount\na,{number}\n")
        succeeds(task)
    assert len(Content.objects.get().stored["parts"]) == 2
    take_back(task.runs.order_by("pk")[5])
    assert query(solution, "select amount from usage") == [(number,) for number in loads if number != 5]


def test_a_merge_key_that_the_earlier_rows_lack_fails_in_place_of_doubling_them(solution):
    write(solution, "accounts/all.csv", "id,name\n1,Ada\n")
    succeeds(task := define(file_source("accounts", mode="merge", key=["id"])))
    edit("accounts", processes=[{"kind": "map", "rename": {"id": "account"}}], key=["account"])
    assert 'Earlier rows have no value in "account"' in fails(task).detail
    assert query(solution, "from accounts") == [("1", "Ada")]


@pytest.mark.parametrize(("path", "first"), [("stock.csv", [1]), ("stock-{date}.csv", [1, 5])])
def test_a_correction_never_puts_todays_records_into_an_earlier_snapshot(solution, path, first):
    stock = file_source("stock", path, mode="snapshot", columns=COLUMNS)
    task = define(stock, tasks=[{**PUBLISH_ALL, "max_rejects": "100%"}])
    for day in (date(2026, 3, 1), date(2026, 3, 2)):
        write(solution, path.format(date=day), f"id,quantity\na,{day.day}\nb,many\n")
        succeeds(task, day)
    mend("b", quantity=5)
    reprocess()
    by_day = "select list(quantity order by id) from stock group by headrace_date order by headrace_date"
    assert query(solution, by_day) == [(first,), ([2, 5],)]
