import pytest

from streams.engine.contract import StepFailure
from streams.engine.pipeline import check
from tests.streams.engine.support import chain

NUMBERS = {"path": "in.csv", "columns": {"a": "integer", "b": "integer"}}


def mapping(source=NUMBERS, **options):
    return chain(source, {"kind": "map", **options}, max_rejects="100%")


def written(engine):
    return (engine.folder / "out.csv").read_text().splitlines()


@pytest.mark.parametrize(
    ("options", "lines"),
    [
        ({"set": {"a": "b", "b": "a", "c": "a + b"}}, ["a,b,c", "2,1,3"]),
        ({"set": {"A": "a * 10"}}, ["a,b", "10,2"]),
        ({"rename": {"a": "b", "b": "a"}}, ["b,a", "1,2"]),
        ({"set": {"c": "a + b"}, "rename": {"c": "total"}, "drop": ["a"]}, ["b,total", "2,3"]),
        ({"rename": {"a": "x"}, "keep": ["b", "x"]}, ["b,x", "2,1"]),
    ],
)
def test_columns_are_set_from_the_input_then_renamed_then_removed(engine, options, lines):
    engine.write("in.csv", "a,b\n1,2\n")
    engine.run(mapping(**options))
    assert written(engine) == lines


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"drop": ["c"]}, 'no column "c" in its input, which has: "a", "b"'),
        ({"rename": {"a": "b"}}, 'two columns the name "b"'),
        ({"drop": ["a", "b"]}, "Every column is dropped"),
        ({"set": {"c": "nothing + 1"}}, 'The value of "c" cannot be used'),
    ],
)
def test_a_mapping_that_does_not_fit_its_input_fails_the_step(engine, options, words):
    engine.write("in.csv", "a,b\n1,2\n")
    with pytest.raises(StepFailure, match=words):
        engine.run(mapping(**options))


def test_drop_and_keep_together_are_refused():
    assert "either `drop` or `keep`" in check(mapping(drop=["a"], keep=["b"])).faults[0].message


def test_a_failing_expression_rejects_the_record_as_it_entered(engine, any_size):
    engine.write("in.csv", "a,b\n6,3\n1,0\n9223372036854775807,1\n4,\n8,4\n")
    outcome = engine.run(mapping(set={"a": "a // b", "c": "a + b"}, drop=["b"]))
    assert written(engine) == ["a,c", "2,9", ",", "2,12"]
    divided, overflowed = outcome.rejects
    assert (divided.record, divided.file, divided.line) == ({"a": "1", "b": "0"}, "in.csv", 3)
    assert (divided.element, divided.cause) == ("map", 'The value of "a" could not be computed')
    assert "Overflow" in overflowed.reason


@pytest.mark.parametrize(
    "sql", ["CAST(t AS DATE)", "strptime(t, '%Y')", "json_extract(t, '$.a')", "ln(length(t) - 2)", "sqrt(-length(t))"]
)
def test_every_kind_of_error_in_a_value_is_a_reject(engine, sql):
    engine.write("in.csv", "id,t\n1,{x\n2,\n")
    outcome = engine.run(mapping("in.csv", set={"v": sql}))
    assert (engine.column("id"), [reject.field for reject in outcome.rejects]) == (["2"], ["t"])


def test_v10_division_of_money_is_exact(engine):
    engine.write("in.csv", "seconds,per_minute\n450,0.01\n")
    source = {"path": "in.csv", "columns": {"seconds": "integer", "per_minute": "decimal(10,2)"}}
    engine.run(mapping(source, set={"amount": "round(seconds * per_minute / 60, 2)"}))
    assert engine.column("amount") == ["0.08"]
