"""What other runs and operators do between a reject and its delivery."""

from datetime import date

import pytest

from groups.operations import create_group
from notifications import notices
from streams.definitions.access import COMMAND_LINE
from streams.runs import operations, stages
from streams.runs.models import Run
from tests.console import read
from tests.streams.corrections.support import (
    deliver,
    delivered,
    everything,
    incremental,
    mend,
    queue,
    reprocess,
    states,
    usage_stream,
)
from tests.support import add_stream, finish, pipeline, restart_to_end, shell, succeeds, write


def with_reference(reference):
    definition = incremental({"kind": "lookup", "reference": "prices", "on": ["id"]})
    definition["sources"].append({"id": "prices", "kind": "file", "path": "prices.csv", **reference})
    definition["links"].append({"from": "prices", "to": "lookup"})
    return definition


def test_an_ordinary_run_does_not_stand_in_for_a_failed_reprocessing_step(solution):
    prices = write(solution, "prices.csv", "id,price\na,1\n")
    stream = usage_stream(solution, with_reference({}), "a,1", "b,2")
    create_group(solution, "Nightly", [stream, add_stream(solution, "Invoice", shell("true"))], by=COMMAND_LINE)
    succeeds(stream)
    prices.unlink()
    run = finish(queue(later_streams=True))
    assert run.status == "failed"
    prices.write_text("id,price\na,1\nb,2\n")
    succeeds(stream)
    assert restart_to_end(run).status == "succeeded"
    assert delivered(solution) == ["a,1", "b,2"]


def test_a_stop_during_the_last_commit_starts_no_further_date(solution, monkeypatch):
    stream = usage_stream(solution, incremental(), "a,one")
    succeeds(stream, date(2024, 1, 1))
    deliver(solution, "b,two", name="later")
    succeeds(stream, date(2024, 1, 2))
    mend("a", quantity="1")
    mend("b", quantity="2")
    run, commit = queue(), stages.commit

    def stopped(*arguments, **options):
        monkeypatch.undo()
        operations.stop(run, by=COMMAND_LINE)
        commit(*arguments, **options)

    monkeypatch.setattr(stages, "commit", stopped)
    assert finish(run) == Run.objects.first()
    assert (run.status, states()) == ("stopped", [("a", "resolved"), ("b", "open")])
    restart_to_end(run)
    assert delivered(solution) == ["a,1", "b,2"]


def test_a_references_record_is_read_again_although_there_is_no_new_input(solution):
    prices = write(solution, "prices.csv", "id,price\na,1\nz,dear\n")
    succeeds(usage_stream(solution, with_reference({"columns": {"price": "integer"}}), "a,1"))
    assert reprocess().rejected == 1
    assert states() == [("z", "open")]
    prices.write_text("id,price\na,1\nz,9\n")
    reprocess()
    assert states() == [("z", "resolved")]
    assert delivered(solution) == ["a,1"]


@pytest.mark.parametrize("ending", ["csv", "jsonl", "json", "parquet", "xlsx", "jsonl.gz"])
@pytest.mark.parametrize("read", ["all", "new"])
def test_reprocessing_that_delivers_nothing_does_not_trouble_the_next_stream(solution, ending, read):
    succeeds(usage_stream(solution, incremental(target=f"out/{{run}}.{ending}"), "a,1", "b,two"))
    reprocess(everything())
    source = {"path": f"out/*.{ending}", "read": read}
    run = succeeds(add_stream(solution, "Next", pipeline(source, target="next/{run}.csv")))
    assert delivered(solution, "next/*.csv") == ["a,1"]
    assert not run.events.filter(level="warning")
    assert len(list(solution.folder.glob("out/[!.]*"))) == 1


def test_home_and_the_mail_tell_of_later_streams_that_failed_after_reprocessing(solution, admin_client):
    stream = usage_stream(solution, incremental(), "a,one")
    invoice = add_stream(solution, "Invoice", shell("test -e mended"))
    create_group(solution, "Nightly", [stream, invoice], by=COMMAND_LINE)
    succeeds(stream)
    mend("a", quantity="1")
    run = finish(queue(later_streams=True))
    assert "the later streams have not all run" in read(admin_client, "/admin/")
    assert notices.of_event(run.events.last(), "failed").headline == '"Nightly" (reprocess) failed at "Invoice"'
    write(solution, "mended", "")
    restart_to_end(run)
    assert "later streams" not in read(admin_client, "/admin/")
