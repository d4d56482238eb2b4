"""A stream with everything that a commit holds, and the means to break it at a chosen point."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import psutil

from streams.corrections.models import Correction
from streams.definitions.access import COMMAND_LINE
from streams.definitions.connections import save_connection
from streams.definitions.models import Connection
from streams.runs import operations
from streams.runs.models import Run, Stage
from tests.installation import ON_POSTGRESQL
from tests.support import add_stream, rows, wait_for, wait_until, write

# In the order in which a step passes them. "after audit" is inside the transaction that records the intent.
POINTS = (
    "before outcome",
    "after staging",
    "after audit",
    "before commit",
    "after file target",
    "after commit",
    "after marking",
    "before discard",
)
PAST_THE_INTENT = POINTS[3:]
RECORDS_A_FILE = 30


def own_share(kills):
    """CI runs the tests on each database, and each of the two runs makes every second kill."""
    return kills[ON_POSTGRESQL::2] if os.environ.get("HEADRACE_SHARE_KILLS") == "1" else kills


def connect(solution, connection):
    """Store a test server's connection in the solution."""
    about = {name: getattr(connection, name) for name in ("name", "url", "options")}
    save_connection(Connection(solution=solution), **about, secrets=dict(connection.secrets), by=COMMAND_LINE)


class Trap:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.variables = {"PYTHONPATH": str(Path(__file__).with_name("trap")), "TRAP_FOLDER": str(folder)}

    def set(self, point):
        for name in ("sprung", "go"):
            (self.folder / name).unlink(missing_ok=True)
        (self.folder / "draft").write_text(point)
        (self.folder / "draft").rename(self.folder / "set")

    def wait(self):
        wait_for((self.folder / "sprung").is_symlink)

    def release(self):
        (self.folder / "go").touch()


class Rig:
    """Each file holds new records, one bad record, and one that an earlier file had too."""

    def __init__(self, service, solution, trap, second_target=None, *, whole=False):
        self.service, self.solution, self.trap, self.whole = service, solution, trap, whole
        second_target = second_target or {"kind": "file", "path": "second/{run}.csv"}
        source = {
            "kind": "file",
            "path": "inbox/*.csv",
            "read": "all" if whole else "new",
            "columns": {"id": "integer"},
        }
        first_target = {"kind": "file", "path": "first/all.csv" if whole else "first/{run}.csv"}
        definition = {
            "sources": [{"id": "in", **source}],
            "processes": [{"id": "once", "kind": "deduplicate", "key": ["id"], "remember_days": None if whole else 30}],
            "targets": [{"id": "first", **first_target}, {"id": "second", **second_target}],
            "links": [{"from": "in", "to": "once"}, {"from": "once", "to": "first"}, {"from": "once", "to": "second"}],
        }
        self.stream = add_stream(solution, "Load", definition)
        self.files = 0
        self.start_service()

    def start_service(self):
        self.worker = self.service.worker(HEADRACE_WORKERS="1", **self.trap.variables)

    def deliver(self):
        first = self.files * RECORDS_A_FILE
        ids = [*range(first, first + RECORDS_A_FILE), "bad", 0]
        self.files += 1
        write(self.solution, f"inbox/{self.files}.csv", "id,note\n" + "".join(f"{each},x\n" for each in ids))

    def run_until(self, point):
        self.deliver()
        self.trap.set(point)
        run = operations.start(self.stream, by=COMMAND_LINE)
        self.trap.wait()
        run.refresh_from_db()
        return run

    def kill(self, victim, run):
        if victim == "service":
            self.service.kill(self.worker)
            self.start_service()
            return
        with suppress(psutil.NoSuchProcess):
            taker = psutil.Process(run.owner["pid"])
            for process in taker.children() if victim == "engine" else [taker]:
                os.kill(process.pid, signal.SIGKILL)

    def mend(self, run):
        """What an operator does: restart the run if it has not succeeded."""
        self.trap.release()
        if wait_until(run).status != "succeeded":
            operations.restart(run, by=COMMAND_LINE)
        assert wait_until(run).status == "succeeded", run.detail

    def check(self, second_ids=None):
        expected = list(range(self.files * RECORDS_A_FILE))
        assert self.ids("first") == expected
        assert sorted(self.ids("second") if second_ids is None else second_ids) == expected
        assert Correction.objects.count() == self.files
        assert self.whole or sum(Run.objects.values_list("rejected", flat=True)) == self.files

    def check_nothing_is_left(self):
        wait_for(lambda: not Stage.objects.exists())
        assert list(self.solution.folder.rglob(".headrace*")) == []
        assert list(self.service.home.glob("staging/*")) == []

    def ids(self, target):
        return sorted(int(row["id"]) for row in rows(self.solution, f"{target}/*.csv"))
