"""Proposes column types from a sample, for the editor. Nothing is ever converted by a guess: a person saves these."""

import re
from contextlib import closing

import pyarrow as pa

from streams.engine.contract import Context, SourceState
from streams.engine.element import Reading
from streams.engine.files.reading import FileReading
from streams.engine.formats.rendering import render
from streams.engine.sources.file import FileSource
from streams.engine.values.conversion import PADDING, Typing, is_text
from streams.engine.values.options import MOST_DIGITS, Typed

SAMPLE_RECORDS = 1_000
# A number with a leading zero or a plus sign, or too long for a spreadsheet, is a code or a telephone number.
_CODE = re.compile(r"-?0[0-9].*|\+.*|[0-9]{16,}|[0-9]+[eE][0-9]+")
_WORDS = {"true", "false", "yes", "no"}


def propose_columns(source: Typed, context: Context) -> dict[str, str]:
    """A type for each column, in the source's order. Declared columns keep theirs. A file source's newest file is
    the sample, whether or not it has been read."""
    with closing(_open(source, context)) as reading:
        sample = reading.schema.empty_table()
        for batch in reading.batches():
            sample = pa.concat_tables([sample, batch.records.slice(0, SAMPLE_RECORDS - sample.num_rows)])
            if sample.num_rows >= SAMPLE_RECORDS:
                break
    proposed = {name: source.columns.get(name) or _propose(sample[name], source) for name in sample.column_names}
    return {name: column_type for name, column_type in proposed.items() if column_type}


def _open(source: Typed, context: Context) -> Reading:
    if isinstance(source, FileSource):
        return FileReading(source, context, SourceState(), sample=True)
    return source.open(context, SourceState())


def _propose(column: pa.ChunkedArray, source: Typed) -> str | None:
    if not is_text(column.type):
        return _stored_type(column.type)
    values = [value.strip(PADDING) for value in column.drop_null().to_pylist()]
    values = [value for value in values if value and value not in source.null_values]
    if not values:
        return "text"
    if {value.lower() for value in values} <= _WORDS:
        return "boolean"
    for candidate in _candidates(values, source.decimal or "."):
        # A stray bad value is what rejects are for, and should not turn a column of amounts into text.
        if _fitting(values, candidate, source) >= 0.98 * len(values):
            return candidate
    return "text"


def _candidates(values: list[str], mark: str) -> list[str]:
    if sum(bool(re.search("[0-9]", value)) for value in values) < 0.98 * len(values):
        return []
    dated = sum(bool(re.search(r"[0-9]{4}[-/][0-9]|[-/. ][0-9]{4}\b|^[0-9]{4}\.[0-9]+\.", value)) for value in values)
    moments = ["timestamp" if any(":" in value for value in values) else "date"] if dated * 2 > len(values) else []
    if any(map(_CODE.fullmatch, values)):
        return moments
    places = max(len(match[1]) if (match := re.search(f"[{mark}]([0-9]+)", value)) else 0 for value in values)
    longest = max(len(re.findall("[0-9]", value.partition(mark)[0])) for value in values)
    exact = f"decimal({18 if longest + places <= 15 else MOST_DIGITS},{places})" if places else "integer"
    return [*moments, *([exact] if places <= 12 else []), *(["float"] if places else [])]


def _fitting(values: list[str], candidate: str, source: Typed) -> int:
    """An ambiguous date counts: the preview then names the option that settles it."""
    typing = Typing({"c0": candidate}, source.decimal, source.date_order)
    conversion = typing.conversion("c0", pa.string())
    assert conversion
    failed = render(pa.table({"c0": values}), [f"{conversion.sql} IS NULL"], "UTC").column(0).to_pylist()
    return sum(
        not fails or conversion.explain(value)[0].endswith("ambiguous date")
        for value, fails in zip(values, failed, strict=True)
    )


def _stored_type(stored: pa.DataType) -> str | None:
    if pa.types.is_decimal(stored) and 0 <= stored.scale <= stored.precision <= MOST_DIGITS:
        return f"decimal({stored.precision},{stored.scale})"
    tests = {
        "decimal(20,0)": pa.types.is_uint64,
        "integer": pa.types.is_integer,
        "float": pa.types.is_floating,
        "boolean": pa.types.is_boolean,
        "date": pa.types.is_date,
        "timestamp": pa.types.is_timestamp,
    }
    return next((name for name, test in tests.items() if test(stored)), None)
