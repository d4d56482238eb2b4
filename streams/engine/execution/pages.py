"""Rejects that are too many to hold in memory. The worker reads these, so only the standard library is imported."""

import pickle
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import fields
from itertools import accumulate
from operator import attrgetter
from pathlib import Path
from typing import Any

from streams.engine.contract import Reject

# Tuples pickle several times faster than objects.
as_row = attrgetter(*(field.name for field in fields(Reject)))


def write_page(path: Path, rejects: list[Reject]) -> None:
    path.write_bytes(pickle.dumps(list(map(as_row, rejects))))


def placed(rejects: list[Reject], lines: Sequence[int]) -> list[Reject]:
    """The rejects in the order of their files and lines. A line of 0 stands for none."""
    for reject, line in zip(rejects, lines, strict=True):
        reject.line = line or None
    return sorted(rejects, key=lambda reject: (reject.file, reject.line or 0))


class PagedRejects(Sequence[Reject]):
    """Valid until the step's scratch folder is removed."""

    def __init__(self, pages: list[tuple[Path, Sequence[int]]]) -> None:
        self._pages = pages  # Each with its rejects' lines.
        self._starts = [0, *accumulate(len(lines) for _, lines in pages)]
        self._open: tuple[int, list[Reject]] = (-1, [])

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[Reject]:
        for number in range(len(self._pages)):
            yield from self._read(number)

    def __getitem__(self, index: Any) -> Any:
        position = range(len(self))[index]
        if isinstance(position, range):
            return [self[each] for each in position]
        number = bisect_right(self._starts, position) - 1
        if self._open[0] != number:
            self._open = number, self._read(number)
        return self._open[1][position - self._starts[number]]

    def _read(self, number: int) -> list[Reject]:
        path, lines = self._pages[number]
        return placed([Reject(*row) for row in pickle.loads(path.read_bytes())], lines)
