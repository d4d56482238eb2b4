import pytest

from streams.engine.contract import Tally
from streams.engine.execution import keys
from streams.engine.pipeline import check
from tests.streams.engine.support import chain, file, links


def remembering(key=("id",), **source):
    return chain(
        {"path": "in/*.csv", "read": "new", **source},
        {"kind": "deduplicate", "key": list(key), "remember_days": 30},
        target="out/{run}.csv",
    )


def test_the_first_record_with_each_key_stays_in_its_place(engine, any_size):
    engine.write("in.csv", "id,n\nz,1\na,2\nz,3\nz,4\na,5\nz,6\nm,7\n")
    outcome = engine.run(chain("in.csv", {"kind": "deduplicate", "key": ["id"]}))
    assert engine.column("n") == ["1", "2", "7"]
    assert outcome.tallies["deduplicate"] == Tally(entered=7, out=3, duplicates=4)
    assert outcome.keys == {}


def test_v7_keys_that_only_look_alike_stay_apart(engine):
    engine.write("in.csv", "a,b\nab,c\na,bc\n1:a,b\n-,x\n,x\nx,\nAB,c\na b,c\nab,c\n,x\n")
    outcome = engine.run(chain("in.csv", {"kind": "deduplicate", "key": ["a", "b"]}))
    assert outcome.tallies["deduplicate"] == Tally(entered=10, out=8, duplicates=2)


def test_v7_nothing_is_deduplicated_unless_asked(engine):
    engine.write("in.csv", "a\n1\n1\n")
    definition = {"sources": [file("in"), file("again", "in.csv")], "targets": [file("out")]}
    engine.run({**definition, "links": links("in out", "again out")})
    assert engine.column("a") == ["1"] * 4


def test_records_without_a_key_are_rejected_and_not_taken_for_duplicates(engine):
    engine.write("in.csv", "id,n\n,1\na,2\n,3\n")
    outcome = engine.run(chain("in.csv", {"kind": "deduplicate", "key": ["id"]}, max_rejects=2))
    assert outcome.tallies["deduplicate"] == Tally(entered=3, out=1, rejected=2)
    assert [reject.cause for reject in outcome.rejects] == ["The key is empty"] * 2


def test_v1_remembered_keys_drop_duplicates_in_later_runs(engine, any_size):
    engine.write("in/1.csv", "id\n00420\n12345678901234567890\n")
    engine.run(remembering())
    engine.write("in/2.csv", "id\n420\n00420\n12345678901234567891\n420\n12345678901234567890\n")
    assert engine.run(remembering()).tallies["deduplicate"] == Tally(entered=5, out=2, duplicates=3)
    assert engine.column("id", "out/2.csv") == ["420", "12345678901234567891"]
    engine.write("in/3.csv", "id\n420\n00420\n")
    assert engine.run(remembering()).keys == {}


def test_remembered_keys_outlast_a_change_of_type(engine):
    engine.write("in/1.csv", "id\n100\n0\n0.5\n-0.25\n")
    engine.run(remembering(columns={"id": "decimal(10,2)"}))
    engine.write("in/2.csv", "id\n0.5\n-0.25\n0\n0.1\n")
    assert engine.run(remembering(columns={"id": "decimal(4,4)"})).counts["written"] == 1
    engine.write("in/3.csv", "id\n100\n1\n0\n")
    engine.run(remembering(columns={"id": "integer"}))
    assert engine.column("id", "out/3.csv") == ["1"]


def test_keys_of_other_columns_drop_nothing(engine, notes):
    engine.write("in/1.csv", "id,other\n1,9\n")
    engine.run(remembering())
    engine.write("in/2.csv", "id,other\n2,1\n")
    assert engine.run(remembering(["other"])).counts["written"] == 1
    assert any("no longer apply" in note.message for note in notes)


def test_many_keys_are_split_over_files_and_all_count(engine, monkeypatch):
    monkeypatch.setattr(keys, "FILE_BYTES", 1000)
    monkeypatch.setattr(keys, "WRITE_BYTES", 500)
    engine.write("in/1.csv", "id\n" + "".join(f"{n}\n" for n in range(500)))
    assert len(engine.run(remembering()).keys["deduplicate"]) > 2
    engine.write("in/2.csv", "id\n" + "".join(f"{n}\n" for n in range(501)))
    engine.run(remembering())
    assert engine.column("id", "out/2.csv") == ["500"]


@pytest.mark.parametrize(
    ("read", "options", "remedy"), [("all", {"remember_days": 1}, "Remove"), ("new", {}, "Set `remember_days`")]
)
def test_remembering_must_fit_the_flow(read, options, remedy):
    process = {"kind": "deduplicate", "key": ["id"], **options}
    (fault,) = check(chain({"path": "in.csv", "read": read}, process, target="{run}.out.csv")).faults
    assert remedy in fault.message


def test_whole_and_incremental_records_cannot_be_deduplicated_together():
    definition = remembering()
    definition["sources"].append(file("whole"))
    definition["links"] += links("whole deduplicate")
    assert "both whole and incremental" in check(definition).faults[0].message
