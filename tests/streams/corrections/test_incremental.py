from datetime import date

import pytest

from streams.corrections import operations
from streams.corrections.models import Change
from streams.definitions.access import COMMAND_LINE
from streams.definitions.errors import Refused
from streams.definitions.streams import change_stream
from streams.engine.contract import StepFailure
from streams.runs import operations as runs
from streams.runs import stages
from streams.runs.models import Event, LedgerLine, Run
from tests.streams.corrections.support import (
    POSITIVE,
    deliver,
    delivered,
    entry,
    everything,
    incremental,
    mend,
    only,
    queue,
    reprocess,
    states,
    usage_stream,
)
from tests.support import (
    add_group,
    finish,
    restart_to_end,
    rows,
    run_to_end,
    shell,
    statuses,
    succeeds,
    work,
    write,
)

MARCH, APRIL, MAY = (date(2026, month, 1) for month in (3, 4, 5))
LOOKUP = {"id": "names", "kind": "lookup", "reference": "known", "on": ["id"]}


def with_reference(definition):
    definition["sources"].append({"id": "known", "kind": "file", "path": "known.csv"})
    definition["links"].append({"from": "known", "to": "names"})
    return definition


@pytest.fixture
def mended(solution):
    """One record is delivered, and one corrected. Without known.csv the stream fails."""
    write(solution, "known.csv", "id,name\na,Ann\nb,Bob\n")
    stream = usage_stream(solution, with_reference(incremental(LOOKUP)), "a,1", "b,two")
    succeeds(stream)
    mend("b", quantity="2")
    return stream


def test_a_reject_is_stored_with_its_reason_file_line_run_and_step(solution):
    run = succeeds(usage_stream(solution, incremental(POSITIVE), "a,1", "b,two", "c,-3"), MARCH)

    b, c = everything()
    assert (b.element, b.field, b.file, b.line) == ("in", "quantity", "in/usage.csv", 3)
    assert "two" in b.reason
    assert (c.element, c.line, c.record) == ("validate", 4, {"id": "c", "quantity": "-3"})
    assert (c.business_date, c.run_number, c.step_number) == (MARCH, run.pk, run.steps.get().pk)
    event = Event.objects.get(kind="new_corrections")
    assert (event.message, event.unannounced) == ('"Usage" has 2 rejected records to correct.', True)


def test_a_step_that_fails_stores_no_rejects_until_they_are_accepted(solution):
    run = run_to_end(usage_stream(solution, incremental(max_rejects=0), "a,1", "b,two"))
    assert (run.status, states()) == ("failed", [])

    restart_to_end(run, accept_rejects=True)
    assert states() == [("b", "open")]


def test_d7_two_of_a_hundred_corrected_and_reprocessed_twice_give_a_hundred(solution):
    good = [f"{number},1" for number in range(98)]
    stream = usage_stream(solution, incremental(POSITIVE), *good, "x,one", "y,0")
    succeeds(stream)
    ledger = list(LedgerLine.objects.values())
    deliver(solution, "later,1", name="later")
    mend("x", quantity="1")
    mend("y", quantity=1)

    run = reprocess()
    with pytest.raises(Refused, match="resolved already"):
        queue()

    assert delivered(solution) == sorted([*good, "x,1", "y,1"])
    assert list(LedgerLine.objects.values()) == ledger
    deliveries = Change.objects.filter(action="delivered").values_list("run_number", "step_number")
    assert list(deliveries) == [(run.pk, run.steps.get().pk)] * 2
    succeeds(stream)
    assert len(delivered(solution)) == 101


def test_v1_leading_zeros_and_long_ids_pass_through_a_correction(solution):
    succeeds(usage_stream(solution, incremental(POSITIVE), "00420,x", "12345678901234567890,-1"))
    operations.set_field(everything(), "quantity", expression="length(id)", by=COMMAND_LINE)
    reprocess()
    assert delivered(solution) == ["00420,5", "12345678901234567890,20"]


def test_a_mended_reference_needs_no_edit_and_the_reject_limit_does_not_apply(solution):
    write(solution, "known.csv", "id,name\na,Ann\n")
    stream = usage_stream(solution, with_reference(incremental(LOOKUP)), "a,1", "b,2", "c,3")
    succeeds(stream)
    change_stream(stream, {**stream.definition, "max_rejects": 0}, by=COMMAND_LINE)
    write(solution, "known.csv", "id,name\na,Ann\nb,Bob\n")

    reprocess()
    assert [row["name"] for row in rows(solution, "out/*.csv")] == ["Ann", "Bob"]
    assert states() == [("b", "resolved"), ("c", "open")]


def test_a_record_that_fails_again_stays_one_entry_with_its_new_reason(solution):
    succeeds(usage_stream(solution, incremental(POSITIVE), "b,two"))
    mend("b", quantity="-2")
    reprocess()

    again = everything().get()
    assert (again.status, again.element, again.line) == ("open", "validate", 2)
    assert "must be positive" in again.reason
    assert again.original == {"id": "b", "quantity": "two"}
    assert Event.objects.filter(kind="new_corrections").count() == 1

    mend("b", quantity="2")
    reprocess()
    assert delivered(solution) == ["b,2"]
    assert [change.action for change in again.changes.all()] == ["edited", "rejected", "edited", "delivered"]


