"""Writes CSV, JSON Lines and JSON. DuckDB makes a line of each record, and numbers keep every digit."""

import codecs
import json
from abc import abstractmethod
from pathlib import Path

import pyarrow as pa

from streams.engine.contract import StepFailure
from streams.engine.duck import literal
from streams.engine.formats.base import Output, WriteOptions, Writer, joined_bytes
from streams.engine.formats.rendering import as_text, render
from streams.engine.values.conversion import PADDING, is_text


class LineWriter(Writer):
    opening = closing = ""
    joint = ""  # Stands before every line but the first.

    def __init__(self, schema: pa.Schema, options: WriteOptions) -> None:
        super().__init__(schema, options)
        self.sql = f"concat({', '.join(self.parts())})"

    @abstractmethod
    def parts(self) -> list[str]:
        """SQL for the pieces of a line."""

    def prepare(self, records: pa.Table) -> pa.Table:
        return render(records, [self.sql], self.options.time_zone)

    def start(self, path: Path, name: str) -> Output:
        return _LineOutput(self, path, name)


class CsvWriter(LineWriter):
    def __init__(self, schema: pa.Schema, options: WriteOptions) -> None:
        super().__init__(schema, options)
        self.opening = options.separator.join(map(_heading, schema.names)) + "\n"

    def parts(self) -> list[str]:
        parts = []
        for position, stored in enumerate(self.schema.types):
            parts += [self._cell(f"c{position}", stored), literal(self.options.separator)]
        return [*parts[:-1], "chr(10)"]

    def _cell(self, column: str, stored: pa.DataType) -> str:
        text = as_text(column, stored)
        if _is_number(stored) and self.options.decimal != ".":
            text = f"replace({text}, '.', ',')"
        never_quoted = _is_number(stored) or pa.types.is_temporal(stored) or pa.types.is_boolean(stored)
        if never_quoted and self.options.separator in ",;\t|".replace(self.options.decimal, ""):
            return text
        # Empty text is quoted to tell it from no value, and padding to keep it.
        pattern = f'^$|["\\r\\n\\x{ord(self.options.separator):02x}]|^[{PADDING}\ufeff]|[{PADDING}]$'
        quoted = f"""'"' || replace({text}, '"', '""') || '"'"""
        return f"CASE WHEN regexp_matches({text}, {literal(pattern)}) THEN {quoted} ELSE {text} END"


class JsonLinesWriter(LineWriter):
    def parts(self) -> list[str]:
        return [*_json_object(self.schema), "chr(10)"]


class JsonWriter(JsonLinesWriter):
    opening, joint, closing = "[", ",", "\n]\n"

    def parts(self) -> list[str]:
        return [literal(self.joint + "\n"), *_json_object(self.schema)]


class _LineOutput(Output):
    def __init__(self, writer: LineWriter, path: Path, name: str) -> None:
        self.writer, self.name = writer, name
        self.file = path.open("wb")
        encoding = writer.options.encoding
        self.encoder = None if codecs.lookup(encoding).name == "utf-8" else codecs.getincrementalencoder(encoding)()
        self.skip = len(writer.joint)
        self._put(writer.opening.encode())

    def write(self, prepared: pa.Table) -> None:
        for lines in prepared.column(0).chunks:
            if len(lines):
                self._put(memoryview(joined_bytes(lines))[self.skip :])
                self.skip = 0

    def finish(self) -> None:
        self._put(self.writer.closing.encode(), final=True)
        self.close()

    def close(self) -> None:
        self.file.close()

    def _put(self, text: bytes | memoryview, final: bool = False) -> None:
        try:
            self.file.write(self.encoder.encode(str(text, "utf-8"), final) if self.encoder else text)
        except UnicodeEncodeError as error:
            raise StepFailure(
                f'"{self.name}" cannot hold "{error.object[error.start]}" in {self.writer.options.encoding}. '
                "Set the target's `encoding` to utf-8."
            ) from error


def _heading(name: str) -> str:
    plain = name.replace("_", "").replace(" ", "").isalnum() and name == name.strip()
    return name if plain else '"' + name.replace('"', '""') + '"'


def _is_number(stored: pa.DataType) -> bool:
    return bool(pa.types.is_integer(stored) or pa.types.is_decimal(stored) or pa.types.is_floating(stored))


def _json_object(schema: pa.Schema) -> list[str]:
    parts = []
    for position, field in enumerate(schema):
        key = f"{', ' if position else '{'}{json.dumps(field.name, ensure_ascii=False)}: "
        parts += [literal(key), f"coalesce({_json_value(f'c{position}', field.type)}, 'null')"]
    return [*parts, "'}'"]


def _json_value(column: str, stored: pa.DataType) -> str:
    text = as_text(column, stored)
    if pa.types.is_floating(stored):
        return f"""CASE WHEN isfinite({column}) THEN {text} ELSE '"' || {text} || '"' END"""
    if _is_number(stored) or pa.types.is_boolean(stored) or pa.types.is_nested(stored):
        return text
    return f"CAST(to_json({column if is_text(stored) else text}) AS VARCHAR)"
