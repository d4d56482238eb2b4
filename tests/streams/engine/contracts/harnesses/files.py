"""Files in the solution's folder, in a connected folder, in a bucket and on an SFTP server."""

import csv
import io
import json
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from streams.engine.contract import Connection
from tests.servers import s3, sftp
from tests.streams.engine.contracts.harness import SourceHarness, TargetHarness
from tests.streams.engine.contracts.records import as_json


class Folder:
    """A folder on this disk, as another program sees it."""

    def __init__(self, root, connection=None):
        self.root = root
        self.connection = lambda: connection

    def put(self, name, content):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(content)

    def get(self, name):
        return (self.root / name).read_bytes()

    def delete(self, name):
        (self.root / name).unlink()

    def names(self):
        return sorted(str(path.relative_to(self.root)) for path in self.root.rglob("*") if path.is_file())

    def leftovers(self):
        return [str(path) for path in self.root.rglob(".headrace*")]


PLACES = {
    "local": lambda solution, own: Folder(solution),
    "folder": lambda solution, own: Folder(own, Connection("drop", own.as_uri())),
    "s3": lambda solution, own: s3.server().place(),
    "sftp": lambda solution, own: Folder(own, sftp.server().connection(own)),
}


def encoded(records, format):
    if format == "parquet":
        pq.write_table(records, sink := pa.BufferOutputStream())
        return sink.getvalue().to_pybytes()
    if format == "jsonl":
        return "".join(f"{as_json(record)}\n" for record in records.to_pylist()).encode()
    writer = csv.DictWriter(text := io.StringIO(), records.column_names)
    writer.writeheader()
    writer.writerows(records.to_pylist())
    return text.getvalue().encode()


def decoded(content, format):
    if format == "parquet":
        return pq.read_table(pa.BufferReader(content)).to_pylist()
    if format == "jsonl":
        return [json.loads(line, parse_float=str) for line in content.splitlines()]
    rows = csv.DictReader(io.StringIO(content.decode(), newline=""))
    return [{name: value or None for name, value in row.items()} for row in rows]


class Files:
    def __init__(self, where, format, solution, own):
        self.place = PLACES[where](solution, own)
        self.format = format
        self.keeps_empty_text = format != "csv"
        connection = self.place.connection()
        self.connections = {connection.name: connection} if connection else {}
        self.shared = connection is not None
        self.common = {"kind": "file", **({"connection": connection.name} if connection else {})}


class FileSource(Files, SourceHarness):
    delivered = 0

    def element(self, *, only_new=False):
        return {**self.common, "path": f"inbox/*.{self.format}", "read": "new" if only_new else "all"}

    def add(self, records):
        self.delivered += 1
        self.place.put(f"inbox/{self.delivered:04}.{self.format}", encoded(records, self.format))


class FileTarget(Files, TargetHarness):
    def __init__(self, where, format, replaces, solution, own):
        super().__init__(where, format, solution, own)
        self.replaces = replaces

    def element(self):
        return {**self.common, "path": f"out/{'all' if self.replaces else '{run}'}.{self.format}"}

    def read(self):
        names = [name for name in self.place.names() if name.startswith("out/") and "/." not in name]
        in_run_order = sorted(names, key=lambda name: (len(name), name))
        return [record for name in in_run_order for record in decoded(self.place.get(name), self.format)]

    def leftovers(self):
        return self.place.leftovers()


FORMATS = {"local": ("csv", "jsonl", "parquet"), "folder": ("csv",), "s3": ("parquet",), "sftp": ("csv",)}
PAIRS = [(where, format) for where, formats in FORMATS.items() for format in formats]
SOURCES = {f"{where}-{format}": partial(FileSource, where, format) for where, format in PAIRS}
TARGETS = {
    **{f"{where}-{format}-per-run": partial(FileTarget, where, format, False) for where, format in PAIRS},
    **{f"{where}-replace": partial(FileTarget, where, formats[0], True) for where, formats in FORMATS.items()},
}
