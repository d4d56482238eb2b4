"""The options with which a source declares its columns' types."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import AfterValidator, Field, field_validator

from streams.engine.contract import Context
from streams.engine.element import Names, Source

if TYPE_CHECKING:
    from streams.engine.values.conversion import Typing

PLAIN_TYPES = {
    "text": "VARCHAR",
    "integer": "BIGINT",
    "float": "DOUBLE",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "timestamp": "TIMESTAMP",
}
MOST_DIGITS = 38
_DECIMAL = re.compile(r"decimal *\( *([0-9]{1,4}) *, *([0-9]{1,4}) *\)")


def decimal_digits(column_type: str) -> tuple[int, int] | None:
    """The precision and scale of a decimal type, or None for any other type."""
    match = _DECIMAL.fullmatch(column_type)
    return (int(match[1]), int(match[2])) if match else None


def duck_type(column_type: str) -> str:
    return PLAIN_TYPES.get(column_type) or column_type.upper()


def column_key(name: str) -> str:
    """What two spellings of one column's name share: `Unit Price`, `unit_price`, `unit-price` and `UnitPrice`."""
    return re.sub(r"[-\s_\ufeff]+", "", name).casefold()


def _checked_type(text: str) -> str:
    name = text.strip().lower()
    if name in PLAIN_TYPES:
        return name
    if (digits := decimal_digits(name)) is None:
        raise ValueError(f'Unknown type "{text}". Choose one of: {", ".join(PLAIN_TYPES)}, decimal(p,s).')
    precision, scale = digits
    if not 1 <= precision <= MOST_DIGITS or scale > precision:
        raise ValueError(f'"{text}" needs 1 to {MOST_DIGITS} digits in all, and no more than that after the point.')
    return f"decimal({precision},{scale})"


ColumnType = Annotated[str, AfterValidator(_checked_type)]


class Typed(Source):
    """A source whose declared columns are converted exactly."""

    columns: dict[str, ColumnType] = Field(
        default={},
        description="Column names and their types: `text`, `integer`, `decimal(p,s)`, `float`, `boolean`, `date` or "
        "`timestamp`. A value converts exactly, or its record is rejected. Other columns pass as they are stored.",
    )
    decimal: Literal[".", ","] | None = Field(
        default=None,
        description="The decimal mark, which also settles the thousands separator. Needed for `1,234` or `12,5`.",
    )
    date_order: Literal["dmy", "mdy"] | None = Field(
        default=None, description="Whether day or month comes first. Needed for dates such as `03/04/2024`."
    )
    null_values: Names = Field(default=[], description="Texts that mean no value, such as `NULL` or `n/a`.")

    @field_validator("columns")
    @classmethod
    def _distinct_names(cls, columns: dict[str, str]) -> dict[str, str]:
        first: dict[str, str] = {}
        for name in columns:
            if not name.strip():
                raise ValueError("A column needs a name.")
            if (earlier := first.setdefault(name.casefold(), name)) != name:
                raise ValueError(f'"{earlier}" and "{name}" are the same column. Keep one of them.')
        return columns

    def typing(self, context: Context) -> Typing:
        from streams.engine.values.conversion import Typing

        return Typing(self.columns, self.decimal, self.date_order, tuple(self.null_values), context.time_zone)
