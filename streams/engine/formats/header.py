"""Finds a table's header among its first rows, and matches its names to the declared columns."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise

from streams.engine import reporting
from streams.engine.contract import StepFailure
from streams.engine.formats.base import MOST_COLUMNS
from streams.engine.values.options import column_key

Row = Sequence[str | None]
ROWS_SEARCHED = 100
_NO_LETTER = re.compile(r"[\W\d_]+")


def declared_names(names: Iterable[str], declared: Collection[str]) -> dict[str, str]:
    """The declared name for each name that stands for one. A closer spelling goes before a looser one."""
    free = dict.fromkeys(names)
    found = {name: name for name in declared if name in free}
    for likeness in (str.casefold, column_key):
        if len(found) == len(declared):
            break
        taken = set(found.values())
        wanted = {likeness(name): name for name in declared if name not in taken}
        found |= {name: wanted[likeness(name)] for name in free if name not in found and likeness(name) in wanted}
    return found


def column_names(file: str, names: Sequence[str], declared: Collection[str]) -> list[str]:
    """The names under which a file's columns are passed on."""
    check_width(file, len(names))
    renamed = declared_names(names, declared)
    if missing := [name for name in declared if name not in renamed.values()]:
        raise missing_columns(file, missing, names)
    first: dict[str, int] = {}
    for position, name in enumerate(names):
        if (earlier := first.setdefault(renamed.get(name, name).casefold(), position)) != position:
            raise StepFailure(f'"{file}" has the same column twice: "{names[earlier]}" and "{name}". Rename one.')
    return [renamed.get(name, name) for name in names]


def check_width(file: str, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise StepFailure(f'"{file}" has more than {MOST_COLUMNS:,} columns, which is the limit.')


def missing_columns(file: str, missing: Sequence[str], present: Sequence[str]) -> StepFailure:
    return StepFailure(
        f'"{file}" lacks the declared column{"s" * (len(missing) > 1)} {listed(missing)}. '
        f"It has: {listed(present) or 'no columns'}. Mend the file, or the source's `columns`."
    )


def listed(names: Sequence[str], most: int = 12) -> str:
    shown = ", ".join(f'"{name[:100]}"' for name in names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def filled(row: Row) -> list[str]:
    return [cell for cell in row if cell]


def held(row: Row, declared: Collection[str]) -> int:
    """How many of the declared columns a row names."""
    return len(set(declared_names(filled(row), declared).values()))


def find_header(rows: Sequence[Row], declared: Collection[str]) -> int | None:
    """The first row that names the most declared columns. With none declared, the first row that is no title."""
    candidates = [index for index, row in enumerate(rows[:ROWS_SEARCHED]) if any(row)]
    if not candidates:
        return None
    if declared:
        complete = (index for index in candidates if held(rows[index], declared) == len(declared))
        found = next(complete, None)
        return max(candidates, key=lambda index: held(rows[index], declared)) if found is None else found
    if (found := _above_numbers(rows, candidates)) is not None:
        return found
    index = next((index for index in candidates if not _like_a_title(rows[index])), candidates[0])
    below = [rows[later] for later in candidates if later > index]
    # A file of one column can have the odd separator in it, and its lines must not be taken for titles.
    stands_out = len(filled(rows[index])) > 2 or not any(rows[index - 1]) or len(rows[candidates[0]]) > 1
    heads_a_table = 2 * sum(len(row) > 1 for row in below) > len(below) and _like_headings(rows[index])
    return index if stands_out and heads_a_table else candidates[0]


def _above_numbers(rows: Sequence[Row], candidates: Sequence[int]) -> int | None:
    """A row of words that has more cells than any before it, and as many as the rows with numbers below it."""
    widest = len(rows[candidates[0]])
    for place, index in enumerate(candidates[1:], 2):
        row, below = rows[index], [rows[later] for later in candidates[place:]]
        if len(filled(row)) > widest and _like_headings(row):
            numeric = sum(len(other) == len(row) and not _like_headings(other) for other in below)
            if 2 * numeric > len(below):
                return index
        if widest > 1 and len(row) > 1:
            break  # Two such rows may be a table of their own.
        widest = max(widest, len(row))
    return None


def confirm_header(file: str, rows: Sequence[Row], at: int, declared: Collection[str]) -> None:
    """Tell of the lines that are skipped, and refuse a header that is only the likelier of two."""
    if not declared:
        widest = len(filled(rows[at]))
        for before, row in pairwise(rows[at:ROWS_SEARCHED]):
            if len(filled(row)) > widest and not any(before) and _like_headings(row):
                raise StepFailure(
                    f'"{file}" has two rows that could be its header: {listed(filled(rows[at]), 3)} and, further '
                    f"down, {listed(filled(row), 3)}. Declare a column in the source's `columns` to settle it."
                )
            widest = max(widest, len(filled(row)))
    if titles := sum(map(any, rows[:at])):
        reporting.log(f'"{file}": skipped {titles} line{"s" * (titles > 1)} above the header.')


def _like_a_title(row: Row) -> bool:
    cells = filled(row)
    return len(cells) == 1 or (len(cells) == 2 and cells[0].endswith(":"))


def _like_headings(row: Row) -> bool:
    return not any(map(_NO_LETTER.fullmatch, filled(row)))


def header_cells(row: Row, used: Collection[int]) -> list[str | None]:
    """A name for each position. One without a heading is named by its position if it is used, and else is None."""
    width = max(len(row), max(used, default=-1) + 1)
    cells = [*row, *[None] * (width - len(row))]
    return [
        " ".join((cell or "").split()) or (f"column_{position + 1}" if position in used else None)
        for position, cell in enumerate(cells)
    ]


def named_positions(file: str, cells: Row, declared: Collection[str]) -> list[str | None]:
    names = iter(column_names(file, filled(cells), declared))
    return [next(names) if cell else None for cell in cells]
