"""Writes records to local files, in the form that a target's options ask for."""

import gzip
import shutil
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from streams.engine.contract import Context
from streams.engine.formats import choice
from streams.engine.formats.base import WriteOptions, Writer
from streams.engine.formats.content import scratch_file
from streams.engine.formats.names import Format, extension, format_of

SEPARATORS = {".tsv": "\t", ".psv": "|"}


class Form(Protocol):
    format: Format | None
    encoding: str
    separator: str | None
    sheet: str

    @property
    def decimal(self) -> str: ...


def writer_for(form: Form, name: str, context: Context, schema: pa.Schema) -> Writer:
    format = form.format or format_of(name)
    assert format
    separator = form.separator or SEPARATORS.get(extension(name), ",")
    options = WriteOptions(context.scratch, context.time_zone, form.encoding, separator, form.decimal, form.sheet)
    return choice.writer(format, schema, options)


class Draft:
    def __init__(self, writer: Writer, path: Path, name: str, *, packed: bool) -> None:
        self.path, self.name = path, name
        self.unpacked = scratch_file(writer.options.scratch) if packed else path
        self.output = writer.start(self.unpacked, name)

    def finish(self) -> None:
        self.output.finish()
        if self.unpacked != self.path:
            # Without a name or time inside, the same records always give the same bytes.
            with (
                self.unpacked.open("rb") as plain,
                self.path.open("wb") as file,
                gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0) as packed,
            ):
                shutil.copyfileobj(plain, packed)
            self.unpacked.unlink()
