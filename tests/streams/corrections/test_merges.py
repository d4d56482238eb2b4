"""A corrected record ends up as if it had been right when it came."""

import sqlite3
from contextlib import closing
from datetime import date
from itertools import permutations

import pytest

from streams.corrections import operations
from streams.definitions.access import COMMAND_LINE
from streams.definitions.errors import Refused
from streams.runs.models import KeyBatch
from tests.publishing.support import appended, define, query
from tests.streams.corrections.support import (
    COLUMNS,
    deliver,
    everything,
    incremental,
    mend,
    only,
    reprocess,
    states,
    usage_stream,
    whole,
)
from tests.support import add_stream, load, log_of, succeeds

TABLE = {"kind": "sql", "connection": "crm", "table": "usage", "mode": "merge", "key": ["id"], "repeated_keys": "last"}


@pytest.fixture(autouse=True)
def crm(solution):
    load(solution.name, connections=[{"name": "crm", "url": "sqlite:///crm.db"}])


def table(solution):
    with closing(sqlite3.connect(solution.folder / "crm.db")) as database:
        return dict(database.execute("select id, quantity from usage"))


def loads(solution, *files):
    stream = add_stream(solution, "Usage", incremental(target=TABLE))
    for number, lines in enumerate(files):
        deliver(solution, *lines.split(), name=str(number))
        succeeds(stream)
    return stream


def test_a_corrected_record_replaces_an_older_row_and_gives_way_to_a_newer_one(solution):
    loads(solution, "old,1", "old,x new,x unknown,x", "new,3")
    operations.set_field(everything(), "quantity", value=2, by=COMMAND_LINE)
    run = reprocess()
    assert table(solution) == {"old": 2, "new": 3, "unknown": 2}
    assert '1 corrected record gave way to a later record with the same key, such as: id is "new".' in log_of(run)
    tally = run.steps.get().audit.tallies[-1]
    assert (tally["entered"], tally["out"], tally["duplicates"]) == (3, 2, 1)
    assert not KeyBatch.objects.exists()


@pytest.mark.parametrize("order", [*permutations([[0], [1]]), [[0, 1]]])
def test_the_later_of_two_corrected_records_stays_in_whichever_order_they_are_sent(solution, order):
    loads(solution, "z,1 y,1 a,x", "a,y")
    entries = list(everything())
    for entry, quantity in zip(entries, (1, 2), strict=True):
        operations.edit(entry, {"quantity": quantity}, by=COMMAND_LINE)
    for some in order:
        reprocess(everything().among(entries[index].pk for index in some))
    assert table(solution)["a"] == 2


@pytest.mark.parametrize("bad", ["x", "2,too many"])
def test_within_one_file_the_later_line_stays(solution, bad):
    deliver(solution, '"two\nlines",1', "a,1", f"a,{bad}", f"b,{bad}", "b,3")
    succeeds(add_stream(solution, "Usage", incremental(target=TABLE)))
    for entry, id in zip(everything(), "ab", strict=True):
        operations.edit(entry, {"raw": f"{id},2"} if entry.raw else {"quantity": 2}, by=COMMAND_LINE)
    reprocess()
    assert table(solution) == {"two\nlines": 1, "a": 2, "b": 3}


def test_a_discarded_record_cannot_be_reopened_once_newer_rows_are_no_longer_known(solution):
    stream = loads(solution, "a,x b,1")
    operations.discard(everything(), "Not needed.", by=COMMAND_LINE)
    operations.reopen(everything(), by=COMMAND_LINE)
    operations.discard(everything(), "Really not needed.", by=COMMAND_LINE)
    deliver(solution, "a,3")
    succeeds(stream)
    assert not KeyBatch.objects.exists()
    with pytest.raises(Refused, match="could replace a newer one"):
        operations.reopen(everything(), by=COMMAND_LINE)


def test_whole_records_of_a_past_date_do_not_put_back_what_later_dates_have_merged(solution):
    stream = usage_stream(solution, whole(source="in/{date}.csv", target=TABLE))
    for day, lines in enumerate(["a,x b,1 c,1", "b,2", "c,3"], 1):
        deliver(solution, *lines.split(), name=f"2024-01-0{day}")
        succeeds(stream, date(2024, 1, day))
    mend("a", quantity="1")
    reprocess(only("a"))
    assert table(solution) == {"a": 1, "b": 2, "c": 3}
    assert states() == [("a", "resolved")]


def test_a_published_table_keeps_its_newer_row_too(solution):
    source = appended("usage", path="in/*.csv", mode="merge", key=["id"])
    source["source"]["columns"] = COLUMNS
    task = define(source)
    others = [f"{number},1" for number in range(20)]
    for name, lines in enumerate([["a,x", "b,x", *others], ["a,3"]]):
        deliver(solution, *lines, name=str(name))
        succeeds(task)
    operations.set_field(everything(), "quantity", value=2, by=COMMAND_LINE)
    reprocess()
    assert query(solution, "select id, quantity from usage where id >= 'a' order by 1") == [("a", 3), ("b", 2)]
