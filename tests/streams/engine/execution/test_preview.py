import pytest

from streams.engine.contract import StepFailure
from streams.engine.execution import steps
from tests.streams.engine.support import chain, file, links

DOUBLING = chain({"path": "in.csv", "columns": {"n": "integer"}}, {"kind": "map", "set": {"twice": "n * 2.0"}})


@pytest.mark.parametrize("element", ["map", "out"])
def test_a_preview_shows_the_first_records_and_rejects_and_writes_nothing(engine, any_size, element):
    engine.write("in.csv", "n\nx\nx\nx\n" + "".join(f"{n}\n" for n in range(1, 30)))
    preview = steps.preview(engine.work(DOUBLING), element, 2)
    assert preview.columns == {"n": "integer", "twice": "decimal(21,1)"}
    assert preview.records == [{"n": "1", "twice": "2.0"}, {"n": "2", "twice": "4.0"}]
    assert [reject.line for reject in preview.rejects] == [2, 3]
    assert sorted(path.name for path in engine.home.rglob("*")) == ["files", "in.csv"]


def test_an_unfinished_pipeline_can_be_previewed_up_to_its_fault(engine):
    engine.write("in.csv", "n\n1\n")
    processes = [{"id": "broken", "kind": "filter"}, {"id": "alone", "kind": "map"}]
    definition = {"sources": [file("in"), file("absent")], "processes": processes, "links": links("in broken")}
    assert steps.preview(engine.work(definition), "in", 5).records == [{"n": "1"}]
    for element, words in [("broken", "where"), ("alone", "Nothing is linked"), ("nobody", "no element")]:
        with pytest.raises(StepFailure, match=words):
            steps.preview(engine.work(definition), element, 5)


def test_a_source_with_nothing_new_shows_its_declared_columns(engine):
    definition = {"sources": [file("in", read="new", columns={"day": "date"})]}
    preview = steps.preview(engine.work(definition), "in", 5)
    assert (preview.columns, preview.records) == ({"day": "date"}, [])
