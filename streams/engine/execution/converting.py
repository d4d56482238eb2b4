"""Gives columns their types: a source's declared ones, and those of corrected records, which are kept as text."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from streams.engine.contract import Record
from streams.engine.duck import quote
from streams.engine.element import Source
from streams.engine.execution.chunks import Chunk, Complaint, Sieve, Verdict, flat, stacked
from streams.engine.execution.database import Database
from streams.engine.execution.operators import Operator
from streams.engine.execution.plain import PlainReader, plain_reader
from streams.engine.values.conversion import Conversion, Typing
from streams.engine.values.options import PLAIN_TYPES, Typed

STAND_IN = "v"
SAMPLE = 20_000
DECLARED_AS = {duck_type: name for name, duck_type in PLAIN_TYPES.items()} | {"FLOAT": "float"}

# The values, and which of them failed to convert, unless none did.
Converted = tuple[pa.ChunkedArray, pa.ChunkedArray | None]


@dataclass
class Alike:
    """Columns that convert in the same way."""

    conversion: Conversion  # Of a column named STAND_IN.
    names: list[str]
    plain: PlainReader | None = None


def declared_types(database: Database, source: Source, schema: pa.Schema) -> Operator:
    groups: dict[tuple[str | None, pa.DataType], list[str]] = {}
    if not isinstance(source, Typed):
        return _converter(database, schema, [])
    for column in schema:
        groups.setdefault((source.columns.get(column.name), column.type), []).append(column.name)
    typing = source.typing(database.context)
    alike = []
    for (declared, stored), names in groups.items():
        standing_in = replace(typing, columns={STAND_IN: declared} if declared else {})
        if conversion := standing_in.conversion(STAND_IN, stored):
            plain = plain_reader(declared, typing) if declared and stored == pa.string() else None
            alike.append(Alike(conversion, names, plain))
    return _converter(database, schema, alike)


def restored_types(database: Database, types: Mapping[str, str]) -> Operator:
    """From text to the given DuckDB types."""
    groups: dict[str, list[str]] = {}
    for name, duck_type in types.items():
        if duck_type != "VARCHAR":
            groups.setdefault(duck_type, []).append(name)
    alike = [Alike(_restoring(duck_type, database.context.time_zone), names) for duck_type, names in groups.items()]
    return _converter(database, pa.schema((name, pa.string()) for name in types), alike)


@dataclass
class AsPrinted:
    """The notation of a type that sources cannot declare, such as a list."""

    duck_type: str

    def sql(self, text: str) -> str:
        value = f"TRY_CAST({text} AS {self.duck_type})"
        return f"CASE WHEN CAST({value} AS VARCHAR) = {text} THEN {value} END"

    def explain(self, value: str) -> tuple[str, str]:
        return f"not {self.duck_type}", f"is not written the way that a value of the type {self.duck_type} is printed."


def _restoring(duck_type: str, time_zone: str) -> Conversion:
    """Takes back whatever was printed, such as `nan`, and reads what a person typed as exactly as a source would."""
    column, printed = quote(STAND_IN), AsPrinted(duck_type)
    if duck_type == '"NULL"':
        return Conversion(STAND_IN, duck_type, "NULL", f"{column} IS NULL", printed)
    declared = DECLARED_AS.get(duck_type)
    if re.fullmatch(r"U?(TINYINT|SMALLINT|INTEGER|BIGINT)", duck_type):
        declared = "integer"
    elif re.fullmatch(r"DECIMAL\(\d+,\d+\)", duck_type):
        declared = duck_type.lower()
    typed = declared and Typing({STAND_IN: declared}, ".", time_zone=time_zone).conversion(STAND_IN, pa.string())
    if not typed:
        return Conversion(STAND_IN, duck_type, printed.sql(column), f"coalesce({column}, '') = ''", printed)
    return replace(typed, type=duck_type, sql=f"coalesce({printed.sql(column)}, TRY_CAST({typed.sql} AS {duck_type}))")


def _converter(database: Database, schema: pa.Schema, groups: list[Alike]) -> Operator:
    def apply(chunk: Chunk) -> Verdict:
        columns = dict(zip(schema.names, chunk.records.columns, strict=True))
        failures = {}
        for group in groups:
            values, failed = _convert(database, group, stacked([columns[name] for name in group.names]))
            for index, name in enumerate(group.names):
                columns[name] = values.slice(index * len(chunk), len(chunk))
                if failed is not None:
                    failures[name] = failed.slice(index * len(chunk), len(chunk)), group.conversion
        sieve = Sieve(chunk)
        for name in filter(failures.__contains__, schema.names):
            sieve.refuse(failures[name][0], _explainer(replace(failures[name][1], column=name)))
        return sieve.verdict(pa.table(columns))

    types = dict(zip(schema.names, schema.types, strict=True))
    for group, kind in zip(groups, database.arrow_types(group.conversion.type for group in groups), strict=True):
        types.update(dict.fromkeys(group.names, kind))
    return Operator(pa.schema(types.items()), apply)


def _convert(database: Database, group: Alike, stored: pa.ChunkedArray) -> Converted:
    """Where values repeat, as prices and days do, each is converted once."""
    sample = stored.slice(0, SAMPLE)
    if stored.type != pa.string() or len(stored) < 2 * SAMPLE or len(pc.unique(sample)) > 0.6 * SAMPLE:
        return _convert_each(database, group, stored)
    encoded = pc.dictionary_encode(stored)
    indices = pa.chunked_array([part.indices for part in encoded.chunks])
    values, failed = _convert_each(database, group, pa.chunked_array([encoded.chunk(0).dictionary]))
    return values.take(indices), None if failed is None else pc.fill_null(failed.take(indices), False)


def _convert_each(database: Database, group: Alike, stored: pa.ChunkedArray) -> Converted:
    conversion = group.conversion
    exact = f"CAST({conversion.sql} AS {conversion.type})"
    values = group.plain(stored) if group.plain else database.compute(pa.table({STAND_IN: stored}), [exact])[0]
    if values.null_count == stored.null_count:
        return values, None
    doubtful = flat(pc.and_(pc.is_null(values), pc.is_valid(stored)))
    rest, filled = pa.table({STAND_IN: stored.filter(doubtful)}), f"NOT ({conversion.blank})"
    if group.plain:
        others, failed = database.compute(rest, [exact, filled])
        values = pa.chunked_array([pc.replace_with_mask(flat(values), doubtful, flat(others))])
        failed = pc.and_(failed, pc.is_null(others))
    else:
        (failed,) = database.compute(rest, [filled])
    return values, pa.chunked_array([pc.replace_with_mask(doubtful, doubtful, flat(failed))])


def _explainer(conversion: Conversion) -> Callable[[pa.Table, list[Record]], Iterable[Complaint]]:
    def explain(_: pa.Table, texts: list[Record]) -> Iterator[Complaint]:
        known: dict[str | None, Complaint] = {}
        for text in texts:
            if (value := text[conversion.column]) not in known:
                known[value] = Complaint(*conversion.explain(value), conversion.column)
            yield known[value]

    return explain
