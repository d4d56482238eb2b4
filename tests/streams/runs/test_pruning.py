from datetime import timedelta

from django.utils import timezone

from streams.definitions.access import COMMAND_LINE
from streams.runs import operations
from streams.runs.models import Run
from streams.runs.pruning import prune
from streams.runs.schedules.operations import publish_schedule
from tests.support import add_stream, pipeline, rows, run_to_end, shell, succeeds, write


def age(days):
    then = timezone.now() - timedelta(days)
    Run.objects.update(created_at=then)
    Run.objects.filter(finished_at__isnull=False).update(finished_at=then)


def test_r8_logs_go_first_then_runs_but_never_a_live_or_holding_one(solution):
    old = succeeds(add_stream(solution, "Old", shell("echo words")))
    failing = add_stream(solution, "Failing", shell("false"))
    publish_schedule(failing, {"unit": "day"}, by=COMMAND_LINE)
    holding = run_to_end(failing)
    live = operations.start(add_stream(solution, "Live", shell("true")), by=COMMAND_LINE)
    age(100)
    prune()
    assert [run.events.exists() for run in (old, holding, live)] == [False, True, True]
    assert Run.objects.count() == 3
    age(500)
    prune()
    assert set(Run.objects.all()) == {holding, live}


def test_r8_the_ledger_outlives_the_run_that_wrote_it(solution):
    write(solution, "inbox/a.csv", "id\n1\n")
    stream = add_stream(solution, "Collect", pipeline({"path": "inbox/*.csv", "read": "new"}, target="out/{run}.csv"))
    succeeds(stream)
    age(500)
    prune()
    assert not Run.objects.exists()
    succeeds(stream)
    assert rows(solution, "out/*.csv") == [{"id": "1"}]
