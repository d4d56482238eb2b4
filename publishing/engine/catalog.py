"""Builds the catalog of views that readers of the embedded warehouse open."""

import json
import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

from duckdb import DuckDBPyConnection

from publishing.engine.layout import CATALOG, MANIFEST, PRIVATE, Layout, manifest_of, number_of
from streams.engine import duck, reporting
from streams.engine.contract import Context
from streams.engine.duck import literal, quote
from streams.engine.flushing import flush

Views = Mapping[str, list[str]]  # A table's name to its files.

# Reporting tools bring a DuckDB of their own, which is often older.
FORMAT = "STORAGE_VERSION 'v1.2.0', BLOCK_SIZE 16384"


def scan(layout: Layout, files: Sequence[str]) -> str:
    return f"read_parquet({literal([layout.data / file for file in files])}, hive_partitioning = false)"


def is_current(layout: Layout, views: Views) -> bool:
    newest = layout.newest()
    return manifest_of(newest) == {"root": str(layout.root), "tables": views} if newest else not views


def draft(layout: Layout, name: str, views: Views, database: DuckDBPyConnection) -> None:
    """Only the views that differ from the newest version's are made, so other tables cost next to nothing."""
    folder, held = layout.drafts / name, {}
    folder.mkdir(parents=True, exist_ok=True)
    if (base := layout.newest()) and (manifest := manifest_of(base))["root"] == str(layout.root):
        shutil.copyfile(base / PRIVATE, folder / PRIVATE)
        held = manifest["tables"]
    views = {table: files for table, files in views.items() if files == held.get(table) or _exist(layout, table, files)}
    statements = [f"DROP VIEW draft.{quote(table)}" for table, files in held.items() if views.get(table) != files]
    statements += [
        f"CREATE VIEW draft.{quote(table)} AS SELECT * FROM {scan(layout, files)}"
        for table, files in views.items()
        if held.get(table) != files
    ]
    attach = f"ATTACH {literal(folder / PRIVATE)} AS draft ({FORMAT})"
    database.execute("; ".join([attach, "BEGIN", *statements, "COMMIT", "DETACH draft"]))
    shutil.copyfile(folder / PRIVATE, folder / CATALOG)
    (folder / MANIFEST).write_text(json.dumps({"root": str(layout.root), "tables": views}))
    layout.versions.mkdir(exist_ok=True)
    flush(folder / PRIVATE, folder / CATALOG, folder / MANIFEST, folder, layout.drafts, layout.root)


def put_in_place(layout: Layout, name: str, version: Path) -> None:
    with layout.locked():
        if (folder := layout.drafts / name).exists() and not version.exists():
            os.utime(folder)  # From now, the version before it has its grace period.
            folder.rename(version)
    flush(layout.versions)
    layout.point_at_newest()


def follow_move(context: Context) -> None:
    """Make the newest version's views again, for where the home folder is now."""
    layout = Layout(context.folder)
    if layout.has_moved() and (newest := layout.newest()):
        name, (number, rebuild) = os.urandom(8).hex(), number_of(newest)
        with closing(duck.connect(context)) as database:
            draft(layout, name, manifest_of(newest)["tables"], database)
        put_in_place(layout, name, layout.version(number, rebuild + 1))


def _exist(layout: Layout, table: str, files: list[str]) -> bool:
    if all((layout.data / file).exists() for file in files):
        return True
    reporting.log(f'"{table}" is left out of the warehouse: its files are missing from {layout.data}.', level="warning")
    return False
