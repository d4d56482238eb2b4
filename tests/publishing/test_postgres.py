import threading

import pytest

from publishing.operations.sources import delete_source
from streams.definitions.access import COMMAND_LINE
from streams.definitions.errors import Invalid
from tests.publishing.support import appended, define, fails, script, source
from tests.support import log_of, succeeds, wait_for, write


def publish(postgres, columns, run=succeeds):
    return run(define(script("a", f"select {columns}"), script("b", "select -n as n from a"), **postgres.settings))


def test_an_open_reader_holds_up_no_publish_and_keeps_its_views(solution, postgres):
    publish(postgres, "1 as n")
    postgres.query("create view mine as select n from a")
    with postgres.connect() as reader:
        reader.execute("set transaction isolation level repeatable read")
        assert reader.execute("select * from a").fetchall() == [(1,)]
        publish(postgres, "2 as n")
        assert reader.execute("select * from a, b").fetchall() == [(1, -1)]
    assert postgres.query("select * from mine, b") == [(2, -2)]
    assert postgres.tables() == ["a", "b"]


def test_a_change_of_columns_waits_for_a_readers_transaction_without_failing(solution, postgres):
    publish(postgres, "1 as n, 'x' as old")
    with postgres.connect() as reader:
        reader.execute("select * from a")
        refused = "select 1 from pg_locks where not granted and mode = 'AccessExclusiveLock'"

        def leave_once_it_has_tried():
            wait_for(lambda: postgres.query(refused))
            wait_for(lambda: not postgres.query(refused))
            reader.rollback()

        threading.Thread(target=leave_once_it_has_tried).start()
        assert "Waiting for them" in log_of(publish(postgres, "2.5 as n, 'y' as new"))
    assert postgres.query("select * from a") == [(2.5, "y")]


def test_a_deleted_table_that_is_being_read_is_emptied_and_dropped_later(solution, postgres):
    publish(postgres, "1 as n")
    delete_source(source("b"), by=COMMAND_LINE)
    with postgres.connect() as reader:
        reader.execute("select * from b")
        succeeds(define())
    assert postgres.query("select * from b") == []
    succeeds(define())
    assert postgres.tables() == ["a"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [("'x' as old, 2.5 as n", "mine uses it"), ("2 as n, chr(0) as old", "NUL"), ("2 as n, [1] as l", "type")],
)
def test_what_the_server_would_refuse_fails_before_anything_changes(solution, postgres, columns, message):
    publish(postgres, "1 as n, 'x' as old")
    postgres.query("create view mine as select n from a")
    assert message in publish(postgres, columns, fails).detail
    assert postgres.query("select * from a, b") == [(1, "x", -1)]
    assert postgres.tables() == ["a", "b"]


def test_a_table_that_the_warehouse_did_not_make_is_never_touched(solution, postgres):
    postgres.query(f"create schema {postgres.schema}; create table b as select 'precious' as n")
    assert 'already has a "b" that this warehouse did not make' in publish(postgres, "1 as n", fails).detail
    assert postgres.query("select * from b") == [("precious",)]
    assert postgres.tables() == ["b"]


def test_a_new_server_gets_every_row_and_so_does_a_table_that_was_dropped(solution, postgres):
    write(solution, "usage/1.csv", "account,amount\na,1\n")
    succeeds(define(appended()))
    task = define(**postgres.settings)
    succeeds(task)
    assert postgres.query("select account from usage") == [("a",)]
    postgres.query("drop table usage")
    write(solution, "usage/2.csv", "account,amount\nb,2\n")
    succeeds(task)
    assert postgres.query("select account from usage") == [("a",), ("b",)]


def test_names_and_values_stay_what_they_are(solution, postgres):
    name = 'Ünï "x"; drop %s {a}\''
    values = (
        "'00420' as \"it's\", '' as empty, null as nothing, 12345678901234567.89 as \"%s\", date '2024-02-29' as day"
    )
    succeeds(define(script(name, f"select {values}"), **postgres.settings))
    [row] = postgres.query('select * from "{}"'.format(name.replace('"', '""')))
    assert list(map(str, row)) == ["00420", "", "None", "12345678901234567.89", "2024-02-29"]


def test_only_postgresql_can_be_the_server(solution):
    with pytest.raises(Invalid, match='no PostgreSQL connection named "x"'):
        define(connections=[{"name": "x", "url": "sqlite:///x.db"}], warehouse={"connection": "x"})
