"""What every element is, and what sources and targets owe the executor.

A new element is one module in `sources`, `processes` or `targets`. The web server imports those modules for their
options, so they load DuckDB, PyArrow and drivers only inside the methods that do the work.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Flag, StrEnum, auto
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from streams.engine.contract import Context, Irreversible, Json, Receipt, Record, SourceState, Staged, StepFailure

if TYPE_CHECKING:
    import pyarrow as pa


class Role(StrEnum):
    SOURCE = "Source"
    PROCESS = "Process"
    TARGET = "Target"


class Flow(Flag):
    """What each run sees on a link. A union of inputs can be several of these at once."""

    WHOLE = auto()  # Everything, again.
    INCREMENTAL = auto()  # Only what is new.
    SUMMARISED = auto()  # With INCREMENTAL: a part of a total, having passed through `aggregate` or `sql`.


def combined(inputs: Mapping[str, Flow]) -> Flow:
    return reduce(or_, inputs.values(), Flow(0))


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


# A list of one text may be written as that text.
ONE_OR_MORE = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Names = Annotated[list[str], ONE_OR_MORE]


class Element(Options):
    role: ClassVar[Role]

    id: str = Field(min_length=1, max_length=100, description="The element's name in links, logs and corrections.")
    kind: str

    def flow(self, inputs: Mapping[str, Flow]) -> Flow:
        """What leaves this element, given what each linked input brings."""
        return combined(inputs)

    def refusals(self, inputs: Mapping[str, Flow]) -> Iterator[str]:
        """Why these inputs would lose or double records, with the remedy. Any of these refuses the save."""
        return iter(())

    def gaps(self, inputs: Sequence[str]) -> Iterator[str]:
        """Links that this element still needs. The stream can be saved with these, but not started."""
        return iter(())


@dataclass(slots=True)
class Malformed:
    """Text that could not be split into a record."""

    line: int | None
    raw: str
    cause: str
    reason: str
    layout: Json = field(default_factory=dict)  # What `Source.split` needs of the file, such as header and separator.


@dataclass(slots=True)
class Batch:
    records: pa.Table  # In input order, with exactly the reading's schema. May be empty.
    origin: str  # The file, table or endpoint, as people know it.
    first: int  # How many records of this origin came in earlier batches.
    malformed: list[Malformed] = field(default_factory=list)


class Reading(ABC):
    """One pass over a source. Values come as stored (text, for a text file); the executor converts declared columns."""

    schema: pa.Schema  # Holds every declared column under its declared name.
    has_input: bool = True  # False when an incremental source has nothing new.

    @abstractmethod
    def batches(self) -> Iterator[Batch]:
        """Yield the records, a few megabytes at a time."""

    def lines(self, origin: str, positions: Sequence[int]) -> Sequence[int]:
        """The line on which each record starts, given ascending positions from 0. Asked for rejects only."""
        return [position + 1 for position in positions]

    @abstractmethod
    def finish(self) -> Receipt:
        """Called after the last batch. Fails if the input changed while it was read."""

    def close(self) -> None:  # noqa: B027
        """Release what is held. Always called."""


class Source(Element):
    role = Role.SOURCE

    @abstractmethod
    def open(self, context: Context, state: SourceState) -> Reading: ...

    @abstractmethod
    def flow(self, inputs: Mapping[str, Flow]) -> Flow: ...

    def before(self, later: Sequence[Element]) -> Source:
        """The source as it is to be read, given the elements that its records reach."""
        return self

    def split(self, raw: str, layout: Json) -> Record | Malformed:
        """Make a record of a malformed line's corrected text, even if its file has gone."""
        raise StepFailure(f'"{self.id}" no longer reads lines of text. Discard its malformed lines.')


class Process(Element):
    role = Role.PROCESS


class Writing(ABC):
    """Output on its way to a target's own store, where nobody sees it until the commit."""

    @abstractmethod
    def write(self, records: pa.Table) -> None:
        """Add records, in order. One thread calls this at a time."""

    @abstractmethod
    def finish(self) -> Staged:
        """Make the staged output durable, and fail now if the commit could not succeed."""

    def close(self) -> None:  # noqa: B027
        """Release what is held. Always called."""


class Target(Element):
    role = Role.TARGET

    @abstractmethod
    def open(self, context: Context, schema: pa.Schema) -> Writing: ...

    @abstractmethod
    def commit(self, context: Context, plan: Json) -> None:
        """Make the staged output visible, once. Any process may call this again at any point, or meanwhile."""

    @abstractmethod
    def discard(self, context: Context) -> None:
        """Remove all that this stage left behind, after a commit or in place of one. Safe to repeat."""

    def check_take_back(self, context: Context, plan: Json) -> None:
        """Fail now if `take_back` could not succeed."""
        raise Irreversible(f'What "{self.id}" has delivered cannot be taken back.')

    def take_back(self, context: Context, plan: Json, *, dry_run: bool = False) -> int:
        """Remove the files or rows that a committed plan added, and count them. Safe to repeat."""
        raise NotImplementedError

    def overwrites(self) -> bool:
        """Whether each run's output takes the place of the last one's."""
        return False

    def merge_key(self) -> Sequence[str]:
        """The columns by which a record takes the place of an earlier one, if it does."""
        return ()

    def conflict(self, other: Element) -> str | None:
        """Why this target cannot share a pipeline with another source or target, such as writing the same file."""
        return None
