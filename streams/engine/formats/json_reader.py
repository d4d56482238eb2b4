"""Reads JSON Lines and JSON. Every value arrives as text: a number as it was spelled, a list or object as JSON."""

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from streams.engine.contract import Json, Record, StepFailure
from streams.engine.element import Malformed
from streams.engine.formats import content, json_values
from streams.engine.formats.base import Piece, ReadOptions, merged
from streams.engine.formats.header import check_width, declared_names, held, listed
from streams.engine.formats.json_shape import Shape
from streams.engine.formats.spool import SpooledReader

# Python's objects take many times the room of their text.
BLOCK_BYTES = 4 << 20
PIECE_RECORDS = 10_000
FEWEST_LINES_FOR_A_SHAPE = 50
LARGEST_DOCUMENT_BYTES = 64 << 20
_SPACE = re.compile(r"[ \t\r\n]*")
_BEFORE_OBJECT = re.compile(r"[ \t\r\n]*,[ \t\r\n]*(?=\{)")
_LAYOUT = {"format": "jsonl"}


class _JsonRecords(SpooledReader):
    def piece(self, records: list[dict[str, Any]], lines: list[int]) -> Piece:
        keys = {key for record in records for key in record}
        check_width(self.name, len(keys))
        try:
            table = json_values.table_of(records, _comma_keys(keys, self.options))
        except UnicodeError as error:
            line = next(line for line, record in zip(lines, records, strict=True) if not _whole_characters(record))
            raise StepFailure(f'"{self.name}", line {line:,}: a \\u escape is only half a character.') from error
        if not keys:
            # As with empty rows, records with nothing in them are none.
            return Piece(table, 1)
        return Piece(table, pa.array(lines, pa.int64()))


class JsonLinesReader(_JsonRecords):
    def parse(self) -> Iterator[Piece]:
        first = 1
        for block in content.blocks(self.path, self.name, self.options.encoding, BLOCK_BYTES):
            lines = block.splitlines(keepends=True)
            yield self._block(lines, first)
            first += len(lines)

    @staticmethod
    def split(raw: str, layout: Json, options: ReadOptions) -> Record | Malformed:
        try:
            record = json_values.flattened(json_values.loads(raw))
            return next(iter(json_values.table_of([record], _comma_keys(record, options)).to_pylist()), {})
        except ValueError as error:
            return _malformed(raw, None, error)

    def _block(self, lines: list[bytes], first: int) -> Piece:
        if not (shape := self._shape(lines)):
            return self._one_by_one(lines, range(len(lines)), first)
        array = pa.array(lines, pa.binary())
        fitting = shape.fitted_by(array)
        if fitting.true_count == len(lines):
            return Piece(shape.table(array), first)
        rest = self._one_by_one(lines, pc.indices_nonzero(pc.invert(fitting)).to_pylist(), first)
        if not fitting.true_count:
            return rest
        numbers = pc.add(pc.indices_nonzero(fitting).cast(pa.int64()), first)
        return merged(Piece(shape.table(array.filter(fitting)), numbers), rest)

    def _shape(self, lines: list[bytes]) -> Shape | None:
        if len(lines) < FEWEST_LINES_FOR_A_SHAPE or self.options.decimal == ",":
            return None
        try:
            keys = list(json_values.flattened(json_values.loads(lines[0].decode())))
        except ValueError:
            return None
        check_width(self.name, len(keys))
        return Shape.like(lines[0], keys)

    def _one_by_one(self, lines: list[bytes], chosen: range | list[int], first: int) -> Piece:
        records, numbers, malformed = [], [], []
        for index in chosen:
            if text := lines[index].decode().strip():
                try:
                    records.append(json_values.flattened(json_values.loads(text)))
                    numbers.append(first + index)
                except ValueError as error:
                    if first + index == 1 and text in ("[", "{"):
                        raise StepFailure(
                            f'"{self.name}" is not JSON Lines. Set the source\'s `format` to json.'
                        ) from error
                    malformed.append(_malformed(text, first + index, error))
        piece = self.piece(records, numbers)
        piece.malformed = malformed
        return piece


