import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streams.engine.contract import StepFailure, Tally
from streams.engine.execution import steps
from streams.engine.execution.database import OWN
from streams.engine.reporting import Progress
from tests.streams.engine.support import chain, file, links

TWO_TARGETS = {"sources": [file("in")], "targets": [file("a"), file("b")], "links": links("in a", "in b")}


def files(engine):
    return sorted(path.name for path in engine.folder.rglob("*") if path.is_file())


def test_output_is_visible_only_after_the_commit_which_may_be_repeated(engine, notes):
    engine.write("in.csv", "n\n1\n")
    work = engine.work(TWO_TARGETS)
    outcome = steps.stage(work)
    assert (engine.rows("a.csv"), outcome.counts) == ([], {"read": 1, "rejected": 0, "written": 2})
    for _ in range(2):
        steps.commit(TWO_TARGETS, work.context, {name: staged.plan for name, staged in outcome.staged.items()})
    for _ in range(2):
        steps.discard(TWO_TARGETS, work.context)
    assert engine.column("n", "[ab].csv") == ["1", "1"]
    assert files(engine) == ["a.csv", "b.csv", "in.csv"]
    assert not work.context.scratch.exists()
    assert Progress('"in": 1 record read (in.csv)') in notes


def test_a_failed_stage_leaves_nothing_behind(engine):
    engine.write("in.csv", "n\n1\nx\n")
    with pytest.raises(StepFailure):
        steps.stage(engine.work({**TWO_TARGETS, "sources": [file("in", columns={"n": "integer"})]}))
    assert files(engine) == ["in.csv"]


def test_a_commit_that_cannot_finish_names_the_target(engine):
    engine.write("in.csv", "n\n1\n")
    work = engine.work(TWO_TARGETS)
    plans = {name: staged.plan for name, staged in steps.stage(work).staged.items()}
    engine.write("b.csv/in-the-way", "")
    with pytest.raises(StepFailure, match=r'^At "b"'):
        steps.commit(TWO_TARGETS, work.context, plans)


def test_a_union_joins_columns_by_name_and_keeps_the_order_of_its_links(engine, any_size):
    engine.write("a.csv", "id,n\na1,1\na2,2\n")
    engine.write("b.csv", "extra,N,id\nx,0.25,b1\n")
    sources = [file("a", columns={"n": "integer"}), file("b", columns={"N": "decimal(38,2)"})]
    engine.run({"sources": sources, "targets": [file("out")], "links": links("b out", "a out")})
    assert (engine.folder / "out.csv").read_text().split() == ["extra,N,id", "x,0.25,b1", ",1.00,a1", ",2.00,a2"]


def test_a_union_of_types_that_do_not_agree_names_the_column(engine):
    engine.write("a.csv", "n\n1\n")
    sources = [file("a", columns={"n": "integer"}), file("b", "a.csv")]
    with pytest.raises(StepFailure, match='"n" is integer in "a" but text in "b"'):
        engine.run({"sources": sources, "targets": [file("out")], "links": links("a out", "b out")})


def test_a_query_takes_its_inputs_by_name(engine, any_size):
    engine.write("a.csv", "k\n1\n2\n3\n")
    engine.write("b.csv", "k\n2\n")
    query = {"id": "q", "kind": "sql", "query": "SELECT k FROM a ANTI JOIN b USING (k) ORDER BY k DESC"}
    definition = {"sources": [file("a"), file("b")], "processes": [query], "targets": [file("out")]}
    outcome = engine.run({**definition, "links": links("a q out", "b q")})
    assert (engine.column("k"), outcome.tallies["q"]) == (["3", "1"], Tally(entered=4, out=2))


def test_with_nothing_new_nothing_is_written_not_even_a_count_of_zero(engine):
    process = {"kind": "aggregate", "set": {"n": "count(undeclared)"}}
    outcome = engine.run(chain({"path": "in/*.csv", "read": "new"}, process, target="out/{run}.csv"))
    assert (outcome.staged, outcome.counts) == ({}, {"read": 0, "rejected": 0, "written": 0})
    assert outcome.receipts["in"].found_nothing


