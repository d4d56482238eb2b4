"""Finding columns by name, and joining inputs by name.

Records may have columns whose names differ only in case. SQL cannot tell those apart, so the exact spelling decides.
"""

import re
from collections.abc import Callable, Mapping, Sequence

import pyarrow as pa

from streams.engine.contract import StepFailure
from streams.engine.expressions.binding import NO_COLUMNS
from streams.engine.values import conversion
from streams.engine.values.options import MOST_DIGITS, column_key

MOST_LISTED = 30


def match(names: Sequence[str], name: str, likeness: Callable[[str], str] = str.lower) -> str | None:
    """The name as it is spelt there."""
    if name in names:
        return name
    alike = [other for other in names if likeness(other) == likeness(name)]
    return alike[0] if len(alike) == 1 else None


def find(names: Sequence[str], name: str, owner: str = "its input") -> str:
    if (found := match(names, name) or match(names, name, column_key)) is None:
        if not names:
            raise StepFailure(f'There is no column "{name}" in {owner}. {NO_COLUMNS}')
        listed = ", ".join(f'"{known}"' for known in names[:MOST_LISTED]) + (", ..." * (len(names) > MOST_LISTED))
        raise StepFailure(f'There is no column "{name}" in {owner}, which has: {listed}.')
    return found


def visible(names: Sequence[str], sql: str) -> list[str]:
    """The columns that an expression can name. Of several that differ only in case, that is the one it spells."""
    spellings: dict[str, list[str]] = {}
    for name in names:
        spellings.setdefault(name.lower(), []).append(name)
    seen = []
    for alike in spellings.values():
        spelt = alike if len(alike) == 1 else [name for name in alike if spells(sql, name)]
        if len(spelt) > 1:
            raise StepFailure(
                f'SQL cannot tell the columns "{spelt[0]}" and "{spelt[1]}" apart. Rename one in an earlier map.'
            )
        seen.extend(spelt)
    return [name for name in seen if name]


def spells(sql: str, name: str) -> bool:
    """Whether the name stands in the text as a word of its own."""
    written = name.replace('"', '""')
    return written in sql and bool(re.search(rf"(?<![^\W\d]){re.escape(written)}(?!\w)", sql))


def mentioned(names: Sequence[str], sql: str) -> list[str]:
    """The columns that an expression may use, in the order of their mention: all that it does, and rarely more."""
    text = sql.lower()
    if re.search(r"\bcolumns\s*\(", text):
        return list(names)
    return sorted((name for name in names if spells(text, name.lower())), key=lambda name: text.find(name.lower()))


def type_label(kind: pa.DataType) -> str:
    """A type in the words of a source's `columns`."""
    if pa.types.is_decimal(kind):
        return f"decimal({kind.precision},{kind.scale})"
    labels = {
        "text": is_text,
        "integer": pa.types.is_integer,
        "float": pa.types.is_floating,
        "boolean": pa.types.is_boolean,
        "date": pa.types.is_date,
        "timestamp": lambda kind: pa.types.is_timestamp(kind) and kind.tz is None,
    }
    return next((label for label, applies in labels.items() if applies(kind)), str(kind))


def is_text(kind: pa.DataType) -> bool:
    return conversion.is_text(kind.value_type if pa.types.is_dictionary(kind) else kind)


def common_type(one: pa.DataType, other: pa.DataType) -> pa.DataType | None:
    """The type that holds every value of both exactly, if there is one."""
    if one == other or pa.types.is_null(other):
        return one
    if pa.types.is_null(one):
        return other
    labels = {type_label(one), type_label(other)}
    if labels == {"integer"} and pa.uint64() not in (one, other):
        return pa.int64()
    if labels <= {"date", "timestamp"}:
        return pa.timestamp("ns" if pa.timestamp("ns") in (one, other) else "us")
    if labels in ({"text"}, {"float"}):
        return pa.string() if labels == {"text"} else pa.float64()
    if (first := _digits(one)) and (second := _digits(other)):
        whole, scale = map(max, first, second)
        # A value too long for the widest decimal fails the cast.
        return pa.decimal128(min(whole + scale, MOST_DIGITS), scale)
    return None


def _digits(kind: pa.DataType) -> tuple[int, int] | None:
    if pa.types.is_decimal(kind):
        return kind.precision - kind.scale, kind.scale
    return (len(str(2**kind.bit_width)), 0) if pa.types.is_integer(kind) else None


def cast(values: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    if pa.types.is_integer(values.type) and pa.types.is_decimal(kind):
        # Arrow asks for room for the largest integer, but from a decimal it checks the values.
        values = values.cast(pa.decimal128(20, 0))
    return values.cast(kind)


def union(schemas: Mapping[str, pa.Schema]) -> pa.Schema:
    """The columns of all inputs, in the order in which they first appear."""
    types: dict[str, pa.DataType] = {}
    first_in: dict[str, str] = {}
    for origin, schema in schemas.items():
        for column, name in zip(schema, _places(schema.names, list(types)), strict=True):
            known = types.get(name, column.type)
            if (common := common_type(known, column.type)) is None:
                raise StepFailure(
                    f'The column "{name}" is {type_label(known)} in "{first_in[name]}" but {type_label(column.type)} '
                    f'in "{origin}". Declare the same type in both, or convert one in a map.'
                )
            types[name] = common
            first_in.setdefault(name, origin)
    return pa.schema(types.items())


def conform(records: pa.Table, schema: pa.Schema) -> pa.Table:
    """The records with the columns of a union."""
    if records.schema == schema:
        return records
    given = dict(zip(_places(records.column_names, schema.names), records.columns, strict=True))
    columns = [
        cast(given[column.name], column.type) if column.name in given else pa.nulls(len(records), column.type)
        for column in schema
    ]
    return pa.table(columns, schema=schema)


def _places(names: Sequence[str], known: Sequence[str]) -> list[str]:
    """For each name, the known one that it joins, or else itself."""
    exact = set(known)
    places = {name: name for name in names if name in exact}
    for likeness in (str.lower, column_key):
        taken = set(places.values())
        free = {likeness(name): name for name in reversed(known) if name not in taken}
        places |= {name: free.pop(key) for name in names if name not in places and (key := likeness(name)) in free}
    return [places.get(name, name) for name in names]
