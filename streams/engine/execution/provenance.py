"""Where each record came from. A record carries only a number, which is looked up here if it is rejected."""

from bisect import bisect_right
from typing import NamedTuple

import pyarrow as pa


class Place(NamedTuple):
    whole: bool  # Whether every run sees the record again.
    file: str = ""
    line: int | None = None  # With a source, the record's position in its file, which the source turns into a line.
    source: str = ""
    entry: int | None = None  # The amendment that it came from or passed through.
    element: str = ""  # Where it was given the fingerprint.
    fingerprint: str = ""


class Provenance:
    def __init__(self) -> None:
        self.next_id = 0
        self._starts: list[int] = []
        self._firsts: list[Place] = []
        self._singles: list[Place] = []

    def run_of(self, count: int, first: Place) -> pa.Array:
        """Ids for records that follow each other."""
        start = self.next_id
        self._firsts.append(first)
        self._starts.append(start)
        self.next_id += count
        return pa.arange(start, start + count)

    def single(self, place: Place) -> int:
        self._singles.append(place)
        return -len(self._singles)

    def place(self, record_id: int) -> Place:
        if record_id < 0:
            return self._singles[-record_id - 1]
        index = bisect_right(self._starts, record_id) - 1
        first = self._firsts[index]
        if first.line is None:
            return first
        return Place(first.whole, first.file, first.line + record_id - self._starts[index], first.source)
