"""Works out a separated file's separator and header from its first lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from streams.engine.contract import StepFailure
from streams.engine.formats import header
from streams.engine.formats.base import ReadOptions
from streams.engine.formats.csv_syntax import NO_SEPARATOR, Cells, fits, syntax_of

SEPARATORS = ",;\t|"
_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n|\Z)")
_SEPARATOR_LINE = re.compile(rb'"?sep=([ -~\t])"?[,;]*(?:\r\n|\r|\n)', re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    separator: str
    names: Cells  # For each cell of a line. None where the cell is to be empty.
    head: bytes  # All before the first record.

    def serves(self, text: bytes) -> bool:
        """Whether another file starts in the very same way, which spares working it out again."""
        return all(self.names) and self.head.endswith(b"\n") and text.startswith(self.head)


@dataclass
class _Attempt:
    separator: str
    rows: list[Cells]
    ends: list[int]
    at: int  # Which row is the header.

    @property
    def headings(self) -> Cells:
        return self.rows[self.at]

    @property
    def below(self) -> list[Cells]:
        return [row for row in self.rows[self.at + 1 :] if any(row)]

    def merit(self, options: ReadOptions) -> tuple[int, bool, bool]:
        fitting = sum(fits(row, ["any"] * len(self.headings)) for row in self.below)
        return header.held(self.headings, options.columns), len(self.headings) > 1, fitting * 2 >= len(self.below)


def find_layout(text: bytes, file: str, options: ReadOptions) -> Layout | None:
    """None for a file with nothing in it."""
    if b"\0" in text[:4]:
        raise StepFailure(f'"{file}" is not {options.encoding} text. Set the source\'s `encoding`, such as utf-16-le.')
    stated = _SEPARATOR_LINE.match(text)
    separators = options.separator or (stated[1].decode() if stated else _occurring(text))
    attempts = [found for mark in separators if (found := _attempt(text, stated.end() if stated else 0, mark, options))]
    if not attempts:
        if text[stated.end() if stated else 0 :].strip(f" \r\n{SEPARATORS}".encode()):
            raise StepFailure(f'"{file}" has no header in its first {header.ROWS_SEARCHED} lines. Check its quotes.')
        return None
    chosen = _choose(attempts, file, options)
    header.confirm_header(file, chosen.rows, chosen.at, options.columns)
    last_named = max(position for position, cell in enumerate(chosen.headings) if cell)
    # A value beyond the last heading is more likely a shifted line than a column, so those cells must stay empty.
    used = {position for row in chosen.below for position, cell in enumerate(row[:last_named]) if cell}
    names = header.named_positions(file, header.header_cells(chosen.headings, used), options.columns)[: last_named + 1]
    if not any(names):
        raise StepFailure(f'"{file}" has a header without names. Give each column a name.')
    usual = chosen.below[0] if chosen.below and fits(chosen.below[0], names) else chosen.headings
    names += [None] * min(len(usual) - len(names), 1_000)
    # With its only column declared, a line such as `12,5` is one value.
    alone = len(chosen.headings) == 1 == len(names) and options.columns and not options.separator
    return Layout(NO_SEPARATOR if alone else chosen.separator, names, text[: chosen.ends[chosen.at]])


def _occurring(text: bytes) -> str:
    return "".join(mark for mark in SEPARATORS if mark.encode() in text) or ","


def _attempt(text: bytes, start: int, separator: str, options: ReadOptions) -> _Attempt | None:
    found = list(islice(_rows(text, start, separator), header.ROWS_SEARCHED + 20))
    rows = [cells for cells, _ in found]
    at = header.find_header(rows, options.columns)
    return None if at is None else _Attempt(separator, rows, [end for _, end in found], at)


def _rows(text: bytes, start: int, separator: str) -> Iterator[tuple[Cells, int]]:
    syntax = syntax_of(separator)
    while start < len(text):
        record = syntax.record.match(text, start)
        match = record or _LINE.match(text, start)
        assert match
        start = match.end()
        # A line with a stray quote still counts as a line, so that a broken header is not passed over.
        yield syntax.cells(match[0]) if record else [match[0].decode().strip()], start


def _choose(attempts: list[_Attempt], file: str, options: ReadOptions) -> _Attempt:
    merits = [attempt.merit(options) for attempt in attempts]
    best = [attempt for attempt, merit in zip(attempts, merits, strict=True) if merit == max(merits)]
    best.sort(key=lambda attempt: (-len(header.filled(attempt.headings)), attempt.at))
    rivals = [len(header.filled(attempt.headings)) for attempt in best[:2]]
    if not options.columns and len(rivals) == 2 and rivals[0] == rivals[1] > 1:
        raise StepFailure(
            f'"{file}" can be split at {best[0].separator!r} or {best[1].separator!r}. Set the source\'s `separator`.'
        )
    return best[0]
