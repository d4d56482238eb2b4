"""Text that SQL uses as a number or a date.

DuckDB converts it leniently: `'2.4' = 2` is true, `03/04/26` is a day in the year 3, and a timestamp loses its offset.
"""

import re
from collections.abc import Sequence

from streams.engine.expressions.numbers import MOST_DIGITS, Type
from streams.engine.expressions.syntax import Node, cast, parse_expression, replaced

COMPARED_PLACES = 12
MOMENTS = {"DATE", "TIMESTAMP", "DATETIME"}
_WITHOUT_DOUBT = r"""
CASE WHEN regexp_matches(v, '^\s*[0-9]{1,2}[^0-9]') THEN v || ' (declare the column, or use strptime)'
WHEN regexp_matches(v, ':[0-9]{2}([.][0-9]+)?\s*(Z|UTC|[-+][0-9:]{2,5})\s*$')
THEN coalesce(TRY_CAST(v AS TIMESTAMPTZ)::TIMESTAMP::VARCHAR, v) ELSE v END
"""
# A number with a fraction, a date without the year first, or a time with an offset.
_DOUBTFUL = re.compile(r"[-+]?[0-9]*[.][0-9]+|[0-9]{1,2}[-/. ][0-9]+[-/. ].*|.*:[0-9.]+ ?(Z|UTC|[-+][0-9:]+)")


def is_text(value: Node) -> bool:
    """Whether this is a constant in quotes."""
    return value.get("literal", {}).get("kind") == "STRING"


def is_doubtful_text(value: Node) -> bool:
    return is_text(value) and bool(_DOUBTFUL.fullmatch(value["literal"].get("text", "").strip()))


def as_moment(text: Node) -> Node:
    """Text that converts to the right date or time, in the stream's time zone, or else does not convert."""
    return replaced(parse_expression(_WITHOUT_DOUBT), lambda node: text if "column_names" in node else node)


def comparable(values: Sequence[Node], types: Sequence[Type]) -> list[Node]:
    """Values that are compared with each other, with the texts among them read as exactly as the others are."""
    others = [kind for kind in types if kind.name not in ("VARCHAR", "NULL")]
    if others and any(kind.name == "VARCHAR" for kind in types):
        if all(kind.is_exact for kind in others):
            scale = max(COMPARED_PLACES, *(kind.scale for kind in others))
            return [cast(value, f"DECIMAL({MOST_DIGITS},{scale})") for value in values]
        if all(kind.name in MOMENTS for kind in others):
            pairs = zip(values, types, strict=True)
            to = "DATE" if all(kind.name == "DATE" for kind in others) else "TIMESTAMP"
            return [cast(as_moment(value), to) if kind.name == "VARCHAR" else value for value, kind in pairs]
    return list(values)
