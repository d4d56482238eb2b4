"""What passes between a publish step and the engine process. Only the standard library is imported here."""

from dataclasses import asdict, dataclass, field
from datetime import date
from enum import StrEnum
from hashlib import sha256
from pathlib import Path

from streams.engine.contract import Json, Outcome

RUN_COLUMN = "headrace_run"
# The step's id. A run can load a source twice, as it may be in several groups.
LOAD_COLUMN = "headrace_load"
DATE_COLUMN = "headrace_date"
OWN_PREFIX = "headrace_"


class Mode(StrEnum):
    REPLACE = "replace"
    APPEND = "append"
    MERGE = "merge"
    SNAPSHOT = "snapshot"


def why_not_switch(table: str, held: str, wanted: str) -> str:
    """Why rows that were gathered in one mode cannot be carried on in another."""
    if held == wanted or Mode.REPLACE in (held, wanted) or (held, wanted) == (Mode.APPEND, Mode.MERGE):
        return ""
    return (
        f'"{table}" holds rows loaded by {held}, which {wanted} would double or lose. '
        "Add a new source, or publish this one with replace first, which starts it afresh."
    )


@dataclass(frozen=True)
class Part:
    """An immutable Parquet file. All parts of a table have the same columns and types."""

    file: str  # Relative to the warehouse's data folder.
    rows: int
    date: str = ""  # Of a snapshot.


@dataclass
class Stored:
    """One state of a table."""

    stamp: str  # Unique to this state.
    mode: str
    columns: dict[str, str]  # Name to DuckDB type.
    parts: list[Part]
    recipe: str = ""  # A digest of what a level, a grain or a networked table was made from.
    key: list[str] = field(default_factory=list)  # Of a level.

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.parts)

    def as_json(self) -> Json:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Json) -> "Stored":
        return cls(**{**stored, "parts": [Part(**part) for part in stored["parts"]]})


def recipe_of(*ingredients: object) -> str:
    return sha256(repr(ingredients).encode()).hexdigest()


@dataclass(frozen=True)
class Loading:
    """How a source's records reach its table."""

    table: str
    step: int
    mode: Mode = Mode.REPLACE
    key: tuple[str, ...] = ()
    repeated_keys: str = "fail"


@dataclass(frozen=True)
class Task:
    """Work on one table."""

    table: str

    @property
    def inputs(self) -> list[str]:
        """The tables without which there is nothing to do."""
        return []


@dataclass(frozen=True)
class Loaded(Task):
    """Records that a source's pipeline has staged."""

    loading: Loading
    part: Part


@dataclass(frozen=True)
class Script(Task):
    loading: Loading
    query: str
    reads: list[str]

    @property
    def inputs(self) -> list[str]:
        return self.reads


@dataclass(frozen=True)
class Link(Task):
    """Another solution's table."""

    folder: Path  # That solution's.
    stored: Stored


@dataclass(frozen=True)
class Removal(Task):
    """The rows that some steps appended."""

    steps: list[int]


@dataclass(frozen=True)
class Derived(Task):
    source: str

    @property
    def inputs(self) -> list[str]:
        return [self.source]


@dataclass(frozen=True)
class LevelPlan(Derived):
    key: list[str]
    attributes: list[str]
    parent: str
    parent_key: list[str]  # The source's columns that hold the parent's key.


@dataclass(frozen=True)
class Axis:
    """One of a grain's levels."""

    levels: list[LevelPlan]  # The level itself, then those below it, through which it can be reached.
    # One of those by its index, and columns of the grain's source that would hold its key. The first that fits counts.
    ways: list[tuple[int, list[str]]]
    is_named: bool  # The user has chosen the only way.


@dataclass(frozen=True)
class GrainPlan(Derived):
    axes: list[Axis]
    measures: dict[str, str]
    day: date | None  # The value of `$date`, if a measure uses it.


@dataclass
class Order:
    """One transaction on the warehouse."""

    version: int  # The last one that was committed.
    tables: dict[str, Stored]  # All that it holds, under the names that they have now.
    tasks: list[Task]  # Each after those that it needs.
    server: Json  # The PostgreSQL connection, schema and key. Empty for the embedded warehouse.


@dataclass
class Change:
    """What a publish made of one table."""

    stored: Stored
    preview: list[list[str | None]]


@dataclass
class Built:
    plan: Json = field(default_factory=dict)  # For the commit.
    changes: dict[str, Change] = field(default_factory=dict)
    findings: dict[str, list[str]] = field(default_factory=dict)  # Of each level and grain that was checked.
    accounts: Outcome = field(default_factory=Outcome)  # Of the work that no source's pipeline accounts for.
