import json
from dataclasses import replace
from datetime import UTC, datetime, time
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streams.engine.contract import StepFailure, Tally
from streams.engine.execution import steps
from tests.streams.engine.support import amended, chain, file, links

TYPES = {"n": "integer"}
POSITIVE = {"kind": "validate", "rules": [{"check": "n > 0"}]}


def whole(*processes):
    return chain({"path": "in.csv", "columns": TYPES}, *processes, max_rejects="100%")


def incremental(*processes, columns=TYPES):
    source = {"path": "in/*.csv", "read": "new", "columns": columns}
    return chain(source, *processes, target="out/{run}.csv", max_rejects="100%")


def reprocess(engine, definition, *amendments, **options):
    return engine.run(definition, amendments=amendments, reprocess=True, **options)


def test_a_fingerprint_follows_the_content_and_never_changes(engine):
    engine.write("in.csv", "id,n\na,x\na,x\n")
    first = [reject.fingerprint for reject in engine.run(whole()).rejects]
    engine.write("in.csv", "n,empty,id\n1,,b\nx,,a\nx,,a\n")
    assert [reject.fingerprint for reject in engine.run(whole()).rejects] == first
    # The MD5 of "2:id:1:a1:n:1:x". Stored corrections depend on it.
    assert first == ["819f3413c0406eb95b64f3326c91b215.1", "819f3413c0406eb95b64f3326c91b215.2"]


@pytest.mark.parametrize("bad", ["x", "-1"])
def test_whole_records_are_replaced_or_discarded_one_by_one_on_every_run(engine, any_size, bad):
    engine.write("in.csv", f"id,n\na,1\nb,{bad}\nc,3\nb,{bad}\nb,{bad}\nd,4\nb,{bad}\n")
    first, second, third, fourth = engine.run(whole(POSITIVE)).rejects
    amendments = [amended(first, 1, n="2"), amended(third, 3, discard=True), amended(fourth, 4, n="5")]
    for _ in range(2):
        outcome = engine.run(whole(POSITIVE), amendments=amendments)
        assert engine.column("n") == ["1", "2", "3", "4", "5"]
        assert (outcome.rejects, outcome.amended) == ([second], [1, 3, 4])
        assert outcome.tallies[first.element] == Tally(entered=7, out=5, filtered=1, rejected=1)


@pytest.mark.parametrize("edit", ["-2", "1.5"])
def test_a_whole_record_that_is_still_bad_keeps_its_entry_and_fingerprint(engine, edit):
    engine.write("in.csv", "id,n\na,-1\n")
    (reject,) = engine.run(whole(POSITIVE)).rejects
    (again,) = engine.run(whole(POSITIVE), amendments=[amended(reject, 7, n=edit)]).rejects
    assert (again.entry, again.fingerprint, again.line, again.record["n"]) == (7, reject.fingerprint, 2, edit)
    assert again.layout == reject.layout


def test_a_whole_record_can_be_mended_at_two_elements(engine):
    engine.write("in.csv", "id,n\na,x\n")
    amendments = [amended(engine.run(whole(POSITIVE)).rejects[0], 1, n="-1")]
    (later,) = engine.run(whole(POSITIVE), amendments=amendments).rejects
    assert (later.element, later.entry, later.line) == ("validate", 1, 2)
    assert engine.run(whole(POSITIVE), amendments=[*amendments, amended(later, 2, n="1")]).amended == [1, 2]
    assert engine.column("n") == ["1"]


def test_an_amendment_whose_record_has_gone_does_nothing(engine):
    engine.write("in.csv", "id,n\na,x\n")
    amendment = amended(engine.run(whole()).rejects[0], n="1")
    engine.write("in.csv", "id,n\na,2\n")
    assert engine.run(whole(), amendments=[amendment]).amended == []
    assert engine.column("n") == ["2"]


def test_a_malformed_whole_line_is_mended_as_text_and_then_as_a_record(engine):
    engine.write("in.csv", "id,n\na,1\nb,2,3\n")
    (reject,) = engine.run(whole()).rejects
    (still,) = engine.run(whole(), amendments=[amended(reject, raw="b,2,4")]).rejects
    (split,) = engine.run(whole(), amendments=[amended(still, raw="b,two")]).rejects
    assert (still.raw, split.raw, split.record) == ("b,2,4", None, {"id": "b", "n": "two"})
    assert {(each.entry, each.fingerprint, each.line) for each in (still, split)} == {(1, reject.fingerprint, 3)}
    assert engine.run(whole(), amendments=[amended(split, n="2")]).tallies["in"] == Tally(entered=2, out=2)
    assert engine.column("n") == ["1", "2"]


