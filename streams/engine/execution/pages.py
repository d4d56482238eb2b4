"""Rejects that are too many to hold in memory. The worker reads these, so only the standard library is imported."""

import pickle
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

from streams.engine.contract import Reject


class PagedRejects(Sequence[Reject]):
    """Valid until the step's scratch folder is removed."""

    def __init__(self, pages: list[Path], lengths: list[int]) -> None:
        self._pages = pages
        self._starts = [0, *accumulate(lengths)]
        self._open: tuple[int, list[Reject]] = (-1, [])

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[Reject]:
        for page in self._pages:
            yield from pickle.loads(page.read_bytes())

    def __getitem__(self, index: Any) -> Any:
        position = range(len(self))[index]
        if isinstance(position, range):
            return [self[each] for each in position]
        number = bisect_right(self._starts, position) - 1
        if self._open[0] != number:
            self._open = number, pickle.loads(self._pages[number].read_bytes())
        return self._open[1][position - self._starts[number]]
