import sqlite3
from contextlib import closing

import pytest

from tests.faults.rig import Trap
from tests.installation import ON_POSTGRESQL, Installation
from tests.support import pipeline, rows, wait_for, write

pytestmark = pytest.mark.skipif(ON_POSTGRESQL, reason="PostgreSQL has backups of its own.")


@pytest.mark.parametrize("point", ["before intent", "after file target"])
def test_a_backup_taken_during_a_run_restores_with_each_record_once(installation, tmp_path, point):
    definition = pipeline({"path": "inbox/*.csv", "read": "new"}, target="out/{run}.csv")
    definition["targets"].append({"id": "table", "kind": "sql", "connection": "db", "table": "t", "mode": "append"})
    definition["links"].append({"from": "in", "to": "table"})
    secret = {"command": ["sh", "-c", 'test "$PW" = kept'], "secrets": {"PW": {"connection": "crm"}}}
    installation.load(
        connections=[{"name": "db", "url": "sqlite:///data.db"}, {"name": "crm", "url": "postgresql://a:kept@db/crm"}],
        streams=[{"name": "Load", **definition}, {"name": "Secret", **secret}],
    )
    write(installation, "inbox/1.csv", "id\n1\n")
    installation.run("Load")
    write(installation, "inbox/2.csv", "id\n2\n")
    trap = Trap(tmp_path / "trap")
    trap.set(point)
    running = installation.spawn("run", "Billing", "Load", **trap.variables)
    trap.wait()
    backup = installation.spawn("backup", tmp_path / "backup")
    wait_for(
        lambda: backup.poll() is not None or (point == "after file target" and list(tmp_path.glob(".unfinished*")))
    )
    trap.release()
    assert (backup.wait(60), running.wait(60)) == (0, 0), backup.log.read_text()

    with Installation(tmp_path / "backup", f"sqlite:///{tmp_path}/backup/headrace.sqlite3") as restored:
        assert restored.run("Load")["status"] == restored.run("Secret")["status"] == "succeeded"
        assert sorted(row["id"] for row in rows(restored, "out/*.csv")) == ["1", "2"]
        with closing(sqlite3.connect(restored.folder / "data.db")) as database:
            assert database.execute("select id from t order by id").fetchall() == [("1",), ("2",)]
