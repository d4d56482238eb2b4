"""Whatever ends a reprocessing run, a corrected record reaches each target once."""

from streams.corrections import operations
from streams.corrections.models import Correction
from streams.definitions.access import COMMAND_LINE
from streams.runs import operations as runs
from tests.faults.rig import PAST_THE_INTENT, RECORDS_A_FILE
from tests.support import wait_until


def test_a_kill_before_the_intent_unlocks_a_record_and_one_after_it_delivers_it(rig):
    corrected = []
    for point in ("after staging", "after file target"):
        rig.deliver()
        wait_until(runs.start(rig.stream, by=COMMAND_LINE))
        entry = Correction.objects.unsettled().get()
        corrected.append(1000 + rig.files)
        operations.edit(entry, {"id": corrected[-1]}, by=COMMAND_LINE)

        rig.trap.set(point)
        run = operations.reprocess(Correction.objects.unsettled(), by=COMMAND_LINE)
        rig.trap.wait()
        run.refresh_from_db()
        rig.kill("worker", run)
        assert wait_until(run).status == "failed"
        entry.refresh_from_db()
        assert entry.status == ("resolved" if point in PAST_THE_INTENT else "open")

        rig.mend(run)
        assert rig.ids("first") == rig.ids("second") == [*range(rig.files * RECORDS_A_FILE), *corrected]