@pytest.mark.parametrize("lines", ["!a !b c  !d e !f", "!a", "a !b c"])
def test_corrected_whole_lines_keep_their_positions(engine, any_size, lines):
    engine.write(
        "in.csv", "id,n\n" + "".join(f"{line},1\n".replace("!", ",") if line else "\n" for line in lines.split(" "))
    )
    rejects = engine.run(whole(), accept_rejects=True).rejects
    engine.run(whole(), amendments=[amended(each, each.line, raw=each.raw[1:]) for each in rejects])
    assert engine.column("id") == lines.replace("!", "").split()


def test_v1_v2_reprocessing_delivers_only_the_corrected_records(engine, any_size):
    definition = incremental(POSITIVE, columns={"n": "integer", "sum": "decimal(19,2)"})
    path = engine.write("in/1.csv", "id,n,sum\n1,1,1\n00420,x,2\n12345678901234567890,-1,12345678901234567.89\n4,4\n")
    at_source, at_rule, malformed = engine.run(definition).rejects
    assert {at_source.fingerprint, at_rule.fingerprint, malformed.fingerprint} == {""}
    path.unlink()
    engine.write("in/2.csv", "id,n,sum\n9,9,9\n")
    amendments = amended(at_rule, 2, n="3"), amended(malformed, 3, raw="4,4,4"), amended(at_source, 1, n="2")
    outcome = reprocess(engine, definition, *amendments)
    assert (engine.folder / "out/2.csv").read_text().split() == [
        "id,n,sum",
        "00420,2,2.00",
        "4,4,4.00",
        "12345678901234567890,3,12345678901234567.89",
    ]
    assert (outcome.amended, outcome.receipts) == ([1, 2, 3], {})
    assert outcome.counts == {"read": 3, "rejected": 0, "written": 3}


def test_a_fed_record_that_fails_further_on_names_its_entry_and_its_first_place(engine):
    engine.write("in/1.csv", "id,n\na,1\nb,x\n")
    (reject,) = engine.run(incremental(POSITIVE)).rejects
    (again,) = reprocess(engine, incremental(POSITIVE), amended(reject, 5, n="0")).rejects
    assert (again.element, again.entry, again.file, again.line) == ("validate", 5, "in/1.csv", 3)


def branching():
    return {
        "sources": [file("in", "in/*.csv", read="new"), file("ref"), file("other")],
        "processes": [{"id": "find", "kind": "lookup", "reference": "ref", "on": ["k"]}],
        "targets": [file(name, name + "/{run}.csv") for name in ("archive", "found", "copy")],
        "links": links("in archive", "in find found", "ref find", "other found", "ref copy"),
        "max_rejects": 1,
    }


@pytest.mark.parametrize("rerun_whole", [False, True])
def test_a_mended_reference_needs_no_edit_and_only_targets_downstream_are_written(engine, rerun_whole):
    engine.write("in/1.csv", "k\na\nb\n")
    engine.write("ref.csv", "k,v\na,1\n")
    engine.write("other.csv", "k\nwhole\n")
    (reject,) = engine.run(branching()).rejects
    engine.write("ref.csv", "k,v\na,1\nb,2\n")
    outcome = reprocess(engine, branching(), amended(reject), rerun_whole=rerun_whole)
    assert set(outcome.staged) == ({"found", "copy"} if rerun_whole else {"found"})
    assert engine.rows("found/2.csv") == [{"k": "b", "v": "2"}, *[{"k": "whole", "v": ""}] * rerun_whole]


def test_a_fed_record_meets_the_remembered_keys(engine):
    definition = incremental({"kind": "deduplicate", "key": ["id"], "remember_days": 9})
    engine.write("in/1.csv", "id,n\na,1\na,x\nb,x\n")
    rejects = engine.run(definition).rejects
    outcome = reprocess(engine, definition, *(amended(reject, entry, n="2") for entry, reject in enumerate(rejects)))
    assert (engine.column("id", "out/*"), len(outcome.keys["deduplicate"])) == (["a", "b"], 1)


