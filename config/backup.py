"""Copies an embedded installation so that its database and its files are of one moment.

If they were not, a restored ledger could lack a file whose records are already in a target, or the reverse. The moment
is fixed under the database's write lock, by means that take no time for each byte: hard links, and read transactions.
"""

import json
import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.db import connection, transaction
from django.db.models import Q
from django.utils import timezone

from streams.definitions.errors import Refused
from streams.definitions.models import Connection
from streams.runs.models import Stage, Status

DATABASE = "headrace.sqlite3"
PATIENCE_SECONDS = 120
NOBODY = {"machine": "backup", "host": "the machine that was backed up", "pid": 0, "born": 0}


def back_up(destination: Path) -> None:
    """Make a new folder that serves as a home folder."""
    if connection.vendor != "sqlite":
        raise Refused("This installation keeps its data in PostgreSQL. Back that up with pg_dump.")
    if destination.exists():
        raise Refused(f"{destination} exists already. Name a new folder.")
    if destination.resolve().is_relative_to(Path(settings.HOME) / "files"):
        raise Refused("A backup cannot lie among the files that it copies. Name a folder elsewhere.")
    destination.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        # Beside the files, as a hard link cannot leave its file system.
        (files := Path(settings.HOME) / "files").mkdir(exist_ok=True)
        links = Path(held.enter_context(tempfile.TemporaryDirectory(prefix=".backup-", dir=files)))
        copy = Path(held.enter_context(tempfile.TemporaryDirectory(prefix=".unfinished-", dir=destination.parent)))
        with _between_commits():
            databases = {name: held.enter_context(_as_it_is_now(path)) for name, path in _databases().items()}
            _link(files, links, leaving_out={Path(settings.HOME) / name for name in databases})
            for stage in Stage.objects.filter(state=Stage.State.INTENDED):
                with suppress(FileNotFoundError):
                    shutil.copytree(Path(settings.HOME) / "staging" / stage.pk.hex, copy / "staging" / stage.pk.hex)
        for name, database in databases.items():
            _copy_database(database, copy / name)
        shutil.copytree(links, copy / "files", symlinks=True, dirs_exist_ok=True)
        _disown_runs(copy / DATABASE)
        (copy / "secret_key").touch(0o600)
        (copy / "secret_key").write_text(settings.SECRET_KEY)
        os.sync()
        copy.rename(destination)


@contextmanager
def _between_commits() -> Iterator[None]:
    """Hold the write lock at a time when no commit is moving files. None can begin without that lock."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        with transaction.atomic():
            active = Q(step__status=Status.RUNNING) | Q(retry_at__lt=timezone.now() + timedelta(seconds=10))
            stage = Stage.objects.filter(active, state=Stage.State.INTENDED).first()
            if stage is None:
                yield
                return
        if time.monotonic() > deadline:
            raise Refused(f"Run {stage.step.run_id} has a commit under way. Try again when it is complete.")
        time.sleep(0.1)


def _databases() -> dict[str, Path]:
    """Headrace's own, and those of connections in the solutions' folders, by their place in a home folder."""
    found = {DATABASE: Path(connection.settings_dict["NAME"])}
    for each in Connection.objects.filter(url__istartswith="sqlite:///").select_related("solution"):
        path = (each.solution.folder / each.url.removeprefix("sqlite:///")).resolve()
        if path.is_file() and path.is_relative_to(Path(settings.HOME) / "files"):
            found[str(path.relative_to(settings.HOME))] = path
    return found


@contextmanager
def _as_it_is_now(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(path, timeout=10, isolation_level=None)) as database:
        database.execute("begin")
        database.execute("select count(*) from sqlite_master")
        yield database


def _copy_database(database: sqlite3.Connection, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o600)
    with closing(sqlite3.connect(path)) as copy:
        database.backup(copy)
    database.rollback()


def _link(folder: Path, links: Path, leaving_out: set[Path]) -> None:
    for entry in os.scandir(folder):
        database = Path(entry.path.removesuffix("-wal").removesuffix("-shm").removesuffix("-journal"))
        if database in leaving_out or entry.name.startswith(".backup-"):
            continue
        with suppress(FileNotFoundError):
            if entry.is_dir(follow_symlinks=False):
                (links / entry.name).mkdir()
                _link(Path(entry.path), links / entry.name, leaving_out)
            elif entry.is_symlink() or entry.is_file():
                os.link(entry.path, links / entry.name, follow_symlinks=False)


def _disown_runs(path: Path) -> None:
    """So that a copy started on this machine gives those runs up without ending the original's processes."""
    with closing(sqlite3.connect(path)) as copy, copy:
        lost = "update runs_run set token = 'backup', owner = ?, heartbeat_at = '2000-01-01' where token != ''"
        copy.execute(lost, [json.dumps(NOBODY)])
        copy.execute("delete from runs_worker")