class JsonReader(_JsonRecords):
    """A list of objects, or objects one after another. Only a document with a `records` path is held whole."""

    def parse(self) -> Iterator[Piece]:
        found = self._at_path(self.options.records) if self.options.records else self._top_level()
        flat = (self._flattened(value, line) for value, line in found)
        while some := list(islice(flat, PIECE_RECORDS)):
            yield self.piece([record for record, _ in some], [line for _, line in some])

    def _flattened(self, value: Any, line: int) -> tuple[dict[str, Any], int]:
        try:
            return json_values.flattened(value), line
        except ValueError as error:
            place = "record" if self.options.records else "line"
            raise StepFailure(f'"{self.name}", {place} {line:,} is no record: {error}.') from error

    def _top_level(self) -> Iterator[tuple[Any, int]]:
        text = _Text(self, content.LONGEST_RECORD_BYTES)
        self.blank = not text.peek()
        if not text.take("["):
            while text.peek():
                value, line = text.value()
                self._refuse_wrapper(value)
                yield value, line
            return
        while not text.take("]"):
            yield text.value()
            yield from text.following_objects()
            if not text.take(",") and text.peek() != "]":
                raise text.failure("a comma or the closing bracket is missing")
        if text.peek():
            raise text.failure("there is more after the closing bracket")

    def _refuse_wrapper(self, value: Any) -> None:
        declared = self.options.columns
        if isinstance(value, dict) and not (declared and held(list(value), declared) == len(declared)):
            lists = [key for key, entry in value.items() if isinstance(entry, list) and entry[:1] and _objects(entry)]
            if lists:
                raise StepFailure(
                    f'"{self.name}" holds an object with a list under {listed(lists)}. Set the source\'s `records` to '
                    "that key or, if the object itself is the record, declare its columns."
                )

    def _at_path(self, path: str) -> Iterator[tuple[Any, int]]:
        text = _Text(self, LARGEST_DOCUMENT_BYTES)
        self.blank = not text.peek()
        if self.blank:
            return
        value, _ = text.value()
        if text.peek():
            raise text.failure("there is more after the document's end")
        for key in path.split("."):
            if not isinstance(value, dict) or key not in value:
                raise StepFailure(f'"{self.name}" has nothing at "{path}". Mend the source\'s `records`.')
            if (value := value[key]) is None:
                return
        if not isinstance(value, list):
            raise StepFailure(f'"{self.name}" has no list at "{path}". Mend the source\'s `records`.')
        yield from zip(value, range(1, len(value) + 1), strict=True)


class _Text:
    """A window on a JSON file that moves on as values are taken from it."""

    def __init__(self, reader: JsonReader, longest: int) -> None:
        chunks = content.utf8_chunks(reader.path, reader.name, reader.options.encoding, BLOCK_BYTES)
        self.chunks = codecs.iterdecode(chunks, "utf-8")
        self.name, self.longest = reader.name, longest
        self.text, self.at, self.line = "", 0, 1

    def peek(self) -> str:
        """The next character that is no space, or nothing at the end."""
        while True:
            self._move(_SPACE.match(self.text, self.at).end())  # type: ignore[union-attr]
            if self.at < len(self.text) or not self._more():
                return self.text[self.at : self.at + 1]

    def take(self, mark: str) -> bool:
        found = self.peek() == mark
        self.at += found
        return found

    def value(self) -> tuple[Any, int]:
        self.peek()
        while True:
            try:
                value, end = json_values.DECODER.raw_decode(self.text, self.at)
            except json.JSONDecodeError as error:
                cut_short = error.pos > len(self.text) - 20 or error.msg.startswith("Unterminated")
                if cut_short and len(self.text) - self.at > self.longest:
                    raise self.failure(f"one value takes more than {self.longest >> 20} MB, the limit") from error
                if not (cut_short and self._more()):
                    self._move(error.pos)
                    raise self.failure(error.msg) from error
            except RecursionError:
                raise self.failure(json_values.TOO_DEEP) from None
            except ValueError as error:
                raise self.failure(str(error)) from error
            else:
                line = self.line
                self._move(end)
                return value, line

    def following_objects(self) -> Iterator[tuple[Any, int]]:
        """The quick way on through a list. It stops before anything out of the ordinary."""
        text, counted = self.text, self.at
        with suppress(ValueError, RecursionError):
            while gap := _BEFORE_OBJECT.match(text, self.at):
                value, self.at = json_values.DECODER.raw_decode(text, start := gap.end())
                self.line += text.count("\n", counted, start)
                counted = start
                yield value, self.line
        self.line += text.count("\n", counted, self.at)

    def failure(self, cause: str) -> StepFailure:
        return StepFailure(f'"{self.name}", line {self.line:,} cannot be read as JSON: {cause}.')

    def _move(self, to: int) -> None:
        self.line += self.text.count("\n", self.at, to)
        self.at = to

    def _more(self) -> bool:
        """Doubles the window, so that a long value is not parsed over and over."""
        rest = self.text[self.at :]
        if more := "".join(islice(self.chunks, len(rest) // BLOCK_BYTES + 1)):
            self.text, self.at = rest + more, 0
        return bool(more)


def _comma_keys(keys: Any, options: ReadOptions) -> list[str]:
    if options.decimal != ",":
        return []
    return [key for key, name in declared_names(keys, options.columns).items() if options.holds_numbers(name)]


def _objects(entries: list[Any]) -> bool:
    return all(isinstance(entry, dict) for entry in entries)


def _whole_characters(record: dict[str, Any]) -> bool:
    return not re.search(
        "[\ud800-\udfff]", "".join(text for text in (*record, *record.values()) if isinstance(text, str))
    )


def _malformed(raw: str, line: int | None, error: ValueError) -> Malformed:
    cause = f"{error.msg} at character {error.pos + 1}" if isinstance(error, json.JSONDecodeError) else error
    return Malformed(line, raw, "not a JSON object", f"The line cannot be read as a JSON object: {cause}.", _LAYOUT)
