from datetime import date

import pytest
from django.db import IntegrityError, transaction

from groups.operations import edit_group
from streams.definitions.access import COMMAND_LINE
from streams.definitions.errors import Forbidden, Refused
from streams.definitions.models import Role, Stream
from streams.definitions.streams import change_stream
from streams.runs import operations, runner
from streams.runs.models import Run, Step
from streams.runs.representation import run_json
from tests.support import (
    add_group,
    add_stream,
    finish,
    restart_to_end,
    run_to_end,
    shell,
    statuses,
    succeeds,
    times_executed,
    wait_for,
    work,
    write,
)


@pytest.fixture
def nightly(solution):
    return add_group(
        solution,
        "Nightly",
        A=shell("echo A >> trace"),
        B=shell("cat needed && echo B >> trace"),
        C=shell("echo C >> trace"),
    )


def trace(solution):
    return (solution.folder / "trace").read_text().split()


def stream(name):
    return Stream.objects.get(name=name)


def test_a_group_runs_in_order_and_stops_at_the_first_failure(solution, nightly):
    run = run_to_end(nightly)
    assert run.status == "failed"
    assert statuses(run) == {"A": "succeeded", "B": "failed", "C": "pending"}
    assert run.current_steps()[1].detail == "sh exited with status 1: cat: needed: No such file or directory"
    assert trace(solution) == ["A"]


def test_r4_restart_continues_at_the_failed_step_and_shows_a_second_failure(solution, nightly):
    run = run_to_end(nightly)
    assert restart_to_end(run).status == "failed"
    write(solution, "needed", "")
    restart_to_end(run)
    assert (run.status, run.attempt, trace(solution)) == ("succeeded", 3, ["A", "B", "C"])
    assert times_executed(run) == {"A": 1, "B": 3, "C": 1}
    assert [step.attempt for step in run.steps.filter(status="failed")] == [1, 2]


def test_restart_uses_the_current_definition_and_the_order_that_the_run_started_with(solution, nightly):
    run = run_to_end(nightly, date(2026, 3, 1))
    change_stream(stream("B"), shell("echo {date} >> trace"), by=COMMAND_LINE)
    edit_group(nightly, "Nightly", [stream("C"), stream("A"), stream("B")], by=COMMAND_LINE)
    restart_to_end(run)
    assert trace(solution) == ["A", "2026-03-01", "C"]
    assert [step.version for step in run.steps.filter(name="B")] == [1, 2]


@pytest.mark.parametrize(("alone_for", "expected"), [(date(2026, 3, 1), "ABC"), (date(2026, 3, 2), "ABBC")])
def test_a_failed_step_is_not_repeated_once_its_stream_has_succeeded_alone_for_that_date(
    solution, nightly, alone_for, expected
):
    run = run_to_end(nightly, date(2026, 3, 1))
    write(solution, "needed", "")
    succeeds(stream("B"), alone_for)
    assert restart_to_end(run).status == "succeeded"
    assert "".join(trace(solution)) == expected


def test_a_run_cannot_be_restarted_once_a_later_one_has_succeeded(solution, nightly):
    old = run_to_end(nightly)
    write(solution, "needed", "")
    later = succeeds(nightly)
    with pytest.raises(Refused, match=rf"later run \({later.pk}\) has succeeded"):
        restart_to_end(old)


def test_a_job_has_one_live_run(nightly):
    first = operations.start(nightly, by=COMMAND_LINE)
    with pytest.raises(Refused, match=f"already queued, as run {first.pk}"):
        operations.start(nightly, by=COMMAND_LINE)
    with pytest.raises(IntegrityError), transaction.atomic():
        Run.objects.create(solution=first.solution, job=nightly, business_date=first.business_date)


def test_a_message_that_comes_twice_runs_nothing_twice(solution):
    run = succeeds(add_stream(solution, "A", shell("echo A >> trace")))
    runner.work_on(run.pk, "default")
    assert trace(solution) == ["A"]


def test_a_step_waits_while_its_stream_runs_alone(solution, nightly):
    alone = operations.start(stream("A"), by=COMMAND_LINE)
    runner.take(alone)
    Step.objects.filter(run=alone).update(status="running")
    run = finish(operations.start(nightly, by=COMMAND_LINE))
    assert (run.status, run.detail) == ("running", f'Waiting for "A" to finish in run {alone.pk}.')
    Step.objects.filter(run=alone).update(status="succeeded")
    wait_for(lambda: finish(run).status == "failed")
    assert trace(solution) == ["A"]


def test_a_run_is_handed_to_the_pool_of_its_next_stream_and_says_that_it_waits(solution):
    group = add_group(solution, "Nightly", A=shell("true"), B=shell("true", pool="heavy"))
    run = run_to_end(group)
    assert statuses(run) == {"A": "succeeded", "B": "pending"}
    assert 'the pool "heavy" has no live worker' in run_json(run, pools={"default"})["steps"][1]["detail"]
    work("heavy")
    assert finish(run).status == "succeeded"


def test_a_waiting_run_can_be_cancelled_for_good(solution):
    run = run_to_end(add_group(solution, "Nightly", A=shell("true"), B=shell("touch ran", pool="heavy")))
    operations.cancel(run, by=COMMAND_LINE)
    work("heavy")
    assert finish(run).status == "cancelled"
    assert not (solution.folder / "ran").exists()
    with pytest.raises(Refused, match="This one is cancelled"):
        restart_to_end(run)


def test_a_dismissed_run_is_final(nightly):
    run = run_to_end(nightly)
    operations.dismiss(run, "Sent by hand.", by=COMMAND_LINE)
    with pytest.raises(Refused, match="dismissed"):
        restart_to_end(run)


def test_retries_back_off_and_then_give_up(solution):
    flaky = add_stream(solution, "Flaky", shell("echo try >> trace; exit 3", retries=2, retry_delay_seconds=0))
    run = run_to_end(flaky)
    assert (run.status, run.attempt, len(trace(solution))) == ("failed", 1, 3)
    change_stream(flaky, shell("exit 3", retries=1, retry_delay_seconds=600), by=COMMAND_LINE)
    waiting = run_to_end(flaky)
    assert (waiting.status, waiting.detail) == ("running", '"Flaky" is tried again after 600 s (retry 1 of 1).')
    operations.stop(waiting, by=COMMAND_LINE)
    assert waiting.status == "stopped"
    change_stream(flaky, shell("true"), by=COMMAND_LINE)
    assert restart_to_end(waiting).status == "succeeded"


def test_a_step_fails_at_its_time_limit(solution):
    run = run_to_end(add_stream(solution, "Slow", shell("sleep 600", timeout_seconds=1)))
    assert run.current_steps()[0].detail == "It took longer than its time limit of 1 s, and was ended."


def test_an_unfinished_pipeline_cannot_be_started_and_says_why(solution):
    unfinished = add_stream(solution, "Half", {"sources": [{"id": "in", "kind": "file", "path": "a.csv"}]})
    with pytest.raises(Refused, match=r'"Half" is unfinished\. It has no target'):
        operations.start(unfinished, by=COMMAND_LINE)


def test_only_operators_start_runs(nightly, member):
    with pytest.raises(Forbidden):
        operations.start(nightly, by=member(Role.VIEWER))
    assert operations.start(nightly, by=member(Role.OPERATOR)).started_by == "operator"
