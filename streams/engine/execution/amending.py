"""Applies corrections at the element that rejected their records."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby

import pyarrow as pa
import pyarrow.compute as pc

from streams.engine.contract import Amendment, Record
from streams.engine.element import Batch, Element, Malformed, Reading, Source
from streams.engine.execution import columns, texts
from streams.engine.execution.accounts import VALUES_AT_ONCE, Accounts
from streams.engine.execution.chunks import Chunk, Complaint, Refused, flat
from streams.engine.execution.converting import restored_types
from streams.engine.execution.operators import Operator
from streams.engine.execution.provenance import Place
from streams.engine.values.options import column_key

# A corrected record, and its id.
Mended = tuple[Record, int]


class Amender:
    def __init__(self, element: Element, amendments: Sequence[Amendment], accounts: Accounts) -> None:
        self.element = element
        self.accounts = accounts
        self.database = accounts.database
        self.standing = {amendment.fingerprint: amendment for amendment in amendments if amendment.fingerprint}
        # In the order in which they were first read, whatever order they were selected in.
        self.to_feed = sorted(
            (amendment for amendment in amendments if not amendment.fingerprint and not amendment.discard),
            key=lambda amendment: (amendment.arrival, amendment.file, amendment.line or 0, amendment.entry),
        )
        self.met: list[int] = []
        self._restorers: dict[pa.Schema, Operator] = {}

    def amend(self, chunk: Chunk) -> Chunk:
        """Replace or discard the whole records that have a standing correction. Chunks must come in order."""
        if not self._digests:
            return chunk
        digests = texts.digests(self.database, texts.as_text(self.database, chunk.records))
        known = flat(pc.is_in(digests, self._digests))
        hits = pc.indices_nonzero(known)
        if not hits:
            return chunk
        positions: dict[int, int] = {}
        unchanged: list[int] = []
        mended: list[Mended] = []
        found = zip(hits.to_pylist(), chunk.ids.take(hits).to_pylist(), digests.take(hits).to_pylist(), strict=True)
        for position, record_id, digest in found:
            place = self.accounts.provenance.place(record_id)
            # A corrected line has met its amendment already.
            if arriving := place.whole and place.element != self.element.id:
                fingerprint = self.accounts.fingerprint(self.element.id, digest)
                place = place._replace(element=self.element.id, fingerprint=fingerprint)
            if arriving and place.fingerprint in self.standing:
                replacement = self._apply(self.standing[place.fingerprint], place)
                mended.extend(replacement)
                positions.update((new_id, position) for _, new_id in replacement)
            else:
                unchanged.append(new_id := self.accounts.provenance.single(place))
                positions[new_id] = position
        kept = Chunk(chunk.records.take(_integers(positions[each] for each in unchanged)), _integers(unchanged))
        return _in_place(chunk, known, [kept, *self._typed(mended, chunk.records.schema)], positions)

    def malformed(self, chunk: Chunk, batch: Batch, reading: Reading, whole: bool) -> Chunk:
        """Reject a batch's malformed lines. Those that have been corrected take their places among its records."""
        mended: list[Mended] = []
        for line in batch.malformed:
            fingerprint = self.accounts.line_fingerprint(self.element.id, line.raw) if whole else ""
            place = Place(whole, batch.origin, line.line, element=self.element.id, fingerprint=fingerprint)
            if fingerprint in self.standing:
                mended.extend(self._apply(self.standing[fingerprint], place))
            else:
                self._refuse_line(line, place)
        if not mended:
            return chunk

        def preceding(record_id: int) -> int:
            line = self.accounts.provenance.place(record_id).line or 0
            at = bisect_left(range(len(chunk)), line, key=lambda i: reading.lines(batch.origin, [batch.first + i])[0])
            return at - 1

        positions = {record_id: preceding(record_id) for _, record_id in mended}
        return _in_place(chunk, pa.repeat(False, len(chunk)), [*self._typed(mended, batch.records.schema)], positions)

    def fed_schema(self, known: pa.Schema) -> pa.Schema:
        """The columns of the records to feed in. Those that are known today have today's types."""
        if not self.to_feed:
            return known
        stored: dict[str, str] = {}
        for layout, _ in groupby(amendment.layout for amendment in self.to_feed if amendment.raw is None):
            stored = {**texts.stored_types(layout), **stored}
        names = dict.fromkeys(stored)
        for shape, _ in groupby(tuple(record) for record, _ in self._fed):
            names.update(dict.fromkeys(shape))
        types = dict(zip(stored, self.database.arrow_types(stored.values()), strict=True))
        today = self._spellings(list(names), known.names)
        fed = {today.get(name, name): types.get(name, pa.string()) for name in names}
        current = dict(zip(known.names, known.types, strict=True))
        # A source converts what it is given, so its stored types stand.
        merged = {**fed, **current, **fed} if isinstance(self.element, Source) else {**fed, **current}
        return pa.schema(merged.items())

    def feed(self, schema: pa.Schema, required: Sequence[str]) -> Iterator[Chunk]:
        for names, alike in groupby(self._fed, key=lambda mended: tuple(mended[0])):
            mended = list(alike)
            present = {*names, *self._spellings(names, required).values()}
            if missing := [name for name in required if name not in present]:
                self._refuse_incomplete(mended, schema, missing[0])
            else:
                yield from self._typed(mended, schema)

    @cached_property
    def _digests(self) -> pa.Array:
        digests = {fingerprint.partition(".")[0] for fingerprint in self.standing}
        return pa.array([digest for digest in digests if not digest.endswith("-line")], pa.string())

    @cached_property
    def _fed(self) -> list[Mended]:
        return [mended for each in self.to_feed for mended in self._apply(each, Place(False, each.file, each.line))]

    def _apply(self, amendment: Amendment, place: Place) -> list[Mended]:
        """The record that the amendment stands for, unless it is discarded or still malformed."""
        self.met.append(amendment.entry)
        place = place._replace(entry=amendment.entry)
        if amendment.discard:
            self.accounts.count(self.element.id, entered=1, filtered=1)
            return []
        record: Record | Malformed = amendment.record
        if amendment.raw is not None and isinstance(self.element, Source):
            record = self.element.split(amendment.raw, amendment.layout or {})
        if isinstance(record, Malformed):
            self._refuse_line(record, place)
            return []
        return [(record, self.accounts.provenance.single(place))]

    def _refuse_line(self, line: Malformed, place: Place) -> None:
        self.accounts.count(self.element.id, entered=1)
        self.accounts.refuse_line(self.element.id, line, place)

    def _refuse_incomplete(self, mended: list[Mended], schema: pa.Schema, name: str) -> None:
        reason = f"{name} has been added to the stream since this record was read. Fill it in, or leave it empty."
        complaint = Complaint(f"{name}: added since the record was read", reason, name)
        for chunk in self._as_text(mended, schema):
            self._refuse(Refused(chunk, lambda _, records: [complaint] * len(records)), schema)

    def _refuse(self, refused: Refused, schema: pa.Schema) -> None:
        self.accounts.count(self.element.id, entered=len(refused.chunk))
        self.accounts.refuse(self.element.id, refused, schema)

    def _typed(self, mended: list[Mended], schema: pa.Schema) -> Iterator[Chunk]:
        for chunk in self._as_text(mended, schema):
            if schema not in self._restorers:
                types = dict(zip(schema.names, self.database.type_names(schema), strict=True))
                self._restorers[schema] = restored_types(self.database, types)
            verdict = self._restorers[schema].apply(chunk)
            for refused in verdict.refused:
                self._refuse(refused, schema)
            yield Chunk(columns.conform(verdict.passed.records, schema), verdict.passed.ids)

    def _as_text(self, mended: list[Mended], schema: pa.Schema) -> Iterator[Chunk]:
        step = max(1, VALUES_AT_ONCE // max(1, len(schema)))
        for names, alike in groupby(mended, key=lambda each: tuple(each[0])):
            written = {today: name for name, today in self._spellings(names, schema.names).items()}
            records, ids = zip(*alike, strict=True)
            for start in range(0, len(ids), step):
                table = texts.from_records(records[start : start + step], [written.get(n, n) for n in schema.names])
                yield Chunk(table.rename_columns(schema.names), _integers(ids[start : start + step]))

    def _spellings(self, names: Sequence[str], today: Sequence[str]) -> dict[str, str]:
        """The stored names that are spelt another way today, as when `Unit Price` has been declared `unit_price`."""
        stored, current = set(names), set(today)
        free = {column_key(name): name for name in today if name not in stored}
        return {name: free.pop(key) for name in names if name not in current and (key := column_key(name)) in free}


def _integers(values: Iterable[int]) -> pa.Array:
    return pa.array(list(values), pa.int64())


def _in_place(chunk: Chunk, replaced: pa.Array, replacements: list[Chunk], positions: Mapping[int, int]) -> Chunk:
    others = pc.indices_nonzero(pc.invert(replaced)).cast(pa.int64())
    parts = [chunk.take(others), *replacements]
    order = [others, *(_integers(positions[each] for each in part.ids.to_pylist()) for part in replacements)]
    together = Chunk(pa.concat_tables(part.records for part in parts), pa.concat_arrays([part.ids for part in parts]))
    return together.take(pc.sort_indices(pa.concat_arrays(order)))
