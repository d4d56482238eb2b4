"""Measures a workbook before it is loaded.

A sheet is held in memory as a full rectangle, with a copy of a shared text in each cell that uses it. A file of a few
kilobytes could so ask for more memory than the machine has.
"""

import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from streams.engine.contract import StepFailure
from streams.engine.formats.content import check_expansion

MOST_CELLS = 12_000_000
MOST_TEXT_BYTES = 400 << 20
MOST_UNPACKED_BYTES = 1 << 30
_PREFIX = rb"(?:\w{1,20}:)?"
_CELL = rb"<" + _PREFIX + rb"c(?=[\s>])"
_ROW = re.compile(rb"<" + _PREFIX + rb"row(?=[\s>/])")
_ANY_CELL = re.compile(_CELL)
_FILLED = re.compile(_CELL + rb"[^<>]*?\sr\s*=\s*[\"']([A-Za-z]+)([0-9]{1,12})[^<>]*+(?<!/)>(?!</)")
_UNPLACED = re.compile(_CELL + rb"(?![^<>]*?\sr\s*=)")
_SHARED = re.compile(rb"\st\s*=\s*[\"']s[\"'][^<>]*+>\s*<" + _PREFIX + rb"v>([0-9]{1,9})")
_TEXT_START = re.compile(rb"<" + _PREFIX + rb"si[\s>/]")


def check_size(path: Path, name: str) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            parts = [part for part in archive.infolist() if part.filename.lower().endswith(".xml")]
            unpacked = sum(part.file_size for part in parts)
            check_expansion(name, path.stat().st_size, unpacked)
            _check(name, unpacked, MOST_UNPACKED_BYTES, "bytes once unpacked")
            shared = [part for part in parts if part.filename.lower().endswith("sharedstrings.xml")]
            lengths = [len(text) for part in shared for block in _blocks(archive, part) for text in _texts(block)]
            for part in parts:
                if part not in shared:
                    _check_sheet(name, _blocks(archive, part), lengths)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
        raise StepFailure(
            f'"{name}" is not a whole xlsx workbook ({error}). Save it as .xlsx, without a password.'
        ) from error


def _check_sheet(name: str, blocks: Iterator[bytes], lengths: list[int]) -> None:
    height = width = rows = text = 0
    could_be_much = max(lengths, default=0) * MOST_CELLS > 2 * MOST_TEXT_BYTES
    for block in blocks:
        if places := _FILLED.findall(block):
            height = max(height, *map(int, {row for _, row in places}))
            width = max(width, *map(_column_number, {column for column, _ in places}))
        if _UNPLACED.search(block):
            # Such cells follow on from the one before.
            counts = [len(_ANY_CELL.findall(row)) for row in _ROW.split(block)]
            rows += len(counts) - 1
            height, width = max(height, rows), max(width, *counts)
        _check(name, height * width, MOST_CELLS, "cells in a sheet, counting empty ones between them")
        if could_be_much:
            text += sum(lengths[index] for index in map(int, _SHARED.findall(block)) if index < len(lengths))
            _check(name, text, MOST_TEXT_BYTES, "bytes of text in a sheet")


def _blocks(archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> Iterator[bytes]:
    """Each ends after a row or a shared text, where the part has any."""
    rest = b""
    with archive.open(part) as file:
        while chunk := file.read(4 << 20):
            block = rest + chunk
            end = max(block.rfind(b"row>"), block.rfind(b"si>")) + 1 or len(block)
            yield block[:end]
            rest = block[end:]
    yield rest


def _texts(block: bytes) -> list[bytes]:
    return _TEXT_START.split(block)[1:]


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters[:8].upper():
        number = number * 26 + letter - ord("A") + 1
    return number


def _check(name: str, amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise StepFailure(f'"{name}" has more than {limit:,} {what}, which is the limit. Deliver it as CSV.')
