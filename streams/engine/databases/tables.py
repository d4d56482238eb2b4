"""Tables and columns, described alike for every database."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Literal

# A `timestamp` is a time on a wall clock, and an `instant` has a time zone. The database itself parses `other`, such
# as a UUID or JSON, from text. Only SQLite has `any`.
Kind = Literal[
    "text", "integer", "decimal", "float", "boolean", "date", "time", "timestamp", "instant", "binary", "other", "any"
]

_PART = r'"(?:[^"]|"")+"|[^".]+'
_NAME = re.compile(rf"(?:({_PART})\.)?({_PART})")


@dataclass(frozen=True)
class TableName:
    name: str
    schema: str | None = None

    @classmethod
    def parse(cls, text: str) -> TableName:
        found = _NAME.fullmatch(text)
        if not found or not text.isprintable() or text != text.strip():
            raise ValueError("Give a table as name or schema.name. A name with a dot in it goes in double quotes.")
        schema, name = (part[1:-1].replace('""', '"') if part[:1] == '"' else part for part in found.groups(""))
        return cls(name, schema or None)

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name

    def sibling(self, name: str) -> TableName:
        return TableName(name, self.schema)

    def same_as(self, other: TableName) -> bool:
        return str(self).lower() == str(other).lower()


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    declared: str = ""  # The type, as the database spells it.
    size: int | None = None  # Characters of a text, digits of a decimal, or bytes of an integer or float.
    scale: int | None = None  # Decimal places, also of a second. None where there is no limit.
    nullable: bool = True
    has_default: bool = False
    padded: bool = False  # CHAR(n), which cannot tell a value's trailing spaces from its own.
    # SQLite stores whatever looks like a number in such a column as an integer or a float.
    makes_numbers: bool = False

    def holds_all_of(self, other: Column) -> bool:
        limits = (self.size, other.size), (self.scale, other.scale)
        alike = (self.kind, self.padded, self.makes_numbers) == (other.kind, other.padded, other.makes_numbers)
        return alike and all(mine is None or (theirs is not None and mine >= theirs) for mine, theirs in limits)


@dataclass(frozen=True)
class Table:
    name: TableName
    columns: list[Column]
    unique: list[frozenset[str]] = field(default_factory=list)  # Sets of columns.
    has_rules: bool = False  # Checks, foreign keys, triggers or partitions: more than types can refuse a row.
    cascades_to: list[str] = field(default_factory=list)  # Tables that change when a row is deleted here.
    unwritable: str = ""  # Why rows cannot be written to it in one transaction.


def position_of(name: str, names: list[str]) -> int | None:
    """Where a name is, as it is spelt or else in another case."""
    if name in names:
        return names.index(name)
    similar = [position for position, other in enumerate(names) if other.casefold() == name.casefold()]
    return similar[0] if len(similar) == 1 else None
