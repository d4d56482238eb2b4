"""Finds each record's match in a lookup's reference."""

from collections.abc import Iterator, Sequence
from contextlib import closing

import pyarrow as pa
import pyarrow.compute as pc

from streams.engine.contract import Record, StepFailure
from streams.engine.execution import columns, texts
from streams.engine.execution.chunks import Chunk, Complaint, Sieve, Verdict, flat
from streams.engine.execution.database import OWN, Database, reader
from streams.engine.execution.formulas import VALUE_ERRORS, Formula, formula
from streams.engine.execution.operators import Operator
from streams.engine.execution.spool import Shelf, Spool

# Each chunk hashes the reference anew. Past this size, all records wait and are joined at once.
MOST_FOR_EACH_CHUNK = 250_000
POSITION, MATCHES, FAILED = (OWN + name for name in ("position", "matches", "failed"))


class Index:
    """A small reference with one key, the commonest kind. Arrow searches it in a quarter of the time of a join."""

    def __init__(self, keys: pa.ChunkedArray, added: pa.Table) -> None:
        self.keys = flat(keys)
        counts = pc.value_counts(self.keys)
        matches = counts.field("counts").take(pc.index_in(self.keys, counts.field("values")))
        self.rows = [matches, pa.repeat(False, len(keys)), *map(flat, added.columns)]

    @staticmethod
    def can_hold(key: pa.DataType) -> bool:
        return key == pa.string() or pa.types.is_integer(key) or pa.types.is_date32(key)

    def find(self, keys: pa.ChunkedArray) -> list[pa.ChunkedArray]:
        positions = pc.index_in(keys, self.keys, skip_nulls=True)
        return [pc.take(column, positions) for column in self.rows]


