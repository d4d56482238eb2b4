import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest

from streams.engine.contract import SourceState, StepFailure
from streams.engine.pipeline import check
from streams.engine.sources.sql import SqlSource
from streams.engine.targets.sql import SqlTarget
from tests.streams.engine.contracts import records
from tests.streams.engine.support import chain

servers = pytest.mark.parametrize("db", ["postgres", "mariadb"], indirect=True)


def only(kind):
    return pytest.mark.parametrize("db", [kind], indirect=True)


def target(mode="append", **options):
    return SqlTarget(**{"id": "out", "kind": "sql", "connection": "db", "table": "charge", "mode": mode, **options})


def stage(element, context, table):
    with closing(element.open(context, table.schema)) as writing:
        writing.write(table)
        return json.loads(json.dumps(writing.finish().plan))


def load(engine, table, mode="append", **options):
    element, context = target(mode, **options), engine.work({}).context
    try:
        plan = stage(element, context, pa.table(table))
        element.commit(context, plan)
    finally:
        element.discard(context)
    return plan


def read_back(engine):
    source = SqlSource(id="in", kind="sql", connection="db", table="charge")
    with closing(source.open(engine.context, SourceState())) as reading:
        return pa.concat_tables(batch.records for batch in reading.batches())


def decimals(*texts, digits=(19, 3)):
    return pa.array([Decimal(text) for text in texts], pa.decimal128(*digits))


def test_v1_v2_values_survive_a_new_table(db, engine):
    written = [*records.AWKWARD[:-1], records.record(8, note=""), records.record(9, note="\\.\n\\N \r")]
    load(engine, records.table(written))
    assert records.typed(db.records("charge")) == written
    assert db.leftovers() == []


def test_every_type_comes_back_as_it_went(db, engine):
    table = pa.table(
        {
            'a "b`%s?': [2**63 - 1, -(2**63)],
            "tiny": decimals("0.0000000001", "0", digits=(38, 10)),
            "ratio": [0.1 + 0.2, 1e300],
            "raw": [b"\0\xff'", b""],
        }
    )
    load(engine, table, "replace")
    assert read_back(engine).equals(table)


@servers
def test_instants_and_times_survive(db, engine):
    engine.configure(time_zone="Europe/Berlin")
    twice_half_past_two = [datetime(2024, 10, 27, hour, 30, tzinfo=UTC) for hour in (0, 1)]
    load(engine, {"at": twice_half_past_two, "daily": [time(8, 0, 1, 5), None], "paid": [True, False]}, "replace")
    assert read_back(engine).to_pydict() == {
        "at": twice_half_past_two,
        "daily": ["08:00:01.000005", None],
        "paid": [True, False],
    }


@only("postgres")
def test_a_local_time_enters_a_zoned_column_in_the_streams_zone(db, engine):
    engine.configure(time_zone="Europe/Berlin")
    db.run("CREATE TABLE charge (at timestamptz)")
    load(engine, {"at": [datetime(2040, 7, 1, 12), None]})
    assert db.run("SELECT at FROM charge") == [(datetime(2040, 7, 1, 10, tzinfo=UTC),), (None,)]
    for unclear in (datetime(2024, 10, 27, 2, 30), datetime(2024, 3, 31, 2, 30)):
        with pytest.raises(StepFailure, match=r'"at".*skip or repeat'):
            load(engine, {"at": [unclear]})


@only("postgres")
def test_an_instant_enters_a_plain_column_in_the_streams_zone(db, engine):
    engine.configure(time_zone="Europe/Berlin")
    db.run("CREATE TABLE charge (at timestamp)")
    load(engine, {"at": [datetime(2024, 7, 1, 10, tzinfo=UTC)]})
    assert db.run("SELECT at FROM charge") == [(datetime(2024, 7, 1, 12),)]


def test_columns_match_by_name_and_the_rest_take_their_defaults(db, engine):
    db.run("CREATE TABLE charge (amount decimal(10,2), state varchar(9) NOT NULL DEFAULT 'open', id integer)")
    load(engine, {"ID": [7], "amount": decimals("1.250")})
    assert db.run("SELECT id, amount, state FROM charge") == [(7, Decimal("1.25"), "open")]


