"""A whole installation is killed at a chosen point of a publish."""

from functools import partial

import pytest

from tests.faults.rig import Trap
from tests.publishing.support import PUBLISH_ALL, Postgres, appended, by_account, query, script
from tests.support import write

TOTALS = "select (select sum(amount) from usage), (select sum(amount) from usage_by_account), (select * from total)"


@pytest.mark.parametrize(
    ("point", "on_server"), [("after build", False), ("before link", False), ("after server table", True)]
)
def test_a_kill_leaves_the_earlier_tables_whole_and_a_restart_completes_it_once(
    installation, tmp_path, point, on_server
):
    publishing = {"sources": [appended(), script("total", "select sum(amount) from usage")], **by_account("usage")}
    ask, connections = partial(query, installation), []
    if on_server:
        server = Postgres()
        ask, connections, publishing["warehouse"] = server.query, *server.settings.values()
    installation.load(streams=[PUBLISH_ALL], connections=connections, publishing=publishing)
    write(installation, "usage/1.csv", "account,amount\na,1\n")
    assert installation.run("Publish")["status"] == "succeeded"

    write(installation, "usage/2.csv", "account,amount\na,20\n")
    trap = Trap(tmp_path / "trap")
    trap.set(point)
    process = installation.spawn("run", "Billing", "Publish", **trap.variables)
    trap.wait()
    installation.kill(process)
    assert ask(TOTALS) == [(1, 1, 1)]

    assert installation.run("Publish", "--restart")["status"] == "succeeded"
    assert ask(TOTALS) == query(installation, TOTALS) == [(21, 21, 21)]
    assert installation.sql("select count(*) from runs_ledgerline") == [(2,)]
