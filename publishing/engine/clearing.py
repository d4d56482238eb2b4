"""Removes the versions and files of a warehouse that nobody needs. Only the standard library is imported here."""

import fcntl
import shutil
from collections.abc import Callable, Collection
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from publishing.engine.layout import CATALOG, Layout, manifest_of, number_of

InUse = Callable[[], tuple[Collection[str], int]]  # The ids of the stages that exist, and the committed version.


def clear(layout: Layout, replaced_before: float, in_use: InUse) -> None:
    # In this order, a stage whose files are listed either still exists, or has left its version if it committed.
    files = list(layout.data.glob("*/*"))
    folders = [*layout.data.glob("*"), *layout.drafts.glob("*")]
    stages, committed = in_use()
    with layout.locked():
        for version, following in pairwise(layout.all_versions()):
            if number_of(version)[0] != committed and following.stat().st_mtime < replaced_before:
                _remove_unless_open(layout, version)
        kept = [manifest_of(version)["tables"] for version in layout.all_versions()]
    needed = {layout.data / file for tables in kept for listed in tables.values() for file in listed}
    for file in files:
        if file not in needed and file.parent.name not in stages:
            file.unlink(missing_ok=True)
    for folder in folders:
        with suppress(OSError):
            if folder.name in stages:
                continue
            if folder.parent == layout.data:
                folder.rmdir()
            elif folder.stat().st_mtime < replaced_before:
                shutil.rmtree(folder)


def _remove_unless_open(layout: Layout, version: Path) -> None:
    # DuckDB holds this lock for as long as a reader has the file open.
    with (version / CATALOG).open("ab") as catalog:
        try:
            fcntl.lockf(catalog, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return
        # Moved first, so that a crash leaves no half of a version.
        shutil.rmtree(version.rename(layout.drafts / version.name), ignore_errors=True)
