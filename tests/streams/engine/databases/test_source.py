import json
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from streams.engine.contract import SourceState, StaleCursor, StepFailure
from streams.engine.databases import cursors, reading
from streams.engine.sources.sql import SqlSource
from tests.streams.engine.databases.test_target import only, servers
from tests.streams.engine.support import chain

NOON, LATER = datetime(2024, 1, 31, 12), datetime(2024, 1, 31, 12, 0, 0, 500_000)
BY_TIME = {"table": "calls", "cursor": "seen", "key": ["id"]}


def source(**options):
    return SqlSource(id="in", kind="sql", connection="db", **options)


def read(engine, **options):
    """The records of one run, whose cursor is then stored."""
    with closing(source(**options).open(engine.context, engine.states.get("in", SourceState()))) as opened:
        records = [record for batch in opened.batches() for record in batch.records.to_pylist()]
        if cursor := opened.finish().cursor:
            engine.states["in"] = SourceState(cursor=json.loads(json.dumps(cursor)))
        assert opened.has_input == bool(records or "cursor" not in options)
    return records


def ids(engine, **options):
    return sorted(record["id"] for record in read(engine, **options))


@pytest.fixture
def calls(db):
    db.run(f"CREATE TABLE calls (id integer, seen {db.timestamp})")
    return lambda *rows: db.add("calls", rows)


def test_v1_v2_undeclared_columns_keep_their_values(db, engine):
    money = "decimal_text(19,2)" if db.kind == "sqlite" else db.money
    db.run(f"CREATE TABLE t (account text, amount {money}, n bigint)")
    db.add("t", [("00420", Decimal("12345678901234567.89"), 2**63 - 1), ("", None, None), (None, Decimal("-0.01"), 0)])
    assert [tuple(record.values()) for record in read(engine, table="t")] == [
        ("00420", Decimal("12345678901234567.89"), 2**63 - 1),
        ("", None, None),
        (None, Decimal("-0.01"), 0),
    ]


def test_a_query_gets_the_business_date_and_leaves_strings_and_comments_alone(db, engine):
    db.run("CREATE TABLE t (id integer, day date)", "INSERT INTO t VALUES (1, '2026-11-30'), (2, '2026-11-29')")
    query = "-- into; $other\nSELECT id, '100% $date; into' AS note, id + 1 AS next FROM t WHERE day = $date; -- end"
    assert read(engine, query=query) == [{"id": 1, "note": "100% $date; into", "next": 2}]


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM t",
        "SELECT 1; DELETE FROM t",
        "WITH gone AS (DELETE FROM t RETURNING id) SELECT * FROM gone",
        "WITH one AS (SELECT 1) DELETE FROM t",
        "SELECT * INTO copy FROM t",
        "SELECT wipe()",
    ],
)
def test_a_query_cannot_write(db, engine, query):
    db.run("CREATE TABLE t (id integer)", "INSERT INTO t VALUES (1)")
    if db.kind == "postgres":
        db.run("CREATE FUNCTION wipe() RETURNS integer LANGUAGE sql AS 'DELETE FROM t RETURNING id'")
    if db.kind == "mariadb":
        db.run("CREATE FUNCTION wipe() RETURNS integer BEGIN DELETE FROM t; RETURN 1; END")
    with pytest.raises(StepFailure):
        read(engine, query=query)
    assert (db.tables(), db.run("SELECT id FROM t")) == (["t"], [(1,)])


def test_what_is_missing_is_named(db, engine, calls):
    with pytest.raises(StepFailure, match='no table "nothing"'):
        read(engine, table="nothing")
    with pytest.raises(StepFailure, match='no column "amount"'):
        read(engine, table="calls", columns={"amount": "integer"})
    with pytest.raises(StepFailure, match="changed"):
        read(engine, query="SELECT * FROM calls", cursor="changed", key=["id"])
    with pytest.raises(StepFailure, match='two columns named "id"'):
        read(engine, query="SELECT id, id FROM calls")


def test_wide_rows_come_in_small_batches(db, engine, monkeypatch):
    monkeypatch.setattr(reading, "BATCH_BYTES", 50_000)
    db.run("CREATE TABLE t (body text)")
    db.add("t", [("x" * 1_000,)] * 500)
    with closing(source(table="t").open(engine.context, SourceState())) as opened:
        sizes = [len(batch.records) for batch in opened.batches()]
    assert sum(sizes) == 500
    assert max(sizes[1:]) <= 50


