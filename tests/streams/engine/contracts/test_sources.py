"""What every source promises. A connector joins by adding a module to `harnesses`."""

from decimal import Decimal

import pyarrow.parquet as pq
import pytest

from streams.engine.contract import StepFailure
from streams.engine.execution import steps
from tests.streams.engine.contracts.records import AWKWARD, COLUMNS, numbered, record, table
from tests.streams.engine.support import chain


def copying(source, *processes, only_new=False, **columns):
    element = {**source.element(only_new=only_new), "columns": {**COLUMNS, **columns}}
    return chain(element, *processes, target="copied/{run}.parquet", max_rejects=10)


def run(engine, definition):
    """The records that one run brought."""
    engine.run(definition)
    path = engine.folder / f"copied/{engine.context.run_id}.parquet"
    return pq.read_table(path).to_pylist() if path.exists() else []


def test_V1_V2_values_arrive_exactly_and_in_order(source, engine):
    records = [*AWKWARD[:-1], *([record(8, note="")] if source.keeps_empty_text else []), *AWKWARD[-1:]]
    source.add(table(records))
    assert run(engine, copying(source)) == records


def test_each_run_of_a_whole_source_sees_everything_once(source, engine):
    source.add(table(numbered(0, 1200)))
    assert run(engine, copying(source)) == numbered(0, 1200)
    source.add(table(numbered(1200, 1300)))
    assert run(engine, copying(source)) == numbered(0, 1300)


def test_a_value_that_does_not_convert_rejects_its_record_alone(source, engine):
    source.add(table([record(1), record(2, account="12x", amount=Decimal("12345678901234567.89")), record(3)]))
    outcome = engine.run(copying(source, account="integer"))
    assert outcome.counts == {"read": 3, "rejected": 1, "written": 2}
    [reject] = outcome.rejects
    assert (reject.field, reject.record["account"], reject.record["amount"]) == (
        "account",
        "12x",
        "12345678901234567.89",
    )
    assert reject.file


def test_V4_a_missing_declared_column_fails_the_step_by_name(source, engine):
    source.add(table(numbered(0, 2)))
    with pytest.raises(StepFailure, match="tariff"):
        engine.run(copying(source, tariff="text"))


def test_a_preview_consumes_nothing(source, engine):
    source.add(table(numbered(0, 5)))
    definition = copying(source, only_new=source.incremental)
    assert [shown["id"] for shown in steps.preview(engine.work(definition), "in", 2).records] == ["0", "1"]
    assert run(engine, definition) == numbered(0, 5)


def test_D2_what_is_new_arrives_once_and_only_a_commit_consumes_it(source, engine):
    definition = copying(source, only_new=True)
    source.add(table(numbered(0, 3)))
    assert run(engine, definition) == numbered(0, 3)
    source.add(table(numbered(3, 5)))
    steps.stage(abandoned := engine.work(definition))
    steps.discard(definition, abandoned.context)
    expected = (numbered(3, 5), []) if source.incremental else (numbered(0, 5), numbered(0, 5))
    assert (run(engine, definition), run(engine, definition)) == expected


def test_V8_what_is_stored_of_a_run_holds_no_secret(source, engine, notes):
    source.add(table(numbered(0, 2)))
    stored = repr((engine.run(copying(source, only_new=source.incremental)), notes))
    assert "'read': 2" in stored
    assert [secret for secret in source.secrets() if secret in stored] == []