EVERYWHERE = [
    ("decimal(10,2)", decimals("1.20", "1.235"), "1.235.*rounded"),
    ("decimal(4,2)", decimals("123.5"), ""),
    ("integer", decimals("1.5"), "rounded"),
    ("bigint", decimals("9223372036854775808", digits=(20, 0)), ""),
    ("integer", ["00420"], "Declare its type"),
    ("date", ["03/04/2024"], "Declare its type"),
    ("date", [datetime(2024, 1, 31, 12)], "time would be lost"),
    ("decimal(10,2)", [1.5], "float"),
    ("double precision", decimals("1.1"), "decimal"),
    ("double precision", [2**53 + 1], "rounded"),
    ("integer NOT NULL", [1, None], "needs a value"),
]
ON_SERVERS = [
    ("varchar(3)", ["abcd"], "too long"),
    ("varchar(3)", ["abc "], "too long"),
    ("char(5)", ["ab "], "trailing spaces"),
    ("smallint", [70_000], "range"),
    ("timestamp(0)", [datetime(2024, 1, 31, 0, 0, 0, 500_000)], "rounded"),
    ("float4", [0.123456789], "rounded"),
    ("uuid", ["nonsense"], "uuid"),
]
MISFITS = [
    *((kind, *case) for kind in ("postgres", "mariadb", "sqlite") for case in EVERYWHERE),
    *((kind, *case) for kind in ("postgres", "mariadb") for case in ON_SERVERS),
    ("postgres", "text", ["a\0b"], "NUL"),
    ("mariadb", "varchar(9) CHARACTER SET latin1", ["東京"], "Incorrect string"),
    ("mariadb", "double(5,2)", [1.234], "rounded"),
    ("sqlite", "decimal(19,2)", decimals("12345678901234567.89", digits=(19, 2)), "as a float"),
    ("sqlite", "string", ["00420"], "as a number"),
    ("sqlite", "real", [float("nan")], "finite"),
]


@pytest.mark.parametrize(("db", "declared", "values", "why"), MISFITS, indirect=["db"])
def test_a_value_that_would_change_fails_at_staging_and_names_its_column(db, engine, declared, values, why):
    db.run(f"CREATE TABLE charge (id integer, cargo {declared})")
    with pytest.raises(StepFailure, match=why or None) as failure:
        stage(target(), engine.context, pa.table({"id": range(len(values)), "cargo": values}))
    assert "cargo" in str(failure.value)


def test_a_column_missing_on_either_side_is_named(db, engine):
    db.run("CREATE TABLE charge (id integer, account text NOT NULL)")
    with pytest.raises(StepFailure, match='no column "extra"'):
        load(engine, {"id": [1], "account": ["a"], "extra": [1]})
    with pytest.raises(StepFailure, match='needs a value in "account"'):
        load(engine, {"id": [1]})


@pytest.mark.parametrize("rule", ["UNIQUE (id)", "CHECK (id < 2)"])
def test_d4_a_replace_that_breaks_a_constraint_fails_at_staging_and_leaves_the_table(db, engine, rule):
    db.run(f"CREATE TABLE charge (id integer, {rule})", "INSERT INTO charge VALUES (0)")
    with pytest.raises(StepFailure):
        stage(target("replace"), engine.context, pa.table({"id": [1, 2, 2]}))
    target("replace").discard(engine.context)
    assert (db.run("SELECT id FROM charge"), db.leftovers()) == ([(0,)], [])


def test_d4_a_replace_that_fails_while_committing_leaves_the_table_and_can_be_completed(db, engine):
    db.run("CREATE TABLE charge (id integer)", "INSERT INTO charge VALUES (0)")
    plan = stage(target("replace"), engine.context, pa.table({"id": [1, 1]}))
    db.run("CREATE UNIQUE INDEX once ON charge (id)")
    with pytest.raises(StepFailure):
        target("replace").commit(engine.context, plan)
    assert db.run("SELECT id FROM charge") == [(0,)]
    db.run("DROP INDEX once ON charge" if db.kind == "mariadb" else "DROP INDEX once")
    target("replace").commit(engine.context, plan)
    assert db.run("SELECT id FROM charge") == [(1,), (1,)]