@pytest.mark.parametrize(
    ("db", "column", "bad", "declared"),
    [
        ("postgres", "numeric(9,2)", "'NaN'", "decimal(9,2)"),
        ("postgres", "date", "'infinity'", "date"),
        ("mariadb", "date", "'0000-00-00'", "date"),
        ("sqlite", "integer", "'n/a'", "integer"),
        ("sqlite", "integer", "1.5", "integer"),
        ("sqlite", "decimal(9,2)", "1.005", "decimal(9,2)"),
    ],
    indirect=["db"],
)
def test_a_value_outside_its_type_fails_the_step_or_once_declared_only_its_record(db, engine, column, bad, declared):
    db.run(f"CREATE TABLE t (id integer, cargo {column})", f"INSERT INTO t VALUES (1, NULL), (2, {bad}), (3, NULL)")
    with pytest.raises(StepFailure, match=f'"cargo".*holds "{bad.strip(chr(39))}"'):
        read(engine, table="t")
    table = {"kind": "sql", "connection": "db", "table": "t", "columns": {"cargo": declared}}
    outcome = engine.run(chain(table), accept_rejects=True)
    assert (engine.column("id"), [reject.field for reject in outcome.rejects]) == (["1", "3"], ["cargo"])


@only("postgres")
def test_zoned_times_and_unlimited_numbers_convert_exactly(db, engine):
    engine.configure(time_zone="Europe/Berlin")
    query = "SELECT timestamptz '2024-07-01 10:00Z' AS at, timestamptz '0001-01-02Z' AS old, 1.234::numeric AS n"
    assert read(engine, query=query) == [
        {"at": datetime(2024, 7, 1, 10, tzinfo=UTC), "old": datetime(1, 1, 2, tzinfo=UTC), "n": "1.234"}
    ]
    columns = {"at": "timestamp", "n": "decimal(9,3)"}
    engine.run(chain({"kind": "sql", "connection": "db", "query": query, "columns": columns, "decimal": ","}))
    assert (engine.column("at")[0][:19].replace("T", " "), engine.column("n")) == ("2024-07-01 12:00:00", ["1.234"])


@only("mariadb")
def test_v1_unsigned_and_zero_filled_numbers_keep_their_digits(db, engine):
    db.run("CREATE TABLE t (big bigint unsigned, zip int(5) zerofill)", f"INSERT INTO t VALUES ({2**64 - 1}, 420)")
    assert read(engine, table="t") == [{"big": 2**64 - 1, "zip": "00420"}]


@pytest.mark.parametrize("overlap", [0, 2, 1_000])
def test_d5_a_row_that_ties_with_the_last_one_arrives_once(engine, calls, overlap):
    calls((5, NOON), (6, LATER), (7, LATER), (8, LATER))
    assert ids(engine, **BY_TIME, overlap=overlap) == [5, 6, 7, 8]
    calls((1, LATER))
    assert ids(engine, **BY_TIME, overlap=overlap) == [1]
    assert ids(engine, **BY_TIME, overlap=overlap) == []
    assert engine.states["in"].cursor["value"].startswith("2024-01-31 12:00:00.5")


def test_a_row_that_is_committed_late_arrives_once(db, engine):
    db.run("CREATE TABLE calls (id bigint)")
    options = {"query": "SELECT * FROM calls", "cursor": "id", "key": ["id"], "overlap": 10}
    start = 2**60
    db.add("calls", [(start + n,) for n in range(300) if n != 295])
    assert len(ids(engine, **options)) == 299
    db.add("calls", [(start + 295,), (start + 300,)])
    assert [ids(engine, **options), ids(engine, **options)] == [[start + 295, start + 300], []]
    assert len(engine.states["in"].cursor["recent"]["rows"]) == 10


