"""Finds a format's reader and writer, and loads only the libraries that it needs."""

from importlib import import_module
from pathlib import Path
from typing import Any

import pyarrow as pa

from streams.engine.contract import Json, Record
from streams.engine.element import Malformed
from streams.engine.formats.base import Reader, ReadOptions, WriteOptions, Writer
from streams.engine.formats.names import Format

READERS = {
    "csv": ("csv_reader", "CsvReader"),
    "jsonl": ("json_reader", "JsonLinesReader"),
    "json": ("json_reader", "JsonReader"),
    "parquet": ("parquet", "ParquetReader"),
    "xlsx": ("workbook_reader", "WorkbookReader"),
}
WRITERS = {
    "csv": ("text_writers", "CsvWriter"),
    "jsonl": ("text_writers", "JsonLinesWriter"),
    "json": ("text_writers", "JsonWriter"),
    "parquet": ("parquet", "ParquetWriter"),
    "xlsx": ("workbook_writer", "WorkbookWriter"),
}


def reader(format: Format, path: Path, name: str, options: ReadOptions) -> Reader:
    return _member(*READERS[format])(path, name, options)


def writer(format: Format, schema: pa.Schema, options: WriteOptions) -> Writer:
    return _member(*WRITERS[format])(schema, options)


def split_line(raw: str, layout: Json, options: ReadOptions) -> Record | Malformed:
    return _member(*READERS[layout["format"]]).split(raw, layout, options)


def _member(module: str, name: str) -> Any:
    return getattr(import_module(f"streams.engine.formats.{module}"), name)
