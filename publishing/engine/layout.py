"""Where a warehouse's files are. Only the standard library is imported here.

They lie beside the solutions' folders, so that no path of a stream reaches them. `warehouse.duckdb` is a link to the
newest version, and a version is a small catalog of views over immutable Parquet files.
"""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from streams.engine.contract import Json
from streams.engine.flushing import flush

CATALOG = "warehouse.duckdb"
# A copy that no reader opens, and so never has a lock or a log of its own. The next catalog starts from it.
PRIVATE = "private.duckdb"
MANIFEST = "manifest.json"


class Layout:
    def __init__(self, folder: Path) -> None:
        self.link = folder / CATALOG
        self.root = folder.parent.resolve() / ".warehouses" / folder.name
        self.data, self.drafts, self.versions = self.root / "data", self.root / "drafts", self.root / "versions"

    def new_file(self, stage_id: str) -> str:
        """A name for a Parquet file. It is written in its final place, where nothing refers to it yet."""
        # In this order, because the draft says that the stage's data may be thrown away.
        for folder in (self.drafts, self.data):
            (folder / stage_id).mkdir(parents=True, exist_ok=True)
        return f"{stage_id}/{os.urandom(6).hex()}.parquet"

    def all_versions(self) -> list[Path]:
        """Oldest first."""
        return sorted(self.versions.glob("[0-9]*"))

    def newest(self) -> Path | None:
        return max(self.versions.glob("[0-9]*"), default=None)

    def version(self, number: int, rebuild: int = 0) -> Path:
        return self.versions / f"{number:010}.{rebuild:05}"

    def has_moved(self) -> bool:
        """Views hold absolute paths."""
        newest = self.newest()
        return newest is not None and manifest_of(newest)["root"] != str(self.root)

    def link_is_taken(self) -> bool:
        return self.link.exists() and not self.link.is_symlink()

    def point_at_newest(self) -> None:
        """Safe at any time and in any process: a late committer cannot bring back an earlier version."""
        with self.locked():
            newest = self.newest()
            if newest is None or self.link_is_taken():
                return
            self.link.parent.mkdir(parents=True, exist_ok=True)
            target = os.path.relpath(newest / CATALOG, self.link.parent.resolve())
            if self.link.is_symlink() and os.readlink(self.link) == target:
                return
            draft = self.link.with_name(f".{CATALOG}.next")
            draft.unlink(missing_ok=True)
            draft.symlink_to(target)
            draft.replace(self.link)
        flush(self.link.parent)

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.root.mkdir(parents=True, exist_ok=True)
        with (self.root / "lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def number_of(version: Path) -> tuple[int, int]:
    number, rebuild = version.name.split(".")
    return int(number), int(rebuild)


def manifest_of(version: Path) -> Json:
    """`root`, and under `tables` the files of each view."""
    return dict(json.loads((version / MANIFEST).read_bytes()))
