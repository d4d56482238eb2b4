"""What differs between two parts of a document, line by line."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby
from typing import Any

from streams.definitions.document import as_text

CONTEXT_LINES = 4
# Matching takes quadratic time at worst. Past this many differing lines, all of them count as changed.
MOST_MATCHED = 20_000

Line = tuple[str, str, str]  # Its tone, its sign and its text.


def differences(before: Any, after: Any) -> list[Line]:
    old, new = ([] if side is None else as_text(side).splitlines() for side in (before, after))
    if old == new:
        return []
    runs = [list(lines) for _, lines in groupby(_compared(old, new), key=lambda line: line[0])]
    shown: list[Line] = []
    for number, lines in enumerate(runs):
        head = lines[:CONTEXT_LINES] if number else []
        tail = lines[-CONTEXT_LINES:] if number < len(runs) - 1 else []
        skipped = len(lines) - len(head) - len(tail)
        shown += lines if lines[0][0] or skipped < 2 else [*head, ("neutral", "", f"{skipped:,} equal lines"), *tail]
    return shown


def _compared(old: list[str], new: list[str]) -> Iterator[Line]:
    start = _equal_lines(old, new)
    end = _equal_lines(old[start:][::-1], new[start:][::-1])
    gone, come = old[start : len(old) - end], new[start : len(new) - end]
    yield from (("", "", line) for line in old[:start])
    whole = [("replace", 0, len(gone), 0, len(come))]
    steps = whole if len(gone) + len(come) > MOST_MATCHED else SequenceMatcher(None, gone, come).get_opcodes()
    for action, old_start, old_end, new_start, new_end in steps:
        if action == "equal":
            yield from (("", "", line) for line in gone[old_start:old_end])
        else:
            yield from (("bad", "-", line) for line in gone[old_start:old_end])
            yield from (("good", "+", line) for line in come[new_start:new_end])
    yield from (("", "", line) for line in old[len(old) - end :])


def _equal_lines(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((number for number, (one, other) in pairs if one != other), min(len(old), len(new)))
