"""Sorts records into parts by the values of some columns, and gives each part a name that is safe in a path."""

import hashlib
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from streams.engine.contract import StepFailure
from streams.engine.files.globs import UNFINISHED
from streams.engine.files.paths import Template, tidy
from streams.engine.formats.content import scratch_file
from streams.engine.formats.header import listed
from streams.engine.formats.rendering import texts

Key = tuple[str | None, ...]
MOST_PARTS = 10_000
HELD_BYTES = 96 << 20
LONGEST_VALUE_BYTES = 100
_UNSAFE = re.compile(r"[^\w .,&'()+=@#-]|^[ .-]|[ .]$")
_DEVICES = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\..*)?", re.IGNORECASE)


class Splitter:
    """Keeps each part's records in their order. What does not fit in memory waits in a scratch file."""

    def __init__(self, columns: Sequence[str], schema: pa.Schema, scratch: Path, time_zone: str) -> None:
        known = {name.casefold(): name for name in schema.names}
        if missing := [name for name in columns if name.casefold() not in known]:
            raise StepFailure(f"The records have no column {listed(missing)} to split by: only {listed(schema.names)}.")
        self.columns = [known[name.casefold()] for name in columns]
        self.scratch, self.time_zone = scratch, time_zone
        self.keys: dict[Key, int] = {}
        self._held: list[tuple[pa.Array, pa.Table]] = []
        self._held_bytes = 0
        self._spills: list[tuple[Path, dict[int, int]]] = []

    def add(self, records: pa.Table, carried: pa.Table | None = None) -> None:
        """`carried` is kept in place of the records, if given: one row for each of them."""
        if not records.num_rows:
            return
        carried = records if carried is None else carried
        self._held.append((self._numbers(records), carried))
        self._held_bytes += carried.nbytes
        if self._held_bytes > HELD_BYTES:
            self._spill()

    def parts(self) -> Iterator[tuple[Key, Iterator[pa.Table]]]:
        held = dict(self._sorted())

        def tables(number: int) -> Iterator[pa.Table]:
            for path, batches in self._spills:
                if number in batches:
                    with pa.OSFile(str(path)) as file:
                        yield pa.table(pa.ipc.open_file(file).get_batch(batches[number]))
            if number in held:
                yield held[number]

        return ((key, tables(number)) for key, number in self.keys.items())

    def _numbers(self, records: pa.Table) -> pa.Array:
        """Each record's part."""
        values = records.select(self.columns)
        if any(stored != pa.string() for stored in values.schema.types):
            values = texts(values, self.time_zone)
        codes, keys = None, [()]
        for column in values.columns:
            encoded = column.combine_chunks().dictionary_encode(null_encoding="encode")
            self._check_count(len(encoded.dictionary))
            words = encoded.dictionary.to_pylist()
            if codes is None:
                codes, keys = encoded.indices, [(word,) for word in words]
                continue
            pairs = pc.add(pc.multiply(codes.cast(pa.int64()), len(words)), encoded.indices).dictionary_encode()
            codes = pairs.indices
            keys = [(*keys[pair // len(words)], words[pair % len(words)]) for pair in pairs.dictionary.to_pylist()]
        numbers = [self.keys.setdefault(key, len(self.keys)) for key in keys]
        self._check_count(len(self.keys))
        return pa.array(numbers, pa.int32()).take(codes)

    def _check_count(self, count: int) -> None:
        if count > MOST_PARTS:
            raise StepFailure(f"Splitting by {listed(self.columns)} gives more than the {MOST_PARTS:,} parts allowed.")

    def _sorted(self) -> Iterator[tuple[int, pa.Table]]:
        if not self._held:
            return
        numbers = pa.concat_arrays([numbers for numbers, _ in self._held])
        order = pc.sort_indices(numbers)
        records = pa.concat_tables([table for _, table in self._held]).take(order)
        self._held, self._held_bytes = [], 0
        runs, start = pc.run_end_encode(numbers.take(order)), 0
        for number, end in zip(runs.values.to_pylist(), runs.run_ends.to_pylist(), strict=True):
            yield number, records.slice(start, end - start)
            start = end

    def _spill(self) -> None:
        path, batches = scratch_file(self.scratch), {}
        with pa.ipc.new_file(str(path), self._held[0][1].schema) as file:
            for index, (number, table) in enumerate(self._sorted()):
                file.write_batch(table.combine_chunks().to_batches()[0])
                batches[number] = index
        self._spills.append((path, batches))


def part_names(template: Template, keys: Collection[Key], earlier: Collection[str] = ()) -> dict[Key, str]:
    """A name for each key, given a template with only its columns left to fill in.

    A plain value stands as it is. Any other is made plain and marked with its digest, and so are values whose names
    would differ from each other, or from an earlier file's, in no more than case. That holds for each folder too.
    """
    paths = dict.fromkeys(keys, "")
    outline = tidy(template.fill(lambda column: f"\0{template.columns.index(column)}\0"))
    for depth, segment in enumerate(outline.split("/")):
        pieces = f"{'/' * bool(depth)}{segment}".split("\0")
        own = {key: tuple(key[int(index)] for index in pieces[1::2]) for key in keys}
        plain = {(paths[key], own[key]): paths[key] + _segment(pieces[::2], own[key], marked=False) for key in keys}
        before = {"/".join(name.split("/")[: depth + 1]) for name in earlier} - {*plain.values()}
        claims = Counter(map(_folded, [*plain.values(), *before]))
        for key, values in own.items():
            paths[key] += _segment(pieces[::2], values, marked=claims[_folded(plain[paths[key], values])] > 1)
    return paths


def _segment(around: Sequence[str], values: Key, *, marked: bool) -> str:
    """The name of one folder or file: the values, with fixed text before, between and after them."""
    words = [_plain(value) for value in values]
    if words and (marked or tuple(words) != values):
        words[-1] += "~" + hashlib.sha256(json.dumps(values).encode()).hexdigest()[:12]
    return "".join(text + word for text, word in zip(around, [*words, ""], strict=True))


def _plain(value: str | None) -> str:
    short = (value or "blank").encode()[:LONGEST_VALUE_BYTES].decode(errors="ignore")
    plain = _UNSAFE.sub("_", short)
    return f"_{plain}_" if _DEVICES.fullmatch(plain) or plain.lower().endswith(UNFINISHED) else plain


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