@pytest.mark.parametrize("joined", [{"kind": "map"}, {"kind": "sql", "query": "FROM a UNION ALL BY NAME FROM b"}])
def test_an_input_with_nothing_new_still_gives_its_declared_columns(engine, joined):
    engine.write("a.csv", "n\n1\n")
    sources = [file("a", read="new"), file("b", read="new", columns={"fee": "integer"})]
    definition = {"sources": sources, "processes": [{"id": "j", **joined}], "targets": [file("out", "out/{run}.csv")]}
    engine.run({**definition, "links": links("a j out", "b j")})
    assert engine.rows("out/*") == [{"n": "1", "fee": ""}]


@pytest.mark.parametrize(
    "name", ['say "hi"', "it's", "unit price", "select", "a.b", "größe", "v", "key", "records", "position", "k0", "*"]
)
def test_any_column_name_works_in_every_process(engine, name):
    quoted = '"' + name.replace('"', '""') + '"'
    engine.write("in.csv", f"{quoted},other\n1,x\n2,x\n2,x\nbad,x\n-1,x\n")
    engine.write("ref.csv", f"{quoted},failed,matches\n2,f,m\n")
    definition = chain(
        {"path": "in.csv", "columns": {name: "integer"}},
        {"kind": "validate", "rules": [{"check": f"{quoted} > 0"}]},
        {"kind": "deduplicate", "key": [name]},
        {"kind": "lookup", "reference": "ref", "on": [name], "where": f"{quoted} > 1 AND failed = 'f'"},
        {"kind": "map", "set": {name: f"{quoted} * 2"}},
        {"kind": "aggregate", "by": [name], "set": {"total": f"sum({quoted})"}},
        max_rejects=3,
    )
    definition["sources"].append(file("ref", columns={name: "integer"}))
    definition["links"] += links("ref lookup")
    outcome = engine.run(definition)
    assert engine.rows() == [{name: "4", "total": "4"}]
    assert [reject.field for reject in outcome.rejects] == [name] * 3
    assert OWN not in repr(outcome.rejects)


def test_columns_that_differ_only_in_case_are_told_apart_by_their_spelling(engine):
    engine.write("in.csv", "x,y\n1,2\n")
    clashing = {"id": "clash", "kind": "map", "rename": {"x": "n", "y": "N"}}
    process = {"kind": "map", "set": {"lower": "n", "upper": '"N"'}, "drop": ["N"]}
    engine.run(chain("in.csv", clashing, process))
    assert engine.rows() == [{"n": "1", "lower": "1", "upper": "2"}]
    with pytest.raises(StepFailure, match='cannot tell the columns "n" and "N" apart'):
        engine.run(chain("in.csv", clashing, {"kind": "filter", "where": 'n < "N"'}))


def test_columns_that_no_element_uses_keep_their_stored_types(engine, any_size):
    stored = pa.table({"n": pa.array([1, 2], pa.int16()), "tags": [["a"], []], "blob": [b"\xff", None]})
    pq.write_table(stored, engine.folder / "in.parquet")
    processes = {"kind": "filter", "where": "n > 0"}, {"kind": "deduplicate", "key": ["n"]}
    engine.run(chain("in.parquet", *processes, target="out.parquet"))
    assert pq.read_table(engine.folder / "out.parquet").equals(stored)


def test_an_aggregate_and_a_deduplication_of_one_source_do_not_wait_for_each_other(engine, any_size):
    engine.write("in.csv", "k\n" + "a\nb\n" * 9)
    processes = [{"id": "once", "kind": "deduplicate", "key": ["k"]}, {"id": "sum", "kind": "aggregate", "by": ["k"]}]
    definition = {"sources": [file("in")], "processes": processes, "targets": [file("out")]}
    engine.run({**definition, "links": links("in once out", "in sum out")})
    assert engine.column("k") == ["a", "b", "a", "b"]


def test_a_very_long_chain_runs(engine):
    engine.write("in.csv", "n\n1\n")
    engine.run(chain("in.csv", *({"id": f"m{index}", "kind": "map"} for index in range(990))))
    assert engine.column("n") == ["1"]
