"""The kill tests of the contract that every target passes."""

import pytest

from tests.faults.rig import Rig, connect, own_share
from tests.streams.engine.contracts.harness import discover

TARGETS = discover("TARGETS")
KILLS = [("after staging", "engine"), ("after commit", "worker"), ("after file target", "engine")]


@pytest.mark.parametrize("name", TARGETS)
def test_each_record_is_in_the_target_once_after_a_kill_and_a_restart(service, solution, trap, tmp_path, name):
    (own := tmp_path / "own").mkdir()
    harness = TARGETS[name](solution.folder, own)
    try:
        for connection in harness.connections.values():
            connect(solution, connection)
        rig = Rig(service, solution, trap, harness.element(), whole=harness.replaces)
        for point, victim in own_share(KILLS):
            run = rig.run_until(point)
            rig.kill(victim, run)
            rig.mend(run)
            rig.check([int(record["id"]) for record in harness.read()])
        rig.check_nothing_is_left()
        assert harness.leftovers() == []
    finally:
        harness.close()
