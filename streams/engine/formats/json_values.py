"""JSON values as text. A number is held as the bytes that spelled it, so that it never passes through a float."""

import json
from collections.abc import Sequence
from itertools import chain
from typing import Any

import pyarrow as pa

DEEPEST = 100
TOO_DEEP = f"it is nested more than {DEEPEST} levels deep"
_FLAT = frozenset({str, bytes, type(None)})
_quoted = json.JSONEncoder(ensure_ascii=False).encode


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise ValueError(f"the key {json.dumps(key)} appears twice in one object")
            seen.add(key)
    return record


DECODER = json.JSONDecoder(
    parse_float=str.encode, parse_int=str.encode, parse_constant=str.encode, object_pairs_hook=_without_repeats
)


def loads(text: str) -> Any:
    """Raises ValueError."""
    try:
        return DECODER.decode(text)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None


def flattened(value: Any) -> dict[str, str | bytes | None]:
    """A record whose lists and objects have become JSON text. Raises ValueError."""
    if not isinstance(value, dict):
        raise ValueError("it is not an object")
    if _FLAT.issuperset(map(type, value.values())):
        return value
    return {key: entry if type(entry) in _FLAT else _dumped(entry, 2) for key, entry in value.items()}


def table_of(records: Sequence[dict[str, Any]], comma_keys: Sequence[str] = ()) -> pa.Table:
    """Raises UnicodeError for an escape that is half a character."""
    columns = {}
    for key in dict.fromkeys(chain.from_iterable(records)):
        values = [record.get(key) for record in records]
        columns[key] = pa.array(map(with_comma, values) if key in comma_keys else values, pa.string())
    return pa.table(columns)


def with_comma(value: Any) -> Any:
    """A true number, spelled as a source with `decimal: ","` reads it."""
    return value.replace(b".", b",") if isinstance(value, bytes) else value


def _dumped(value: Any, depth: int) -> str:
    if isinstance(value, bytes):
        return value.decode()
    if not isinstance(value, list | dict):
        return _quoted(value) if isinstance(value, str) else {True: "true", False: "false", None: "null"}[value]
    if depth > DEEPEST:
        raise ValueError(TOO_DEEP)
    if isinstance(value, list):
        return "[" + ",".join(_dumped(entry, depth + 1) for entry in value) + "]"
    return "{" + ",".join(f"{_dumped(key, depth)}:{_dumped(entry, depth + 1)}" for key, entry in value.items()) + "}"