class Matcher:
    """Findings have a row for each record with a match: its position, how many it has, whether the condition failed,
    and the added columns."""

    def __init__(
        self, database: Database, schema: pa.Schema, reference: Spool, name: str, on: Sequence[str], where: str | None
    ) -> None:
        self.database = database
        self.reference = reference
        self.name = name
        self.keys = [columns.find(schema.names, key) for key in on]
        self.their_keys = [columns.find(reference.schema.names, key, f'the reference "{name}"') for key in on]
        self.key_types = [self._key_type(schema, *pair) for pair in zip(self.keys, self.their_keys, strict=True)]
        self.added = pa.schema(column for column in reference.schema if column.name not in self.their_keys)
        self._refuse_clashes(schema)
        self.schema = pa.schema([*schema, *(column.with_nullable(True) for column in self.added)])
        self.condition: Formula | None = None
        if where:
            self.condition = formula(database, self.schema, where, "The condition", condition=True)
        used = self.condition.inputs if self.condition else []
        self.used = [name for name in used if name in schema.names]
        self.their_used = [name for name in used if name not in self.used]
        self.small = reference.shelf.path is None and reference.shelf.count <= MOST_FOR_EACH_CHUNK
        self.index: Index | None = None
        if self.small and not where and len(on) == 1 and Index.can_hold(self.key_types[0]):
            rows = pa.concat_tables([reference.schema.empty_table(), *(chunk.records for chunk in reference)])
            self.index = Index(columns.cast(rows[self.their_keys[0]], self.key_types[0]), rows.select(self.added.names))
        self.table = "" if self.index else self._store()

    def operator(self, keep_missing: bool) -> Operator:
        survey = None if self.small else self._survey
        return Operator(self.schema, lambda chunk: self._apply(chunk, keep_missing), survey)

    def _key_type(self, schema: pa.Schema, own: str, theirs: str) -> pa.DataType:
        kinds = schema.field(own).type, self.reference.schema.field(theirs).type
        if (common := columns.common_type(*kinds)) is None:
            raise StepFailure(
                f'The key "{own}" is {columns.type_label(kinds[0])} in the records but {columns.type_label(kinds[1])} '
                f'in the reference "{self.name}". Declare the same type in both, or convert one in a map.'
            )
        return common

    def _refuse_clashes(self, schema: pa.Schema) -> None:
        taken = {name.lower() for name in schema.names}
        if clashes := [f'"{name}"' for name in self.added.names if name.lower() in taken]:
            raise StepFailure(
                f'Both the records and the reference "{self.name}" have {", ".join(clashes)}. '
                "Rename or drop one of each in a map, or add it to `on`."
            )

    def _side(self, records: pa.Table, keys: Sequence[str], used: Sequence[str]) -> dict[str, pa.ChunkedArray]:
        typed = (columns.cast(records[key], kind) for key, kind in zip(keys, self.key_types, strict=True))
        return {f"{OWN}key{index}": key for index, key in enumerate(typed)} | {name: records[name] for name in used}

    def _ours(self, records: pa.Table, positions: pa.Array) -> pa.Table:
        return pa.table({POSITION: positions, **self._side(records, self.keys, self.used)})

    def _theirs(self, records: pa.Table) -> pa.Table:
        added = {f"{OWN}added{index}": records[name] for index, name in enumerate(self.added.names)}
        matches = {MATCHES: pa.repeat(1, len(records))}
        return pa.table(self._side(records, self.their_keys, self.their_used) | matches | added)

    def _store(self) -> str:
        schema = self._theirs(self.reference.schema.empty_table()).schema
        rows = reader(schema, (self._theirs(chunk.records) for chunk in self.reference))
        if self.condition:
            return self.database.store("FROM records", rows)
        # One row for each key, so that a key which thousands share multiplies no records before it is reported.
        keys = ", ".join(schema.names[: len(self.keys)])
        return self.database.store(
            f"SELECT {keys}, count(*) AS {MATCHES}{self._added('first')} FROM records GROUP BY {keys}", rows
        )

    def _added(self, function: str = "") -> str:
        return "".join(f", {function}({OWN}added{index}) AS {OWN}added{index}" for index in range(len(self.added)))

    def _query(self, *, guarded: bool) -> str:
        equal = [f"records.{OWN}key{index} = theirs.{OWN}key{index}" for index in range(len(self.keys))]
        join = f"FROM records JOIN {self.table} AS theirs ON {' AND '.join(equal) or 'TRUE'}"
        if not self.condition:
            return f"SELECT {POSITION}, {MATCHES}, FALSE AS {FAILED}{self._added()} {join}"
        holds, failed = self.condition.sql, "FALSE"
        if guarded:
            boxed = f"try({{v: {holds}}})"
            holds, failed = f"({boxed} IS NULL OR ({boxed}).v)", f"bool_or({boxed} IS NULL)"
        selected = f"{POSITION}, count(*) AS {MATCHES}, {failed} AS {FAILED}{self._added('first')}"
        return f"SELECT {selected} {join} AND {holds} GROUP BY {POSITION}"

    def _find(self, records: pa.Table) -> pa.Table:
        ours = self._ours(records, pa.arange(0, len(records)))
        try:
            return self.database.query(self._query(guarded=False), ours)
        except VALUE_ERRORS:
            return self.database.query(self._query(guarded=True), ours)

    def _survey(self, spool: Spool) -> Iterator[Chunk]:
        nothing = spool.schema.empty_table()
        ours, schema = self._ours(nothing, pa.arange(0, 0)).schema, self._find(nothing).schema
        for guarded in (False, True):
            with closing(Shelf(self.database, schema)) as findings:
                rows = reader(ours, (self._ours(*numbered) for numbered in spool.numbered()))
                try:
                    with self.database.on_all_cores():
                        for table in self.database.stream(f"{self._query(guarded=guarded)} ORDER BY 1", rows):
                            findings.add(table)
                except VALUE_ERRORS:
                    if guarded:
                        raise
                    continue
                self.database.drop(self.table)
                yield from spool.with_findings(findings, schema)
                return

    def _matches(self, chunk: Chunk) -> list[pa.ChunkedArray]:
        """The findings without positions, with a row for every record: an empty one if it has no match."""
        if self.index:
            return self.index.find(columns.cast(chunk.records[self.keys[0]], self.key_types[0]))
        found = self._find(chunk.records) if chunk.findings is None else chunk.findings
        return found.remove_column(0).take(pc.inverse_permutation(flat(found[0]), max_index=len(chunk) - 1)).columns

    def _apply(self, chunk: Chunk, keep_missing: bool) -> Verdict:
        matches, failed, *added = self._matches(chunk)
        if (position := pc.index(pc.and_not(pc.greater(matches, 1), failed), True).as_py()) >= 0:
            self._fail_as_ambiguous(chunk.records.slice(position, 1), matches[position].as_py())
        sieve = Sieve(chunk)
        sieve.refuse(pc.fill_null(failed, False), self._explain_failure)
        if not keep_missing:
            sieve.refuse(pc.is_null(matches), self._explain_miss)
        added = [values.cast(column.type) for values, column in zip(added, self.added, strict=True)]
        return sieve.verdict(pa.table([*chunk.records.columns, *added], schema=self.schema))

    def _described(self, record: Record) -> str:
        values = texts.described(record, list(dict.fromkeys([*self.keys, *self.used])))
        return f" where {values}" if values else ""

    def _fail_as_ambiguous(self, record: pa.Table, matches: int) -> None:
        (text,) = texts.as_records(texts.as_text(self.database, record))
        raise StepFailure(
            f'The reference "{self.name}" has {matches:,} matches for the record{self._described(text)}. '
            "Remove the extra ones, or narrow `on` or `where` until only one matches."
        )

    def _explain_miss(self, _: pa.Table, records: list[Record]) -> Iterator[Complaint]:
        return self._complaints(f'No match in "{self.name}"', records)

    def _explain_failure(self, _: pa.Table, records: list[Record]) -> Iterator[Complaint]:
        return self._complaints(f'The condition could not be computed against "{self.name}"', records)

    def _complaints(self, cause: str, records: list[Record]) -> Iterator[Complaint]:
        field = next(iter([*self.keys, *self.used]), "")
        return (Complaint(cause, f"{cause}{self._described(record)}.", field) for record in records)
