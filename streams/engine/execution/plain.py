"""Reads values in their plainest spelling with Arrow, several times faster than the SQL that knows every spelling.

Each reader gives NULL for a text that it leaves to that SQL, and otherwise just what the SQL would.
"""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from streams.engine.values.conversion import PADDING, Typing
from streams.engine.values.options import decimal_digits

PlainReader = Callable[[pa.ChunkedArray], pa.ChunkedArray]
SAFE_INTEGER_DIGITS = 18
MOMENTS = {"date": (pa.date32(), len("2024-01-31")), "timestamp": (pa.timestamp("us"), len("2024-01-31 09:30:00"))}
NO_TEXT = pa.scalar(None, pa.string())


def plain_reader(declared: str, typing: Typing) -> PlainReader | None:
    if declared in MOMENTS:
        read = _moments(*MOMENTS[declared])
    elif declared == "integer":
        read = _numbers(pa.int64(), SAFE_INTEGER_DIGITS, 0, ".")
    elif (digits := decimal_digits(declared)) and digits[0] > digits[1]:
        read = _numbers(pa.decimal128(*digits), digits[0] - digits[1], digits[1], typing.decimal or ".")
    else:
        return None
    if not typing.null_values:
        return read
    null_values = pa.array([word.strip(PADDING) for word in typing.null_values])
    return lambda texts: read(_only(texts, pc.invert(pc.is_in(texts, null_values))))


def _numbers(kind: pa.DataType, whole_digits: int, scale: int, mark: str) -> PlainReader:
    fraction = f"(?:[{mark}][0-9]{{1,{scale}}})?" if scale else ""
    pattern = f"^-?[0-9]{{1,{whole_digits}}}{fraction}$"

    def read(texts: pa.ChunkedArray) -> pa.ChunkedArray:
        plain = _only(texts, pc.match_substring_regex(texts, pattern))
        return (plain if mark == "." else pc.replace_substring(plain, mark, ".")).cast(kind)

    return read


def _moments(kind: pa.DataType, length: int) -> PlainReader:
    def read(texts: pa.ChunkedArray) -> pa.ChunkedArray:
        # At this length Arrow reads only the ISO form, but with years before 1000 too. One bad value fails its cast.
        likely = pc.and_(pc.equal(pc.binary_length(texts), length), pc.invert(pc.starts_with(texts, "0")))
        try:
            return _only(texts, likely).cast(kind)
        except pa.ArrowInvalid:
            return pa.chunked_array([pa.nulls(len(texts), kind)])

    return read


def _only(texts: pa.ChunkedArray, mask: pa.ChunkedArray) -> pa.ChunkedArray:
    return texts if pc.all(mask, min_count=0).as_py() else pc.if_else(mask, texts, NO_TEXT)
