"""What passes between the service and the engine process.

Only the standard library is imported here, so that a worker can run a pipeline without loading DuckDB or pydantic.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal

Json = dict[str, Any]
Level = Literal["info", "warning", "error"]
# Every value is text (or None), so that no digit of a number is lost on the way to a correction and back.
Record = dict[str, str | None]


class StepFailure(Exception):
    """A fault that an operator can mend. Its message names the thing, the place and the remedy."""


@dataclass
class RejectGroup:
    element: str
    cause: str
    count: int
    examples: list[str]


class TooManyRejects(StepFailure):
    def __init__(self, message: str, groups: list[RejectGroup]) -> None:
        super().__init__(message, groups)
        self.groups = groups

    def __str__(self) -> str:
        return str(self.args[0])


class ChangedFiles(StepFailure):
    """Files with a known name and new content. An operator chooses to read or skip each one."""

    owner = ""  # Of the ledger. The service fills it in.

    def __init__(self, message: str, source: str, files: "list[SeenFile]") -> None:
        super().__init__(message, source, files)
        self.source = source
        self.files = files

    def __str__(self) -> str:
        return str(self.args[0])


class StaleCursor(StepFailure):
    """The stored cursor is for another table, column or key. An operator says where the source goes on."""

    owner = ""  # Of the cursor. The service fills it in.


class Irreversible(StepFailure):
    """Committed output that cannot be taken back, however often that is tried."""


@dataclass(frozen=True)
class Connection:
    name: str
    url: str  # Never holds a secret.
    options: Json = field(default_factory=dict)
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Context:
    """Where and for which run a step works. Staging, committing and discarding all get the same values."""

    folder: Path  # The solution's files. Paths cannot leave it.
    scratch: Path  # Private to the step, and kept until its commit is complete or discarded.
    stage_id: str  # Unique to this try of the step, and safe in file and table names.
    run_id: int
    business_date: date
    time_zone: str = "UTC"
    memory_limit_mb: int = 512
    connections: Mapping[str, Connection] = field(default_factory=dict)
    stream_key: str = ""  # The same in every run of a stream, so that a split target knows its own earlier files.

    def connection(self, name: str) -> Connection:
        if name not in self.connections:
            raise StepFailure(f'The solution has no connection named "{name}". Add it, or choose another.')
        return self.connections[name]


@dataclass(frozen=True)
class SeenFile:
    """A line of the ledger."""

    name: str
    digest: str
    size: int
    # Changes whenever the file may have (such as size, times and inode, or an ETag), which spares hashing it again.
    stamp: str = ""
    # For Parquet under a reused name, whose bytes do not show that it extends another: its records' size and digest.
    records: str = ""


@dataclass
class SourceState:
    """What an incremental source knows from earlier runs."""

    ledger: Sequence[SeenFile] = ()
    approved: frozenset[str] = frozenset()  # Digests of changed files that an operator chose to read.
    cursor: Json | None = None
    taken_back: frozenset[str] = frozenset()  # Digests of wrong files. They stay skipped, and their names are free.
    only: frozenset[str] | None = None  # When a load is repeated: the names of its files. All others wait.


@dataclass
class Receipt:
    """What a source read. The service stores it with the commit."""

    files: list[str] = field(default_factory=list)
    ledger: list[SeenFile] = field(
        default_factory=list
    )  # New lines; one with a known name and digest renews the stamp.
    cursor: Json | None = None  # None leaves the stored cursor as it is.
    found_nothing: bool = False  # No file matched at all.


@dataclass
class Staged:
    """A target's output, written but not yet visible."""

    plan: Json  # All that `Target.commit` needs, stored as the intent. Never holds a secret.
    outputs: list[str] = field(default_factory=list)  # File, table or endpoint names, for people.


class Numerous:
    """For a dataclass with slots that is pickled by the hundred thousand. The default way is much slower."""

    __slots__: tuple[str, ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), attrgetter(*self.__slots__)(self)


@dataclass(slots=True)
class Reject(Numerous):
    element: str
    cause: str  # The same for every record with this error, so that it groups them.
    reason: str  # Names this record's value.
    field: str
    file: str
    line: int | None
    record: Record  # As it entered the element. Empty for a malformed line.
    raw: str | None = None  # The text of a malformed line.
    layout: Json | None = None  # How to split that text, or the record's columns. An amendment brings it back.
    # Whole records only: the content as it reached the element before any amendment there, and which of several
    # identical records this is. The same record has the same fingerprint in every run.
    fingerprint: str = ""
    entry: int | None = None  # The amendment that this record came from or passed through, if any.
    arrival: int = (
        0  # Its place among all records of all loads, in a pipeline that merges. An amendment brings it back.
    )


@dataclass(slots=True)
class Amendment(Numerous):
    """A correction for the engine to apply at the element that rejected the record.

    With a fingerprint it replaces (or discards) that whole record as it arrives. Without one it is an incremental
    record to feed in.
    """

    entry: int
    element: str
    record: Record
    raw: str | None = None
    layout: Json | None = None
    file: str = ""
    line: int | None = None
    fingerprint: str = ""
    discard: bool = False
    arrival: int = 0


@dataclass
class Tally:
    """One element's accounts. Except at `aggregate` and `sql`, entered = out + filtered + duplicates + rejected."""

    entered: int = 0
    out: int = 0
    filtered: int = 0
    duplicates: int = 0
    rejected: int = 0
    summarises: bool = field(default=False, compare=False)  # It makes new records, and so is the exception.


@dataclass
class Work:
    definition: Json  # The stream as it stands in the export document.
    context: Context
    states: dict[str, SourceState] = field(default_factory=dict)
    remembered_keys: Mapping[str, Sequence[Path]] = field(default_factory=dict)  # Earlier `Outcome.keys`, unexpired.
    accept_rejects: bool = False
    amendments: Sequence[Amendment] = ()
    reprocess: bool = False  # Incremental sources read nothing, and the reject limits do not apply.
    # With `reprocess` and records to feed in: whole records go to their targets too, as they do when none are fed.
    rerun_whole: bool = False
    first_arrival: int = 0  # If a target merges: above the `arrival` of every record of an earlier load.
    remember_merges: bool = False  # Give `Outcome.merged_keys` even if this load rejects nothing.
    merged_keys: dict[str, list[Path]] = field(default_factory=dict)  # Earlier ones, for the records that are fed in.


@dataclass
class Outcome:
    counts: dict[str, int] = field(default_factory=dict)  # read, rejected, written
    tallies: dict[str, Tally] = field(default_factory=dict)
    receipts: dict[str, Receipt] = field(default_factory=dict)
    staged: dict[str, Staged] = field(default_factory=dict)
    rejects: Sequence[Reject] = ()  # Very many are read from scratch as they are iterated.
    keys: dict[str, list[Path]] = field(default_factory=dict)  # Keys to remember: files in scratch, 32 MB at most each.
    met_keys: list[Path] = field(default_factory=list)  # The `Work.remembered_keys` that made a record a duplicate.
    amended: list[int] = field(default_factory=list)  # The amendments that met their record or were fed in.
    merged_keys: dict[str, list[Path]] = field(default_factory=dict)  # By target, as `keys` are.
    line_arrivals: dict[tuple[str, str, int | None], int] = field(default_factory=dict)  # Of malformed lines, by place.


@dataclass
class Preview:
    columns: dict[str, str]  # Name to type.
    records: list[Record]
    rejects: list[Reject]
