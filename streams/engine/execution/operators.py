"""What a process gives the executor. Element modules import this, so it loads neither DuckDB nor PyArrow."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import Field

from streams.engine.element import Process

if TYPE_CHECKING:
    import pyarrow as pa

    from streams.engine.execution.chunks import Chunk, Verdict
    from streams.engine.execution.database import Database
    from streams.engine.execution.spool import Spool

ColumnName = Annotated[str, Field(min_length=1)]


@dataclass
class Operator:
    """A process, bound to the columns that reach it."""

    schema: pa.Schema  # Of the records that leave.
    apply: Callable[[Chunk], Verdict]  # Called from several threads at once.
    # For work that depends on other records: sees the whole input first, and yields it again with findings.
    survey: Callable[[Spool], Iterator[Chunk]] | None = None
    keys: list[Path] = field(default_factory=list)  # Keys to remember, once the survey is done.
    met_keys: list[Path] = field(default_factory=list)  # Those of the remembered files that held a key of this run.


@dataclass
class Setting:
    """What a process may use."""

    database: Database
    schema: pa.Schema  # Of the records that enter.
    reference: Spool | None = None
    remembered_keys: tuple[Path, ...] = ()


class RecordProcess(Process):
    """A process that decides the fate of each record, so that its accounts balance."""

    compares_records: ClassVar[bool] = False  # Whether one record's fate depends on the others.

    @abstractmethod
    def bind(self, setting: Setting) -> Operator: ...

    def reference_input(self) -> str | None:
        """The linked input that is consulted, and does not flow through."""
        return None

    def rejects_unmatched(self) -> bool:
        """Whether a record that is absent from the reference shows, as a reject of those that needed it."""
        return False


class Summary(ABC):
    """Takes in all records, then gives others."""

    schema: pa.Schema

    @abstractmethod
    def add(self, chunk: Chunk) -> None: ...

    @abstractmethod
    def finish(self) -> None:
        """Called once, after the last chunk."""

    @abstractmethod
    def results(self) -> Iterator[pa.Table]: ...

    @abstractmethod
    def close(self) -> None: ...


class SummaryProcess(Process):
    @abstractmethod
    def bind(self, setting: Setting) -> Summary: ...