@servers
def test_replace_refuses_to_empty_another_table_by_cascade(db, engine):
    db.run(
        "CREATE TABLE charge (id integer PRIMARY KEY)",
        "CREATE TABLE line (id integer, FOREIGN KEY (id) REFERENCES charge (id) ON DELETE CASCADE)",
    )
    with pytest.raises(StepFailure, match='rows of "line"'):
        load(engine, {"id": [1]}, "replace")


@only("mariadb")
def test_a_table_without_transactions_is_refused(db, engine):
    db.run("CREATE TABLE charge (id integer) ENGINE = MyISAM")
    with pytest.raises(StepFailure, match="no transactions"):
        load(engine, {"id": [1]})


@only("sqlite")
def test_a_tables_own_conflict_clause_drops_no_record(db, engine):
    db.run("CREATE TABLE charge (id integer UNIQUE ON CONFLICT IGNORE)")
    with pytest.raises(StepFailure, match="UNIQUE"):
        load(engine, {"id": [1, 1]})


@pytest.mark.parametrize("existing", ["", "account varchar(9), n integer, amount integer"])
def test_merge_updates_by_key_and_adds_the_rest(db, engine, existing):
    if existing:
        db.run(f"CREATE TABLE charge ({existing})")
    for part in ({"n": [1, 2], "amount": [10, 20]}, {"n": [2, 3], "amount": [None, 30]}):
        load(engine, {"account": ["a", "a"], **part}, "merge", key=["account", "n"])
    assert db.run("SELECT n, amount FROM charge ORDER BY n") == [(1, 10), (2, None), (3, 30)]


@pytest.mark.parametrize(
    "value",
    [
        pa.array([0, -719_163], pa.date32()),
        pa.array([0, 2_932_897], pa.date32()),
        pa.array([2**63 - 1], pa.timestamp("us")),
    ],
)
@only("sqlite")
def test_a_day_outside_the_calendar_is_not_written(db, engine, value):
    with pytest.raises(StepFailure, match=r'"day".*year is not between 1 and 9999'):
        load(engine, {"day": value})


def test_v1_an_unsigned_number_keeps_its_digits(db, engine):
    load(engine, {"hash": pa.array([2**64 - 1], pa.uint64())})
    assert str(db.run("SELECT hash FROM charge")[0][0]) == str(2**64 - 1)


def test_v7_keys_that_differ_in_case_or_padding_stay_apart(db, engine):
    for _ in range(2):
        load(engine, {"team": ["ops", "Ops", "ops "]}, "merge", key=["team"])
    assert sorted(db.run("SELECT team FROM charge")) == [("Ops",), ("ops",), ("ops ",)]


def test_merge_refuses_repeated_and_missing_keys_unless_the_last_is_to_stay(db, engine, notes):
    twice = {"id": [1, 2, 1], "amount": [10, 20, 30]}
    with pytest.raises(StepFailure, match='key id = "1"'):
        load(engine, twice, "merge", key=["id"])
    with pytest.raises(StepFailure, match='"id"'):
        load(engine, {"id": [1, None]}, "merge", key=["id"])
    load(engine, twice, "merge", key=["id"], repeated_keys="last")
    assert db.run("SELECT * FROM charge ORDER BY id") == [(1, 30), (2, 20)]
    assert "1 records gave way" in notes[-1].message


def test_commits_from_several_sessions_at_once_apply_each_load_once(db, engine):
    contexts = [engine.work({}).context for _ in range(2)]
    plans = [stage(target(), context, pa.table({"id": range(500)})) for context in contexts]
    assert db.records("charge") == []

    def complete(which):
        target().commit(contexts[which], plans[which])
        target().discard(contexts[which])

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(complete, [0, 1] * 3))
    complete(0)
    assert db.run("SELECT headrace_run, count(*) FROM charge GROUP BY 1 ORDER BY 1") == [(1, 500), (2, 500)]


def test_a_commit_whose_staged_rows_have_gone_fails_and_leaves_the_table(db, engine):
    load(engine, {"id": [1]}, "replace")
    context = engine.work({}).context
    plan = stage(target("replace"), context, pa.table({"id": [2]}))
    target("replace").discard(context)
    with pytest.raises(StepFailure, match="no longer"):
        target("replace").commit(context, plan)
    assert db.run("SELECT id FROM charge") == [(1,)]


