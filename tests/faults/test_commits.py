"""Case D3: whatever ends a step, and wherever, each record is in each target once after a restart."""

import os
import signal

import pytest

from streams.definitions.access import COMMAND_LINE
from streams.runs import operations
from tests.faults.rig import PAST_THE_INTENT, POINTS, RECORDS_A_FILE, own_share
from tests.support import statuses, times_executed, wait_for, wait_until


@pytest.mark.parametrize("victim", ["engine", "worker", "service"])
def test_a_kill_at_each_stage_of_a_commit(rig, victim):
    # Turned by one for the worker, so that each database meets every point.
    for point in own_share(POINTS[1:] + POINTS[:1] if victim == "worker" else POINTS):
        run = rig.run_until(point)
        rig.kill(victim, run)
        rig.mend(run)
        rig.check()
        if point in PAST_THE_INTENT:
            assert times_executed(run) == {"Load": 1}, point
    rig.check_nothing_is_left()


def test_a_stop_keeps_nothing_before_the_intent_and_everything_after_it(rig):
    # While the intent's transaction is open, a stop could only wait for it.
    for point in (point for point in POINTS if point != "after audit"):
        run = rig.run_until(point)
        operations.stop(run, by=COMMAND_LINE)
        rig.trap.release()
        assert wait_until(run).status == ("succeeded" if point in PAST_THE_INTENT else "stopped"), point
        assert len(rig.ids("first")) == RECORDS_A_FILE * (rig.files - (run.status == "stopped"))
        rig.mend(run)
        rig.check()
    rig.check_nothing_is_left()


@pytest.mark.parametrize("operation", [operations.interrupt, operations.stop, operations.cancel])
def test_the_service_completes_a_stuck_commit_with_no_restart(rig, operation):
    run = rig.run_until("after file target")
    operation(run, by=COMMAND_LINE)
    wait_until(run)
    wait_for(lambda: statuses(run) == {"Load": "succeeded"})
    rig.check()
    rig.check_nothing_is_left()


@pytest.mark.parametrize("point", ["before intent", "before marking"])
def test_r2_a_worker_that_thaws_after_an_interrupt_and_a_restart_changes_nothing(rig, point):
    run = rig.run_until(point)
    frozen = run.owner["pid"]
    os.kill(frozen, signal.SIGSTOP)
    operations.interrupt(run, by=COMMAND_LINE)
    other = rig.service.worker()
    rig.mend(run)
    events = run.events.count()
    rig.service.kill(other)
    os.kill(frozen, signal.SIGCONT)
    # The thawed process is the only one left to take this run, so it has then finished with the old one.
    rig.deliver()
    assert wait_until(operations.start(rig.stream, by=COMMAND_LINE)).owner["pid"] == frozen
    assert (wait_until(run).status, run.events.count()) == ("succeeded", events)
    rig.check()
    rig.check_nothing_is_left()


def test_a_commit_that_cannot_finish_blocks_its_stream_and_names_the_target(rig, solution):
    run = rig.run_until("before commit")
    obstacle = solution.folder / f"second/{run.pk}.csv"
    obstacle.write_text("someone else's")
    rig.trap.release()
    assert '"second"' in wait_until(run, "failed").detail
    rig.deliver()
    later = wait_until(operations.start(rig.stream, by=COMMAND_LINE))
    assert f"The commit of run {run.pk} could not finish" in later.detail
    assert obstacle.read_text() == "someone else's"
    obstacle.unlink()
    rig.mend(run)
    rig.mend(later)
    rig.check()