def test_a_record_that_branches_reaches_each_target_once(solution):
    definition = incremental(POSITIVE)
    small = {"id": "small", "kind": "validate", "rules": [{"check": "quantity between 1 and 9", "message": "Too big"}]}
    definition["processes"].append(small)
    definition["targets"] += [
        {"id": f"{to}_out", "kind": "file", "path": f"{to}/{{run}}.csv"} for to in ("all", "small")
    ]
    links = [("in", "all_out"), ("in", "small"), ("small", "small_out")]
    definition["links"] += [{"from": origin, "to": to} for origin, to in links]
    succeeds(usage_stream(solution, definition, "b,two"))
    mend("b", quantity="-2")
    reprocess()

    first, branch = everything()
    assert ({first.element, branch.element}, branch.parent_number) == ({"validate", "small"}, first.pk)
    operations.set_field(everything(), "quantity", value="2", by=COMMAND_LINE)
    reprocess()
    assert [delivered(solution, f"{to}/*.csv") for to in ("all", "out", "small")] == [["b,-2"], ["b,2"], ["b,2"]]


def test_a_malformed_line_is_edited_as_text_even_when_its_file_has_gone(solution):
    succeeds(usage_stream(solution, incremental(), "a,1", "b,2,3"))
    (solution.folder / "in/usage.csv").unlink()
    line = everything().get()
    assert (line.raw, line.record) == ("b,2,3", {})

    operations.edit(line, {"raw": "b,23"}, by=COMMAND_LINE)
    reprocess()
    assert delivered(solution) == ["a,1", "b,23"]


def test_each_business_date_gets_a_run_of_its_own_oldest_first(solution):
    stream = usage_stream(solution, incremental(target="out/{date}/{run}.csv"), "april,x")
    succeeds(stream, APRIL)
    deliver(solution, "march,x", name="march")
    succeeds(stream, MARCH)
    operations.set_field(everything(), "quantity", value="1", by=COMMAND_LINE)

    assert reprocess().business_date == MARCH
    assert [run.business_date for run in Run.objects.filter(purpose="reprocess").order_by("pk")] == [MARCH, APRIL]
    assert [delivered(solution, f"out/{day}/*.csv") for day in (MARCH, APRIL)] == [["march,1"], ["april,1"]]


def test_a_failure_unlocks_later_dates_too_and_a_restart_goes_through_all(solution, mended):
    deliver(solution, "a,three", name="march")
    succeeds(mended, MARCH)
    mend("a", quantity="3")
    known = (solution.folder / "known.csv").rename(solution.folder / "away")

    run = finish(queue())
    assert (run.status, states()) == ("failed", [("b", "open"), ("a", "open")])

    known.rename(solution.folder / "known.csv")
    runs.restart(run, by=COMMAND_LINE)
    assert states() == [("b", "queued"), ("a", "queued")]
    work()
    assert delivered(solution) == ["a,1", "a,3", "b,2"]


def test_queued_records_are_locked_until_the_run_is_cancelled(mended):
    run = queue()
    for attempt in (
        lambda: mend("b", quantity="3"),
        lambda: operations.set_field(everything(), "quantity", value="3", by=COMMAND_LINE),
        lambda: operations.discard(everything(), "No", by=COMMAND_LINE),
        queue,
    ):
        with pytest.raises(Refused, match="locked"):
            attempt()

    runs.cancel(run, by=COMMAND_LINE)
    assert states() == [("b", "open")]


def test_a_failed_run_cannot_deliver_what_a_later_one_has(solution, mended):
    known = (solution.folder / "known.csv").rename(solution.folder / "away")
    failed = finish(queue())
    known.rename(solution.folder / "known.csv")
    reprocess()

    with pytest.raises(Refused, match="since been discarded, delivered"):
        restart_to_end(failed)
    assert delivered(solution) == ["a,1", "b,2"]


def test_records_stay_delivered_when_the_run_fails_after_the_point_of_no_return(solution, mended, monkeypatch):
    def out_of_reach(*arguments, **options):
        raise StepFailure("The target is out of reach.")

    with monkeypatch.context() as patch:
        patch.setattr(stages, "commit", out_of_reach)
        run = finish(queue())
    assert (run.status, states(), delivered(solution)) == ("failed", [("b", "resolved")], ["a,1"])

    assert restart_to_end(run).status == "succeeded"
    assert delivered(solution) == ["a,1", "b,2"]


def test_a_busy_stream_refuses_and_locks_nothing(mended):
    runs.start(mended, by=COMMAND_LINE)
    with pytest.raises(Refused, match="already queued"):
        queue()
    assert states() == [("b", "open")]


def test_a_discarded_record_is_not_delivered_unless_it_is_reopened(solution):
    succeeds(usage_stream(solution, incremental(), "a,x", "b,x"))
    operations.set_field(everything(), "quantity", value="1", by=COMMAND_LINE)
    operations.discard(only("a"), "A test call", by=COMMAND_LINE)
    reprocess()
    assert (delivered(solution), entry("a").changes.last().note) == (["b,1"], "A test call")

    with pytest.raises(Refused, match="Only discarded"):
        operations.reopen(only("b"), by=COMMAND_LINE)
    operations.reopen(only("a"), by=COMMAND_LINE)
    reprocess()
    assert delivered(solution) == ["a,1", "b,1"]


@pytest.mark.parametrize("later", [False, True])
def test_the_later_streams_of_a_group_run_too_if_asked(solution, later):
    deliver(solution, "b,two")
    group = add_group(solution, "Nightly", Fetch=shell("true"), Usage=incremental(), Send=shell("true"))
    succeeds(group, MAY)
    mend("b", quantity="2")

    run = reprocess(later_streams=later)
    assert (run.name, list(statuses(run))) == (("Nightly", ["Usage", "Send"]) if later else ("Usage", ["Usage"]))
    assert (run.business_date, delivered(solution)) == (MAY, ["b,2"])