def test_stored_types_come_back_from_text_unchanged(engine):
    values = {"n": -1, "f": float("inf"), "g": 0.1 + 0.2, "d": Decimal("0.50"), "t": time(1, 2), "b": b"\x00\xff"}
    values |= {"l": ["a, b", None, "NULL"], "z": datetime(2024, 1, 1, tzinfo=UTC), "e": "", "s": {"x": 1}}
    (engine.folder / "in").mkdir()
    pq.write_table(pa.Table.from_pylist([values]), engine.folder / "in/1.parquet")
    definition = chain({"path": "in/*.parquet", "read": "new"}, POSITIVE, target="{run}.parquet", max_rejects=1)
    (reject,) = engine.run(definition).rejects
    # PostgreSQL stores JSON with its keys in an order of its own.
    stored = replace(reject, record=json.loads(json.dumps(reject.record, sort_keys=True)))
    reprocess(engine, definition, amended(stored, n=" 7 "))
    (record,) = pq.read_table(engine.folder / "2.parquet").to_pylist()
    assert list(record.items()) == list((values | {"n": 7}).items())


@pytest.mark.parametrize(
    "sql",
    ["NULL", "[n, NULL]", "INTERVAL 36 HOUR", "n::HUGEINT", "1.5::FLOAT", "'a'::ENUM('a')", "md5('a')::UUID",
     "'{}'::JSON", "MAP {'a': n}", "n::DECIMAL(3,2) * 0.1", "'2024-01-31'::TIMESTAMP_NS"],
)  # fmt: skip
def test_a_computed_column_of_any_type_is_the_same_after_a_correction(engine, tiny_chunks, sql):
    computed = {"kind": "map", "set": {"v": sql, "w": "1 // n"}}
    rule = {"kind": "validate", "rules": [{"check": "ok = 'y'"}]}
    definition = incremental(computed, rule, {"kind": "deduplicate", "key": ["id"], "remember_days": 1})
    engine.write("in/1.csv", "id,n,ok\na,1,y\nb,0,y\nc,1,n\nd,1,y\ne,1,y\nf,1,y\n")
    _, reject = engine.run(definition).rejects
    assert reprocess(engine, definition, amended(reject, ok="y")).counts["written"] == 1
    assert len(set(engine.column("v", "out/*"))) == 1


def test_fed_records_take_the_types_and_names_of_the_current_definition(engine):
    engine.write("in/1.csv", "N,Unit Price\n-1,2\nx,3\n")
    at_rule, at_source = engine.run(incremental(POSITIVE)).rejects
    doubled = {"kind": "map", "set": {"total": "n * unit_price"}}
    changed = incremental(POSITIVE, doubled, columns={"n": "decimal(5,1)", "unit_price": "integer"})
    reprocess(engine, changed, amended(at_rule, 1, n="1.5"), amended(at_source, 2, n="0.5"))
    assert engine.column("total", "out/2.csv") == ["1.5", "3.0"]


def test_a_column_added_upstream_since_is_not_silently_left_empty(engine):
    engine.write("in/1.csv", "n\n-1\n")
    (reject,) = engine.run(incremental(POSITIVE)).rejects
    changed = incremental({"kind": "map", "set": {"fee": "5"}}, POSITIVE)
    (again,) = reprocess(engine, changed, amended(reject, n="1")).rejects
    assert (again.field, again.record) == ("fee", {"n": "1", "fee": None})
    reprocess(engine, changed, amended(again, fee="5"))
    assert engine.rows("out/*") == [{"n": "1", "fee": "5"}]


@pytest.mark.parametrize(("changed", "words"), [(whole(POSITIVE), "double or erase"), (incremental(), "no element")])
def test_feeding_a_stream_that_no_longer_fits_is_refused(engine, changed, words):
    engine.write("in/1.csv", "n\n-1\n")
    (reject,) = engine.run(incremental(POSITIVE)).rejects
    with pytest.raises(StepFailure, match=words):
        reprocess(engine, changed, amended(reject, n="1"))


def test_an_expression_is_evaluated_over_text_or_over_stored_types(engine):
    records = [{"id": "7", "n": "-2", "day": "soon"}, {"n": None, "id": "42"}]
    layouts = [{"types": [["n", "BIGINT"], ["day", "DATE"]]}] * 2
    assert steps.evaluate("lpad(id, 5, '0')", records, engine.context) == ["00007", "00042"]
    assert steps.evaluate("abs(n) * 1.50", records, engine.context, layouts) == ["3.00", None]
    assert steps.evaluate("$date", records, engine.context) == ["2026-11-30"] * 2
    with pytest.raises(StepFailure, match='where day is "soon"'):
        steps.evaluate("CAST(day AS DATE)", records[:1], engine.context)
    with pytest.raises(StepFailure, match="cannot be used"):
        steps.evaluate("missing", records, engine.context)
