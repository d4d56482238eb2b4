"""Turns stored values into their declared types: exactly, or not at all."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import pyarrow as pa

from streams.engine.duck import literal, quote
from streams.engine.values.moments import Moments
from streams.engine.values.numbers import Numbers
from streams.engine.values.options import decimal_digits, duck_type

PADDING = " \t\u00a0"
TRUE_WORDS = ("true", "yes", "1", "t", "y")
FALSE_WORDS = ("false", "no", "0", "f", "n")
LONGEST_SHOWN = 80


class Notation(Protocol):
    def sql(self, text: str) -> str: ...

    def explain(self, value: str) -> tuple[str, str]: ...


class Booleans:
    def sql(self, text: str) -> str:
        def among(word: str) -> str:
            return f"WHEN {word} IN {TRUE_WORDS} THEN TRUE WHEN {word} IN {FALSE_WORDS} THEN FALSE"

        return f"CASE {among(text)} {among(f'lower({_trimmed(text)})')} END"

    def explain(self, value: str) -> tuple[str, str]:
        return "not true or false", "is none of true, false, yes, no, 1 and 0."


class Texts:
    def sql(self, text: str) -> str:
        return text

    def explain(self, value: str) -> tuple[str, str]:
        return "not text", "is not text."


@dataclass(frozen=True)
class Conversion:
    """How one column gets its type. A record is rejected when `sql` is NULL and `blank` is not true."""

    column: str
    type: str  # In DuckDB.
    sql: str  # Never raises an error.
    blank: str
    notation: Notation

    def explain(self, value: object) -> tuple[str, str]:
        """The cause and the reason for a value that did not convert."""
        text = str(value).strip(PADDING)
        shown = text if len(text) <= LONGEST_SHOWN else text[:LONGEST_SHOWN] + "…"
        # No value this long converts, and patterns need not labour over it.
        cause, sentence = self.notation.explain(text[: 4 * LONGEST_SHOWN])
        return f"{self.column}: {cause}", f'{self.column}: "{shown}" {sentence}'


@dataclass(frozen=True)
class Typing:
    columns: Mapping[str, str]
    decimal: str | None = None
    date_order: str | None = None
    null_values: tuple[str, ...] = ()
    time_zone: str = "UTC"

    def conversion(self, name: str, stored: pa.DataType) -> Conversion | None:
        """None for a column that passes as it is stored."""
        if pa.types.is_dictionary(stored):
            stored = stored.value_type
        textual = is_text(stored)
        declared = self.columns.get(name, "text" if textual else None)
        if declared is None or (declared == "text" and textual and not self.null_values):
            return None
        column = quote(name)
        text = column if textual else f"CAST({column} AS VARCHAR)"
        if pa.types.is_binary(stored) or pa.types.is_large_binary(stored):
            text = f"try(decode({column}))"
        # A number that is stored as a number has no decimal mark to be in doubt about.
        notation = self._notation(declared, self.decimal if textual else ".")
        sql = (None if textual else self._without_text(column, stored, declared)) or notation.sql(text)
        blank = f"{column} IS NULL"
        if declared != "text":
            blank += f" OR {_trimmed(text)} = ''"
        if self.null_values:
            listed = f"{_trimmed(text)} IN ({', '.join(literal(word.strip(PADDING)) for word in self.null_values)})"
            sql, blank = f"CASE WHEN {listed} THEN NULL ELSE {sql} END", f"{blank} OR {listed}"
        return Conversion(name, duck_type(declared), f"({sql})", f"coalesce({blank}, FALSE)", notation)

    def _notation(self, declared: str, mark: str | None) -> Notation:
        if declared in ("date", "timestamp"):
            return Moments(declared, self.date_order, self.time_zone)
        if declared == "boolean":
            return Booleans()
        return Texts() if declared == "text" else Numbers(declared, mark)

    def _without_text(self, column: str, stored: pa.DataType, declared: str) -> str | None:
        """A plain cast, where that cannot round."""
        digits = decimal_digits(declared)
        if pa.types.is_timestamp(stored) and stored.tz and declared in ("date", "timestamp"):
            local = f"timezone({literal(self.time_zone)}, {column})"
            day = f"CAST({local} AS DATE)"
            return local if declared == "timestamp" else f"CASE WHEN {local} = {day} THEN {day} END"
        if pa.types.is_float64(stored) and declared == "float":
            return f"CASE WHEN isfinite({column}) THEN {column} END"
        exact = (
            pa.types.is_null(stored)
            or (pa.types.is_integer(stored) and (digits or declared == "integer"))
            or (pa.types.is_decimal(stored) and digits and stored.scale <= digits[1])
            or (pa.types.is_boolean(stored) and declared == "boolean")
            or (pa.types.is_date(stored) and declared in ("date", "timestamp"))
            or (pa.types.is_timestamp(stored) and stored.unit != "ns" and declared == "timestamp")
        )
        return f"TRY_CAST({column} AS {duck_type(declared)})" if exact else None


def is_text(stored: pa.DataType) -> bool:
    return pa.types.is_string(stored) or pa.types.is_large_string(stored) or pa.types.is_string_view(stored)


def _trimmed(text: str) -> str:
    return f"trim({text}, {literal(PADDING)})"
