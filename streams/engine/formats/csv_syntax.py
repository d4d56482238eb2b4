"""The grammar of separated text, for the records that need a close look."""

import re
from functools import cache

from streams.engine.contract import Json, Record
from streams.engine.element import Malformed
from streams.engine.values.conversion import PADDING

Cells = list[str | None]
# For a file of one column, in which a comma separates nothing.
NO_SEPARATOR = "\x1f"


class Syntax:
    """A quote opens a cell only at its start, so `5" nail` is plain text. Padding outside quotes is dropped."""

    def __init__(self, separator: str) -> None:
        self.separator = separator
        mark = f"\\x{ord(separator):02x}"
        spaces = "".join(f"\\x{ord(space):02x}" for space in " \t" if space != separator)
        pad, inside = f"[{spaces}]*+", '(?:[^"]++|"")*+'
        cell = f'(?:{pad}"{inside}"{pad}|(?!{pad}")[^{mark}\\r\\n]*+)'
        self.record = re.compile(f"{cell}(?:{mark}{cell})*+(?:\\r\\n|\\r|\\n|\\Z)".encode())
        self.unclosed = re.compile(f'(?:{cell}{mark})*+{pad}"{inside}\\Z'.encode())
        self._cells = re.compile(f'{mark}(?:{pad}(")({inside})"{pad}|([^{mark}\\r\\n]*+))')
        # For RE2, over bytes: a cell that Arrow reads rightly, and that trimming cannot harm. C2 A0 is a hard space.
        first, last = (f'(?:[^ \\t"\\r\\n{byte}]|"")' for byte in ("\\xc2", "\\xa0"))
        quoted = f'"(?:{first}(?:(?:[^"\\r\\n]|"")*{last})?)?"'
        self._plain_cell = f'(?:{quoted}|[{spaces}]*(?:[^{spaces}"{mark}\\r\\n][^{mark}\\r\\n]*)?)'
        self._mark = mark

    def cells(self, record: bytes) -> Cells:
        """Split what `record` matched."""
        return [
            inside.replace('""', '"') if quote else bare.strip(PADDING) or None
            for quote, inside, bare in self._cells.findall(self.separator + record.decode())
        ]

    def plain_text(self) -> str:
        """An RE2 pattern for any number of lines of plain cells."""
        return f"\\A(?:{self._plain_cell}[{self._mark}\\r\\n])*{self._plain_cell}\\z"

    def plain_line(self, names: Cells) -> str:
        """An RE2 pattern for a line that is one record of plain cells."""
        cells = [self._plain_cell if name else '(?:"")?' for name in names]
        return f"\\A{self._mark.join(cells)}[\\r\\n]*\\z"


@cache
def syntax_of(separator: str) -> Syntax:
    return Syntax(separator)


def fits(cells: Cells, names: Cells) -> bool:
    """Whether there is a cell for every name, and nothing in any other."""
    if len(cells) < len(names) and any(names[len(cells) :]):
        return False
    if any(cells[len(names) :]):
        return False
    return all(names) or not any(cell for cell, name in zip(cells, names, strict=False) if not name)


def misfit(cells: Cells, layout: Json, raw: str, line: int | None) -> Malformed:
    names = layout["names"]
    expected = max(position for position, name in enumerate(names, 1) if name)
    if len(cells) < expected:
        reason = f"The line has {len(cells)} cell{'s' * (len(cells) > 1)}, but the header has {expected}."
        return Malformed(line, raw, "too few cells", reason, layout)
    if any(cells[expected:]):
        reason = (
            f"The line has {len(cells)} cells, but the header has {expected}. "
            f"Put quotes around a value that holds {layout['separator']!r}."
        )
        return Malformed(line, raw, "too many cells", reason, layout)
    return Malformed(line, raw, "value without a heading", "The line has a value in a column with no heading.", layout)


def stray_quote(layout: Json, raw: str, line: int | None) -> Malformed:
    reason = 'A quote opens a cell and does not close at its end. Remove it, or write a quote inside quotes as "".'
    return Malformed(line, raw, "stray quote", reason, layout)


def split_line(raw: str, layout: Json) -> Record | Malformed:
    syntax, text = syntax_of(layout["separator"]), raw.strip("\r\n").encode(errors="replace")
    match = syntax.record.match(text)
    if not match:
        return stray_quote(layout, raw, None)
    if match.end() < len(text):
        return Malformed(None, raw, "several lines", "The text holds more than one record. Keep one.", layout)
    cells = syntax.cells(text)
    if not fits(cells, layout["names"]):
        return misfit(cells, layout, raw, None)
    return {name: cell for name, cell in zip(layout["names"], cells, strict=False) if name}
