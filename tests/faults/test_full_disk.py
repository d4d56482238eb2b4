"""A real disk that fills up: a small file system in memory."""

import os
import shutil
import subprocess
from contextlib import suppress

import pytest

from tests.installation import Installation
from tests.support import pipeline, rows, write

RECORDS = 20_000


@pytest.fixture
def disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("Filling a disk needs the right to mount a small one.")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk, leaving):
    with suppress(OSError), (disk / "ballast").open("wb") as ballast:
        os.posix_fallocate(ballast.fileno(), 0, shutil.disk_usage(disk).free - leaving)


def test_a_full_disk_names_itself_and_loses_and_doubles_nothing(disk):
    with Installation(disk / "home") as headrace:
        source = {"path": "inbox/*.csv", "read": "new", "columns": {"id": "integer"}}
        headrace.load(streams=[{"name": "Load", **pipeline(source, target="out/{run}.csv")}])
        expected = []
        # From too little for the run's own row, through too little for its output, to too little for its commit.
        for number, leaving in enumerate([0, 60_000, 200_000, 330_000, 400_000, 470_000]):
            ids = range(number * RECORDS, (number + 1) * RECORDS)
            write(headrace, f"inbox/{number}.csv", "id,note\n" + "".join(f"{each},something\n" for each in ids))
            expected += ids
            fill(disk, leaving)
            done = headrace.command("run", "Billing", "Load", check=False)
            (disk / "ballast").unlink()
            said = done.stdout + done.stderr
            assert "Traceback" not in said
            assert done.returncode == 0 or any(cause in said for cause in ("full", "No space left", "disk I/O")), said
            assert done.returncode == 1 or leaving > 300_000
            if headrace.command("run", "Billing", "Load", "--restart", check=False).returncode:
                headrace.command("run", "Billing", "Load")
            assert sorted(int(row["id"]) for row in rows(headrace, "out/*.csv")) == expected
