"""A step's accounts: each element's tally, and every reject."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from hashlib import md5
from pathlib import Path
from threading import RLock

import pyarrow as pa

from streams.engine.contract import Json, Reject, RejectGroup, Tally
from streams.engine.element import Malformed, Reading
from streams.engine.execution import texts
from streams.engine.execution.chunks import Chunk, Refused
from streams.engine.execution.database import Database
from streams.engine.execution.pages import PagedRejects, placed, write_page
from streams.engine.execution.provenance import Place, Provenance

EXAMPLES = 3
VALUES_AT_ONCE, REJECTS_AT_ONCE = 500_000, 10_000
# Roughly what Python needs for a reject and for each of its values, and how much of that is held before it is paged.
REJECT_BYTES, VALUE_BYTES, PAGE_BYTES = 500, 80, 64 << 20

# A reject, with the source that has yet to turn its position into a line.
Unplaced = tuple[Reject, str]


class Accounts:
    def __init__(self, database: Database, elements: Iterable[str], most_kept: int | None = None) -> None:
        self.database = database
        self.provenance = Provenance()
        self.tallies = {element: Tally() for element in elements}
        self.groups: dict[tuple[str, str], RejectGroup] = {}
        self.rejected = 0
        self.on_rejects: Callable[[], None] = lambda: None
        self.arrival_of: Callable[[int], int] = lambda record_id: 0
        self._most_kept = most_kept
        self._lock = RLock()
        self._seen: defaultdict[str, dict[str, int]] = defaultdict(dict)  # By element, how often each digest came.
        self._layouts: dict[str, Json] = {}
        self._lines = array("q")  # Of every reject that is kept.
        # For each source and origin: the rejects whose line is still a position, by their index in that array.
        self._unplaced: defaultdict[tuple[str, str], array[int]] = defaultdict(lambda: array("q"))
        self._held: list[Reject] = []
        self._held_bytes = 0
        self._pages: list[tuple[Path, int]] = []  # Each with the index that follows its last reject.

    def count(self, element: str, *, entered: int = 0, out: int = 0, filtered: int = 0, duplicates: int = 0) -> None:
        with self._lock:
            tally = self.tallies[element]
            tally.entered += entered
            tally.out += out
            tally.filtered += filtered
            tally.duplicates += duplicates

    def fingerprint(self, element: str, digest: str) -> str:
        """For the next of the records with this content. Identical records share a fate, so all are counted or none."""
        seen = self._seen[element]
        seen[digest] = number = seen.get(digest, 0) + 1
        return f"{digest}.{number}"

    def line_fingerprint(self, element: str, raw: str) -> str:
        digest = md5(raw.encode(errors="surrogatepass"), usedforsecurity=False).hexdigest()
        return self.fingerprint(element, f"{digest}-line")

    def refuse(self, element: str, refused: Refused, schema: pa.Schema | None = None) -> None:
        """Reject records. They have the types of `schema`, if it is given, although they came as text."""
        records = refused.chunk.records
        if element not in self._layouts:
            self._layouts[element] = texts.layout_of(self.database, schema or records.schema)
        step = max(1, min(REJECTS_AT_ONCE, VALUES_AT_ONCE // records.num_columns))
        for start in range(0, len(records), step):
            part = refused.chunk.slice(start, step)
            wanted = self._most_kept is None or self.rejected < self._most_kept
            size = part.records.nbytes + len(part) * VALUE_BYTES * records.num_columns
            self._keep(element, len(part), self._rejects(element, refused, part) if wanted else [], size)

    def refuse_line(self, element: str, line: Malformed, place: Place) -> None:
        reject = Reject(element, line.cause, line.reason, "", place.file, place.line, {}, line.raw, line.layout)
        reject.fingerprint, reject.entry = place.fingerprint, place.entry
        self._keep(element, 1, [(reject, "")], len(line.raw))

    def rejects(self, readings: Mapping[str, Reading]) -> Sequence[Reject]:
        """All that were kept, each with its line."""
        lines = self._lines
        for (source, origin), indexes in self._unplaced.items():
            positions = sorted({lines[index] for index in indexes})
            found = dict(zip(positions, readings[source].lines(origin, positions), strict=True))
            for index in indexes:
                lines[index] = found[lines[index]]
        if not self._pages:
            return placed(self._held, lines)
        self._turn_page()
        starts = [0, *(end for _, end in self._pages)]
        return PagedRejects([(path, lines[start:end]) for start, (path, end) in zip(starts, self._pages, strict=False)])

    def _rejects(self, element: str, refused: Refused, part: Chunk) -> list[Unplaced]:
        as_text = texts.as_text(self.database, part.records)
        records = texts.as_records(as_text)
        ids = part.ids.to_pylist()
        places = list(map(self.provenance.place, ids))
        any_whole = any(place.whole for place in places)
        digests = texts.digests(self.database, as_text).to_pylist() if any_whole else [""] * len(part)
        complaints = refused.explain(part.records, records)
        layout = self._layouts[element]
        rejects = []
        for record_id, record, place, digest, complaint in zip(ids, records, places, digests, complaints, strict=True):
            reject = Reject(element, *complaint, place.file, place.line, record, layout=layout, entry=place.entry)
            if place.whole:
                known = place.element == element
                reject.fingerprint = place.fingerprint if known else self.fingerprint(element, digest)
            else:
                reject.arrival = self.arrival_of(record_id)
            rejects.append((reject, place.source))
        return rejects

    def _keep(self, element: str, count: int, rejects: list[Unplaced], size: int) -> None:
        with self._lock:
            if self._most_kept is not None:
                rejects = rejects[: max(0, self._most_kept - self.rejected)]
            self.rejected += count
            self.tallies[element].rejected += count
            for reject, source in rejects:
                self._group(reject)
                if source:
                    self._unplaced[source, reject.file].append(len(self._lines))
                self._lines.append(reject.line or 0)
                self._held.append(reject)
            self.on_rejects()
            self._held_bytes += size + len(rejects) * REJECT_BYTES if rejects else 0
            if self._held_bytes > PAGE_BYTES:
                self._turn_page()

    def _group(self, reject: Reject) -> None:
        if (group := self.groups.get(key := (reject.element, reject.cause))) is None:
            group = self.groups[key] = RejectGroup(*key, 0, [])
        group.count += 1
        if len(group.examples) < EXAMPLES and reject.reason not in group.examples:
            group.examples.append(reject.reason)

    def _turn_page(self) -> None:
        write_page(path := self.database.scratch_file(".rejects"), self._held)
        self._pages.append((path, len(self._lines)))
        self._held, self._held_bytes = [], 0
