"""Edits, outages and other runs that come between two moments of a run."""

from contextlib import contextmanager

import pytest
from django.db import OperationalError

from streams.definitions.access import COMMAND_LINE
from streams.definitions.streams import change_stream
from streams.runs import operations, pipeline_step, stages
from streams.runs.turn import Ownership
from tests.support import (
    add_group,
    add_stream,
    finish,
    log_of,
    pipeline,
    restart_to_end,
    rows,
    run_to_end,
    shell,
    statuses,
    succeeds,
    write,
)

NEW_FILES = {"path": "in/*.csv", "read": "new"}


def marks(solution):
    return (solution.folder / "marks").read_text().split()


@pytest.fixture
def interrupted_commit(solution, monkeypatch):
    stream = add_stream(solution, "Load", pipeline(NEW_FILES, target="out/{run}.csv"))
    write(solution, "in/a.csv", "id\n1\n")
    run = operations.start(stream, by=COMMAND_LINE)
    with monkeypatch.context() as patch:
        patch.setattr(stages, "commit", lambda *_, **__: operations.interrupt(run, by=COMMAND_LINE))
        return stream, finish(run)


def test_a_failure_stands_once_in_the_log(solution):
    run = run_to_end(add_stream(solution, "Rate", shell("exit 3")))
    assert log_of(run).count("exited with status 3") == 1


def test_a_restart_only_completes_the_commit_of_a_pipeline_that_has_become_a_command(solution, interrupted_commit):
    stream, run = interrupted_commit
    change_stream(stream, shell("echo ran >> marks"), by=COMMAND_LINE)
    assert restart_to_end(run).status == "succeeded"
    assert rows(solution, "out/*.csv") == [{"id": "1"}]
    assert not (solution.folder / "marks").exists()


def test_a_dismissed_run_whose_commit_is_completed_does_not_ask_for_a_restart(solution, interrupted_commit):
    _, run = interrupted_commit
    operations.dismiss(run, "It is too late.", by=COMMAND_LINE)
    stages.settle_due()
    run.refresh_from_db()
    assert rows(solution, "out/*.csv") == [{"id": "1"}]
    assert run.detail == 'It failed during the commit of "Load", which is now complete.'


@pytest.mark.parametrize("task_first", [True, False])
def test_steps_planned_for_another_type_of_stream_fail_and_say_why(solution, task_first):
    from publishing.operations.groups import create_group

    create_group(solution, "Aggregates", by=COMMAND_LINE)
    task, command = {"publish": "all"}, shell("echo ran >> marks")
    stream = add_stream(solution, "Last", task if task_first else command)
    run = operations.start(stream, by=COMMAND_LINE)
    change_stream(stream, command if task_first else task, by=COMMAND_LINE)
    assert "another type of stream" in finish(run).detail
    assert not (solution.folder / "marks").exists()


def test_a_waiting_run_follows_its_stream_to_another_pool(solution):
    stream = add_stream(solution, "Rate", shell("true", pool="mistyped"))
    run = run_to_end(stream)
    assert run.status == "queued"
    change_stream(stream, shell("true"), by=COMMAND_LINE)
    assert finish(run).status == "succeeded"


def test_keys_count_when_their_element_is_renamed_just_as_a_step_begins(solution, monkeypatch):
    def definition(name):
        once = {"id": name, "kind": "deduplicate", "key": ["id"], "remember_days": 9}
        return pipeline(NEW_FILES, once, target="out/{run}.csv")

    def rename(turn):
        change_stream(stream, definition("renamed"), by=COMMAND_LINE)
        return staging(turn, turn.stream.definition)

    stream, staging = add_stream(solution, "Load", definition("once")), pipeline_step.staging
    write(solution, "in/a.csv", "id\n1\n")
    succeeds(stream)
    write(solution, "in/b.csv", "id\n1\n2\n")
    monkeypatch.setattr(pipeline_step, "staging", lambda turn, _: rename(turn))
    succeeds(stream)
    assert sorted(row["id"] for row in rows(solution, "out/*.csv")) == ["1", "2"]


@pytest.mark.parametrize("stored", [True, False])
@pytest.mark.parametrize("number", [1, 2, 3, 4])
def test_each_step_runs_once_when_the_database_goes_as_a_transaction_ends(
    transactional_db, solution, monkeypatch, number, stored
):
    def failing(name):
        return f"echo {name} >> marks; test -e again || ! touch again"

    group = add_group(
        solution,
        "Nightly",
        A=shell("echo A >> marks"),
        B=shell(failing("B"), retries=1, retry_delay_seconds=0),
        C=shell("echo C >> marks"),
    )
    locked, transactions = Ownership.locked, iter(range(1, 100))

    @contextmanager
    def unreliable(ownership):
        lost = next(transactions) == number
        with locked(ownership) as run:
            yield run
            if lost and not stored:
                raise OperationalError("server closed the connection unexpectedly")
        if lost:
            raise OperationalError("server closed the connection unexpectedly")

    monkeypatch.setattr(Ownership, "locked", unreliable)
    monkeypatch.setattr("streams.runs.runner.DATABASE_PAUSE_SECONDS", 0)
    run = run_to_end(group)
    assert marks(solution) == ["A", "B", "B", "C"]
    assert (run.status, set(statuses(run).values())) == ("succeeded", {"succeeded"})


def test_r5_a_step_outlasts_a_short_outage_of_the_database(transactional_db, solution, monkeypatch):
    beat = Ownership.beat

    def once_away(ownership):
        monkeypatch.setattr(Ownership, "beat", beat)
        write(solution, "back", "")
        raise OperationalError("server closed the connection unexpectedly")

    monkeypatch.setattr(Ownership, "beat", once_away)
    run = succeeds(add_stream(solution, "Long", shell("seq 7 7; until test -e back; do sleep 0.05; done; sleep 0.2")))
    assert "\n7\n" in log_of(run)
