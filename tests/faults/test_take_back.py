"""Whatever ends a take-back, and wherever, it happens once and as a whole."""

from groups.operations import create_group
from streams.definitions.access import COMMAND_LINE
from streams.runs import operations as runs
from streams.runs.models import Run, Stage
from streams.takeback import operations
from streams.takeback.models import Reload
from tests.faults.rig import RECORDS_A_FILE, own_share
from tests.support import add_stream, shell, wait_for, wait_until


def load(rig):
    rig.deliver()
    return wait_until(runs.start(rig.stream, by=COMMAND_LINE)).steps.get()


def test_a_kill_at_each_stage_of_a_take_back(rig):
    step = load(rig)
    points = [("after audit", "worker"), ("before removal", "service"), ("after file removal", "engine")]
    for point, victim in own_share([*points, ("after file removal", "worker"), ("after marking", "worker")]):
        rig.trap.set(point)
        run = operations.take_back(step, "Wrong tariff", by=COMMAND_LINE, wrong=[])
        rig.trap.wait()
        run.refresh_from_db()
        rig.kill(victim, run)
        rig.trap.release()
        if wait_until(run).status != "succeeded" and point == "after audit":
            assert len(rig.ids("first")) == RECORDS_A_FILE
            runs.restart(run, by=COMMAND_LINE)
        # Past the intent nobody has to restart anything: the service completes it, and loads the file again.
        wait_for(lambda run=run: Run.objects.filter(pk__gt=run.pk, status="succeeded") and not Reload.objects.exists())
        assert rig.ids("first") == rig.ids("second") == list(range(RECORDS_A_FILE)), point
        step = Run.objects.first().steps.get()
    wait_for(lambda: not Stage.objects.exists())


def test_a_take_back_waits_for_a_running_step_of_its_stream(rig, solution):
    step = load(rig)
    group = create_group(
        solution, "Nightly", [rig.stream, add_stream(solution, "Next", shell("true"))], by=COMMAND_LINE
    )
    rig.deliver()
    rig.trap.set("before intent")
    loading = runs.start(group, by=COMMAND_LINE)
    rig.trap.wait()
    rig.service.worker()
    run = operations.take_back(step, "Wrong file", by=COMMAND_LINE)
    wait_for(lambda: "Waiting for" in Run.objects.get(pk=run.pk).detail)
    rig.trap.release()
    assert wait_until(loading).status == "succeeded"
    assert f"Run {loading.pk} has come to depend on the load" in wait_until(run).detail
    assert rig.ids("first") == list(range(2 * RECORDS_A_FILE))
