"""Whole columns of values as text."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc


def hexadecimal(values: pa.ChunkedArray, prefix: str = "") -> pa.Array:
    return pa.array([None if value is None else prefix + value.hex() for value in values.to_pylist()], pa.string())


def printed(values: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    """As people write them: a decimal without an exponent, and a time without a fraction of zero."""
    if pa.types.is_binary(values.type):
        return hexadecimal(values)
    texts = values.cast(pa.string())
    if pa.types.is_decimal(values.type) and pc.any(pc.match_substring(texts, "E")).as_py():
        return pa.array([None if value is None else format(value, "f") for value in values.to_pylist()], pa.string())
    if pa.types.is_timestamp(values.type) or pa.types.is_time(values.type):
        return pc.replace_substring(pc.replace_substring(texts, ".000000", ""), "Z", "+00:00")
    return texts


def fetched_as_text(values: Sequence[Any]) -> pa.Array:
    """Values from a driver. SQLite's may be numbers and texts in one column."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {str}:
        return pa.array(values, pa.string())
    if kinds == {int}:
        return pa.array(values, pa.int64()).cast(pa.string())
    return pa.array([value.hex() if isinstance(value, bytes) else _text(value) for value in values], pa.string())


def _text(value: object) -> str | None:
    return None if value is None else str(value)
