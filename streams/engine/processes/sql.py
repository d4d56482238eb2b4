from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from streams.engine.contract import Context
from streams.engine.element import Flow, Process, combined
from streams.engine.expressions.options import Query
from streams.engine.expressions.rules import has_union, tables_read

if TYPE_CHECKING:
    import pyarrow as pa

    from streams.engine.expressions.confined import Input


class Sql(Process):
    """Run one SELECT over the linked inputs. An error in it fails the step, and rejects no record."""

    kind: Literal["sql"]
    query: Query = Field(
        description="One SELECT in DuckDB's SQL. Each linked input is a table named by its id, and `$date` is the "
        "business date."
    )

    def flow(self, inputs: Mapping[str, Flow]) -> Flow:
        arriving = combined(inputs)
        if Flow.INCREMENTAL not in arriving:
            return arriving
        # Joined to new records, a whole input only describes them. In a UNION its own records come again in each run.
        return (arriving if has_union(self.query) else Flow.INCREMENTAL) | Flow.SUMMARISED

    def refusals(self, inputs: Mapping[str, Flow]) -> Iterator[str]:
        for name in self._unlinked(list(inputs)):
            if set(name) & set("./\\"):
                yield f'The query cannot read the file "{name}". Read it with a source, and link that to "{self.id}".'

    def gaps(self, inputs: Sequence[str]) -> Iterator[str]:
        for name in self._unlinked(inputs):
            yield f'The query of "{self.id}" reads "{name}", which is not linked to it.'
        read = {name.lower() for name in tables_read(self.query)}
        for name in inputs:
            if name.lower() not in read:
                yield f'"{name}" is linked to "{self.id}", whose query does not read it. Its records would be lost.'

    def run(self, inputs: Mapping[str, Input], context: Context) -> AbstractContextManager[pa.RecordBatchReader]:
        from streams.engine.expressions.confined import run_query

        return run_query(self.query, inputs, context)

    def _unlinked(self, inputs: Sequence[str]) -> list[str]:
        linked = {name.lower() for name in inputs}
        return [name for name in tables_read(self.query) if name.lower() not in linked]
