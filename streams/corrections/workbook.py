"""Writes the download of corrections. This runs in the engine process, and so imports nothing of Django."""

import json
from collections.abc import Iterator
from pathlib import Path

from streams.engine.formats.workbook_writer import LONGEST_TEXT, write_text_workbook

ABOUT = ("Correction", "Status", "Element", "Reason", "Field", "File", "Line", "Business date")
CUT = " [cut: too long for a cell]"


def write(listing: Path, workbook: Path) -> None:
    """Each line of the listing is a JSON list: the values of ABOUT, and then the record's fields."""
    fields: dict[str, object] = {}
    for _, record in _entries(listing):
        fields |= record
    rows = ([*map(_cell, about), *(_cell(record.get(name)) for name in fields)] for about, record in _entries(listing))
    write_text_workbook(workbook, [*ABOUT, *fields], rows, "Corrections")


def _entries(listing: Path) -> Iterator[tuple[list[object], dict[str, object]]]:
    with listing.open("rb") as lines:
        for *about, record in map(json.loads, lines):
            yield about, record


def _cell(value: object) -> str | None:
    if value is None:
        return None
    # A character may take two of a cell's places.
    text, room = str(value), LONGEST_TEXT // 2
    return text if len(text) <= room else text[: room - len(CUT)] + CUT