@pytest.mark.parametrize("rows", [{"table": "calls"}, {"query": "SELECT * FROM calls WHERE seen < $date"}])
def test_a_row_that_appears_behind_the_overlap_fails_the_step(db, engine, calls, rows, monkeypatch):
    monkeypatch.setattr(cursors, "MOST_COUNTED", 6)
    options = {**rows, "cursor": "seen", "key": ["id"], "overlap": 3}
    for start in (0, 6, 12, 18):
        calls(*((n, NOON.replace(minute=n // 2)) for n in range(start, start + 6)))
        assert ids(engine, **options) == [*range(start, start + 6)]
        db.run(f"DELETE FROM calls WHERE id = {start}")
    assert ids(engine, **options) == []
    calls((97, NOON.replace(minute=10)), (98, NOON.replace(minute=9)), (99, NOON.replace(minute=12)))
    with pytest.raises(StaleCursor, match=r'12:10:00 or less in "seen".*"overlap"'):
        read(engine, **options)
    stored = engine.states["in"].cursor
    engine.states["in"] = SourceState(cursor=source(**options).cursor_after(stored["value"], stored))
    assert ids(engine, **options) == [99]


def test_a_changed_row_arrives_again_and_a_refilled_one_does_not(db, engine, calls):
    calls((1, NOON), (2, NOON))
    read(engine, **BY_TIME)
    db.run("DELETE FROM calls")
    calls((1, LATER))
    assert ids(engine, **BY_TIME) == [1]
    calls((2, NOON))
    assert ids(engine, **BY_TIME) == []


@servers
def test_changing_the_streams_time_zone_doubles_no_row(db, engine):
    db.run(f"CREATE TABLE calls (id integer, seen {'timestamptz' if db.kind == 'postgres' else 'timestamp'})")
    db.add("calls", [(1, datetime(2024, 1, 1)), (2, NOON)])
    assert ids(engine, **BY_TIME, overlap=0) == [1, 2]
    engine.configure(time_zone="Asia/Tokyo")
    db.add("calls", [(3, NOON)])
    assert ids(engine, **BY_TIME, overlap=0) == [3]


@servers
def test_a_cursor_whose_column_changes_its_type_doubles_no_row(engine, calls):
    calls((1, NOON))
    by_time = {"cursor": "seen", "key": ["id"]}
    read(engine, query="SELECT id, cast(seen AS date) AS seen FROM calls", **by_time)
    with pytest.raises(StepFailure, match="changed its type"):
        read(engine, query="SELECT id, seen FROM calls", **by_time)


@only("sqlite")
def test_a_blob_among_texts_is_not_made_text_unasked(db, engine):
    db.run("CREATE TABLE t (note text)", "INSERT INTO t VALUES ('a'), (x'00ff')")
    with pytest.raises(StepFailure, match=r'"note".*blobs'):
        read(engine, table="t")


def test_a_cursor_can_be_set_back(db, engine, calls):
    calls((9, NOON), (10, NOON), (11, NOON))
    options = {"table": "calls", "cursor": "id", "key": ["id"]}
    read(engine, **options)
    engine.states["in"] = SourceState(cursor=source(**options).cursor_at("10", engine.states["in"].cursor))
    assert [ids(engine, **options), ids(engine, **options)] == [[10, 11], []]


@only("sqlite")
def test_a_cursor_survives_an_edited_query_but_not_another_table(db, engine, calls, notes):
    calls((1, NOON))
    db.run("CREATE TABLE other AS SELECT * FROM calls")
    by_time = {"cursor": "seen", "key": ["id"]}
    assert ids(engine, query="SELECT id, seen FROM calls", **by_time) == [1]
    assert ids(engine, query="SELECT *, 1 AS one FROM calls", **by_time) == []
    assert "query has changed" in notes[-1].message
    for other in ({"table": "other"}, {"query": "SELECT * FROM other"}):
        with pytest.raises(StepFailure, match=r'table "calls", and the source now has "other"'):
            read(engine, **other, **by_time)


@only("sqlite")
@pytest.mark.parametrize(
    ("rows", "why"),
    [
        ([(1, NOON), (2, None)], 'no value in "seen"'),
        ([(1, NOON), (1, NOON)], '"key" that is unique'),
        ([(1, "31.01.2024")], "need not come last"),
        ([(n, NOON) for n in range(6)], "finer cursor"),
    ],
)
def test_a_cursor_that_would_lose_rows_fails_the_step(engine, calls, rows, why, monkeypatch):
    monkeypatch.setattr(cursors, "MOST_TIES", 5)
    calls(*rows)
    with pytest.raises(StepFailure, match=why):
        read(engine, **BY_TIME)


@only("sqlite")
def test_v7_keys_of_several_columns_stay_apart(db, engine):
    db.run("CREATE TABLE t (id integer, a text, b text, n integer)", "INSERT INTO t VALUES (1, 'a|b', 'c', 0)")
    options = {"table": "t", "cursor": "n", "key": ["a", "b"]}
    read(engine, **options)
    db.run("INSERT INTO t VALUES (2, 'a', 'b|c', 0)")
    assert ids(engine, **options) == [2]
