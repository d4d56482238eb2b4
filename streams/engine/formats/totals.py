"""A row of totals below a table. Taken for a record, it would double every sum."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from streams.engine import reporting
from streams.engine.element import Malformed
from streams.engine.formats.base import Piece, Reader

Lot = list[tuple[Reader, Piece]]

_LABEL = re.compile(r"((grand )?totals?|sum|summe|gesamt(summe)?) ?:?", re.IGNORECASE)
REASON = (
    "The last row looks like a total, which would double every sum. Set the source's `total_row` to skip or, if it is "
    "a record, to read."
)


def without_totals(lots: Iterable[Lot]) -> Iterator[Lot]:
    """A piece that ends in such a row waits until it is known whether more records of its file follow."""
    held: Lot = []
    begun: Reader | None = None  # The last file that has had a record.
    for lot in lots:
        ready: Lot = []
        for reader, piece in lot:
            count = piece.records.num_rows
            if held and held[0][0] is not reader:
                ready, held = ready + _ended(held), []
            elif held and count:
                ready, held = ready + held, []
            below_records = count > (0 if begun is reader else 1)
            begun = reader if count else begun
            (held if held or (below_records and _ends_in_total(reader, piece)) else ready).append((reader, piece))
        if ready:
            yield ready
    if held:
        yield _ended(held)


def _ends_in_total(reader: Reader, piece: Piece) -> bool:
    if not reader.may_have_totals or reader.options.total_row == "read":
        return False
    last = piece.records.num_rows - 1
    cells = filter(None, (piece.records.column(index)[last].as_py() for index in range(piece.records.num_columns)))
    if not _LABEL.fullmatch(next(cells, "")):
        return False
    others = "".join(cells)
    return any(map(str.isdigit, others)) and not any(map(str.islower, others))


def _ended(held: Lot) -> Lot:
    (reader, piece), *empty = held
    last = piece.records.num_rows - 1
    line = piece.lines + last if isinstance(piece.lines, int) else piece.lines[last].as_py()
    rest = replace(piece, records=piece.records.slice(0, last))
    if reader.options.total_row == "skip":
        reporting.log(f'"{reader.name}": skipped the total in line {line:,}.')
    else:
        # A workbook's row has no text of its own, so for a correction every such row is spelt as JSON.
        raw = json.dumps(piece.records.slice(last).to_pylist()[0], ensure_ascii=False)
        rest.malformed = [*piece.malformed, Malformed(line, raw, "row of totals", REASON, {"format": "jsonl"})]
    return [(reader, rest), *empty]
