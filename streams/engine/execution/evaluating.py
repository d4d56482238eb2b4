"""Computes an expression for rejected records, so that a field can be set on many at once."""

from collections.abc import Sequence
from typing import NoReturn

import duckdb
import pyarrow as pa

from streams.engine.contract import Context, Json, Record, StepFailure
from streams.engine.execution import texts
from streams.engine.execution.chunks import Chunk, Refused, Sieve
from streams.engine.execution.converting import restored_types
from streams.engine.execution.database import Database, plain_words
from streams.engine.execution.formulas import Formulas, formula


def evaluated(
    expression: str, records: Sequence[Record], context: Context, layouts: Sequence[Json | None]
) -> list[str | None]:
    groups: dict[tuple[tuple[str, str], ...], list[int]] = {}
    previous: tuple[object, ...] = ()
    for position, (record, layout) in enumerate(zip(records, layouts, strict=True)):
        if previous != (previous := (tuple(record), layout)):
            stored = texts.stored_types(layout)
            group = groups.setdefault(tuple((name, stored.get(name, "VARCHAR")) for name in record), [])
        group.append(position)
    results: list[str | None] = [None] * len(records)
    with Database(context) as database:
        for types, positions in groups.items():
            try:
                values = _values(database, expression, dict(types), [records[position] for position in positions])
            except duckdb.Error as error:
                raise StepFailure(f"The expression cannot be used. {plain_words(error)}") from error
            for position, value in zip(positions, values, strict=True):
                results[position] = value
    return results


def _values(database: Database, expression: str, types: dict[str, str], records: list[Record]) -> list[str | None]:
    schema = pa.schema(zip(types, database.arrow_types(types.values()), strict=True))
    compiled = formula(database, schema, expression, "The expression")
    # Only the fields that it uses need be valid: another may be the very one that is being mended.
    used = compiled.inputs
    ids = pa.arange(0, len(records))
    typed = Chunk(pa.table({"none": ids}), ids)
    if used:
        restored = restored_types(database, {name: types[name] for name in used})
        verdict = restored.apply(Chunk(texts.from_records(records, used), ids))
        for refused in verdict.refused:
            _fail(database, refused)
        typed = verdict.passed
    sieve = Sieve(typed)
    (values,) = Formulas(database, [compiled]).values(sieve)
    for refused in sieve.refused:
        _fail(database, refused)
    return texts.as_text(database, pa.table({"value": values}))[0].to_pylist()


def _fail(database: Database, refused: Refused) -> NoReturn:
    first = refused.chunk.records.slice(0, 1)
    (complaint,) = refused.explain(first, texts.as_records(texts.as_text(database, first)))
    others = len(refused.chunk) - 1
    raise StepFailure(complaint.reason + (f" {others:,} more of the records fail too." if others else ""))
