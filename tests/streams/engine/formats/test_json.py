import json
from decimal import Decimal

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from streams.engine.contract import StepFailure
from streams.engine.formats import json_reader, spool
from tests.streams.engine.formats.support import read, source, typed

RECORD = '{"n": 12345678901234567.89, "z": 1.10, "ok": true, "no": null, "deep": {"a": [0.10000000000000000001, "é"]}}'


@pytest.mark.parametrize(("name", "text"), [("a.jsonl", RECORD), ("a.json", f"[{RECORD}]"), ("a.json", RECORD)])
def test_v2_every_value_arrives_as_it_was_spelled(engine, name, text):
    expected = ("12345678901234567.89", "1.10", "true", None, '{"a":[0.10000000000000000001,"é"]}')
    assert read(engine, name, text).rows == [expected]


def test_a_json_number_has_no_decimal_mark_to_be_in_doubt_about(engine):
    values = typed(engine, "a.jsonl", '{"N": 1.234}\n{"N": "1.234"}\n', columns={"n": "decimal(9,3)"}, decimal=",")
    assert values == [(Decimal("1.234"),), (1234,)]


def test_a_key_that_first_appears_late_is_kept(engine, monkeypatch):
    monkeypatch.setattr(json_reader, "BLOCK_BYTES", 3_000)
    monkeypatch.setattr(spool, "HELD_BYTES", 0)
    rows = read(engine, "a.jsonl", '{"a": 1}\n' * 1_000 + '{"b": 2, "a": 3}\n').rows
    assert rows == [("1", None)] * 1_000 + [("3", "2")]


def test_a_bad_line_is_set_aside_and_can_be_corrected(engine):
    deep = '{"a": ' + "[" * 5_000 + "]" * 5_000 + "}"
    result = read(engine, "a.jsonl", f'{{"a": 1}}\n\n{{"a": \n[1]\n{{"a": 1, "a": 2}}\n{deep}\n{{"a": 5}}\r\n')
    assert (result.rows, result.lines) == ([("1",), ("5",)], [1, 7])
    assert [bad.line for bad in result.malformed] == [3, 4, 5, 6]
    assert "appears twice" in result.malformed[2].reason
    assert "100 levels" in result.malformed[3].reason
    element = source("a.jsonl", columns={"a": "integer", "b": "text"})
    assert element.split('{"A": 1.50}', result.malformed[0].layout) == {"a": "1.50", "b": None}


@pytest.mark.parametrize("block_bytes", [7, 150, 1_000])
def test_a_list_is_read_piece_by_piece_with_true_lines(engine, monkeypatch, block_bytes):
    monkeypatch.setattr(json_reader, "BLOCK_BYTES", block_bytes)
    result = read(
        engine, "a.json", json.dumps([{"a": "é" * 20, "b": n} for n in range(3)], indent=1, ensure_ascii=False)
    )
    assert (result.table["b"].to_pylist(), result.lines) == (["0", "1", "2"], [2, 6, 10])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"a": 1},\n{"a": 2}', "line 2 .*closing bracket is missing"),
        ('[{"a": 1},\n{"a": }]', "line 2 .*Expecting value"),
        ('[{"a": 1}] [{"a": 2}]', "more after the closing bracket"),
        ('[{"a": 1},\n 2]', "line 2 is no record"),
        ('[{"a": "\\ud800"}]', "half a character"),
        ("[" * 100_000, "100 levels"),
        ('[{"b": 1}]', 'lacks the declared column "a"'),
        ('{"data": [{"a": 1}]}', 'list under "data".*`records`'),
    ],
    ids=lambda text: text[:20],
)
def test_a_damaged_document_fails_with_the_place(engine, text, message):
    with pytest.raises(StepFailure, match=message):
        read(engine, "a.json", text, columns={"a": "text"})


def test_records_says_where_the_list_is(engine):
    assert read(engine, "a.json", '{"data": {"items": [{"a": 1}]}}', records="data.items").rows == [("1",)]
    with pytest.raises(StepFailure, match='has nothing at "items"'):
        read(engine, "a.json", records="items")


VALUE = st.one_of(st.none(), st.booleans(), st.integers(), st.text('a, ":}\\é', max_size=4), st.just("null"))


@settings(derandomize=True, max_examples=80, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.fixed_dictionaries({"a": VALUE, "é b": VALUE}), min_size=1), st.sampled_from(["", " "]))
def test_lines_of_one_shape_give_what_a_json_parser_gives(engine, monkeypatch, records, gap):
    monkeypatch.setattr(json_reader, "FEWEST_LINES_FOR_A_SHAPE", 1)
    text = "\r\n".join(json.dumps(record, ensure_ascii=False, separators=(f",{gap}", f":{gap}")) for record in records)
    result = read(engine, "a.jsonl", text)
    assert result.table.to_pylist() == [
        {key: value if value is None or isinstance(value, str) else json.dumps(value) for key, value in record.items()}
        for record in records
    ]
    assert result.lines == list(range(1, len(records) + 1))