def test_a_table_that_appears_with_fewer_places_after_staging_rounds_nothing(db, engine):
    plan = stage(target(), engine.context, pa.table({"amount": decimals("1.235")}))
    db.run("CREATE TABLE charge (amount decimal(19,2))")
    with pytest.raises(StepFailure, match=r'changed since.*"amount"'):
        target().commit(engine.context, plan)


def test_taking_back_a_load_leaves_another_of_the_same_run(db, engine):
    plans = []
    for stream in (1, 2):
        engine.configure(stage_id=f"stream{stream}", run_id=7)
        plans.append(stage(target(), engine.context, pa.table({"id": [stream] * 3})))
        target().commit(engine.context, plans[-1])
    assert target().take_back(engine.context, plans[0], dry_run=True) == 3
    assert [target().take_back(engine.context, plans[0]) for _ in range(2)] == [3, 0]
    target().commit(engine.context, plans[0])
    assert db.run("SELECT DISTINCT id, headrace_run FROM charge") == [(2, 7)]


@only("sqlite")
def test_a_load_that_cannot_be_told_from_other_rows_is_not_taken_back(db, engine):
    db.run("CREATE TABLE charge (id integer)")
    with pytest.raises(StepFailure, match="cannot be taken back"):
        target().take_back(engine.context, load(engine, {"id": [1]}))
    db.run("ALTER TABLE charge ADD headrace_run bigint")
    plan = load(engine, {"id": [2]})
    assert target().take_back(engine.context, plan, dry_run=True) == 1
    engine.configure(stage_id="another-stream")
    target().commit(engine.context, stage(target(), engine.context, pa.table({"id": [3]})))
    with pytest.raises(StepFailure, match="cannot be told from others"):
        target().take_back(engine.context, plan)


def test_a_stream_reads_and_writes_one_database(db, engine):
    db.run("CREATE TABLE calls (id integer, day date)")
    db.add("calls", [(n, date(2024, 1, 31)) for n in range(300)])
    table = {"kind": "sql", "connection": "db"}
    definition = chain(table | {"table": "calls"}, target=table | {"table": "one", "mode": "replace"})
    definition["targets"].append(table | {"id": "two", "table": "two", "mode": "merge", "key": ["id"]})
    definition["links"].append({"from": "in", "to": "two"})
    for _ in range(2):
        assert engine.run(definition).counts["written"] == 600
    assert [len(db.records(name)) for name in ("one", "two")] == [300, 300]


@only("postgres")
def test_a_name_that_the_server_would_cut_is_refused(db, engine):
    with pytest.raises(StepFailure, match="63 bytes"):
        load(engine, {"é" * 32: [1]})


NEW = {"kind": "sql", "connection": "db", "table": "calls", "cursor": "id", "key": ["id"]}
ALL = {"kind": "sql", "connection": "db", "table": "calls"}
TOTAL = {"kind": "sql", "query": 'select id, count(*) as n from "in" group by id'}


@pytest.mark.parametrize(
    ("source", "processes", "options", "refusal"),
    [
        (NEW, [], {"mode": "append"}, ""),
        (NEW, [TOTAL], {"mode": "append"}, ""),
        (NEW, [], {"mode": "merge", "key": ["id"]}, ""),
        (ALL, [TOTAL], {"mode": "merge", "key": ["id"]}, ""),
        (ALL, [], {"mode": "append", "repeat": True}, ""),
        (ALL, [], {"mode": "append"}, '"repeat": true'),
        (NEW, [], {"mode": "replace"}, "erase the last"),
        (NEW, [TOTAL], {"mode": "merge", "key": ["id"]}, "a part would replace the total"),
        (ALL, [], {}, "required"),
        (ALL, [], {"mode": "merge"}, 'needs "key"'),
        (NEW, [], {"mode": "append", "table": "Calls"}, "its own rows"),
        (ALL, [], {"mode": "replace", "table": "headrace_commits"}, "for itself"),
    ],
)
def test_saving_refuses_pairings_that_lose_or_double_records(source, processes, options, refusal):
    definition = chain(source, *processes, target={"kind": "sql", "connection": "db", "table": "charge", **options})
    faults = " ".join(map(str, check(definition).faults))
    assert refusal in faults if refusal else faults == ""
