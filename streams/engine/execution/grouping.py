"""Computes an aggregate while its records are still arriving, so that they need not be kept."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import Full, Queue

import pyarrow as pa

from streams.engine.contract import StepFailure
from streams.engine.duck import quote
from streams.engine.execution import columns
from streams.engine.execution.chunks import Chunk
from streams.engine.execution.database import OWN, reader
from streams.engine.execution.formulas import formula, narrowed
from streams.engine.execution.operators import Setting, Summary
from streams.engine.execution.spool import Shelf

SECONDS_BETWEEN_LOOKS = 0.05


class Grouping(Summary):
    def __init__(self, setting: Setting, by: Sequence[str], values: Mapping[str, str]) -> None:
        self.database = setting.database
        keys = [columns.find(setting.schema.names, name) for name in by]
        formulas = [formula(self.database, setting.schema, sql, f'The value of "{n}"') for n, sql in values.items()]
        used = list(dict.fromkeys(name for each in formulas for name in each.inputs))
        columns.visible(used, " ".join(map(quote, used)))
        # A key that no expression uses goes by a name of ours, in case another column's differs only in case.
        aliases = {name: name for name in used} | {key: f"{OWN}{i}" for i, key in enumerate(keys) if key not in used}
        self._inputs, self._aliases = list(aliases), list(aliases.values()) or [OWN]
        grouped = [quote(aliases[key]) for key in keys]
        selected = (f"{sql} AS {OWN}out{i}" for i, sql in enumerate([*grouped, *(each.sql for each in formulas)]))
        self._sql = f"SELECT {', '.join(selected)} FROM records GROUP BY ({', '.join(grouped)})"
        if keys:
            self._sql += f" ORDER BY {', '.join(grouped)}"
        nothing = self._narrowed(setting.schema.empty_table())
        self._input_schema = nothing.schema
        self.schema = self.database.query(f"{self._sql} LIMIT 0", nothing).rename_columns([*keys, *values]).schema
        self._results = Shelf(self.database, self.schema)
        self._arriving: Queue[pa.Table | None] = Queue(maxsize=1)
        self._thread = ThreadPoolExecutor(1)
        self._query: Future[None] | None = None
        self._abandoned = False

    def add(self, chunk: Chunk) -> None:
        self._hand_over(self._narrowed(chunk.records))

    def finish(self) -> None:
        self._hand_over(None).result()

    def results(self) -> Iterator[pa.Table]:
        return iter(self._results)

    def close(self) -> None:
        self._abandoned = True
        with suppress(Full):
            self._arriving.put_nowait(None)
        self._thread.shutdown()
        self._results.close()

    def _narrowed(self, records: pa.Table) -> pa.Table:
        return narrowed(records, self._inputs).rename_columns(self._aliases)

    def _hand_over(self, records: pa.Table | None) -> Future[None]:
        self._query = self._query or self._thread.submit(self._run)
        while not self._query.done():
            with suppress(Full):
                self._arriving.put(records, timeout=SECONDS_BETWEEN_LOOKS)
                return self._query
        self._query.result()
        return self._query

    def _run(self) -> None:
        for table in self.database.stream(self._sql, reader(self._input_schema, self._arrivals())):
            self._results.add(table.rename_columns(self.schema.names))

    def _arrivals(self) -> Iterator[pa.Table]:
        while (records := self._arriving.get()) is not None and not self._abandoned:
            yield records
        if self._abandoned:
            raise StepFailure("The step has failed elsewhere.")
