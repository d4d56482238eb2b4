from datetime import date

import pytest

from streams.corrections import operations
from streams.definitions.access import COMMAND_LINE
from streams.definitions.errors import Refused
from streams.definitions.streams import change_stream
from streams.runs.models import Event
from streams.runs.staging import Staging
from tests.streams.corrections.support import (
    POSITIVE,
    deliver,
    delivered,
    entry,
    everything,
    mend,
    only,
    queue,
    reprocess,
    states,
    usage_stream,
    whole,
)
from tests.support import add_stream, load, succeeds

MARCH, APRIL = date(2026, 3, 1), date(2026, 4, 1)


@pytest.fixture
def stream(solution):
    stream = usage_stream(solution, whole(POSITIVE), "a,1", "b,two")
    succeeds(stream)
    return stream


@pytest.fixture
def meanwhile(monkeypatch):
    """Does something once, after the next step has read its records and before it commits."""

    def arrange(action):
        commit = Staging.commit

        def late_commit(staging, plans):
            monkeypatch.setattr(Staging, "commit", commit)
            action()
            commit(staging, plans)

        monkeypatch.setattr(Staging, "commit", late_commit)

    return arrange


def test_a_record_that_is_still_bad_is_not_queued_twice(solution, stream):
    deliver(solution, "z,9", "a,1", "b,two")
    succeeds(stream)
    reprocess()
    assert (states(), entry("b").line) == ([("b", "open")], 4)
    assert Event.objects.filter(kind="new_corrections").count() == 1


def test_a_correction_stands_in_every_later_run(solution, stream):
    mend("b", quantity="2")
    reprocess()
    assert (delivered(solution), states()) == (["a,1", "b,2"], [("b", "resolved")])

    deliver(solution, "b,two", "c,3")
    assert succeeds(stream).rejected == 0
    assert delivered(solution) == ["b,2", "c,3"]


def test_an_ordinary_run_applies_a_correction_too(solution, stream):
    mend("b", quantity="2")
    succeeds(stream)
    assert (delivered(solution), states()) == (["a,1", "b,2"], [("b", "resolved")])


def test_a_discard_stands_until_it_is_reopened(solution, stream):
    operations.discard(everything(), "A total", by=COMMAND_LINE)
    assert (succeeds(stream).rejected, states()) == (0, [("b", "discarded")])

    operations.reopen(everything(), by=COMMAND_LINE)
    assert (succeeds(stream).rejected, states()) == (1, [("b", "open")])


def test_identical_records_are_entries_of_their_own(solution):
    succeeds(usage_stream(solution, whole(), "b,two", "b,two"))
    first, second = everything()
    operations.edit(first, {"quantity": "2"}, by=COMMAND_LINE)
    operations.edit(second, {"quantity": "22"}, by=COMMAND_LINE)
    reprocess()
    assert delivered(solution) == ["b,2", "b,22"]


def test_a_standing_correction_that_turns_bad_is_open_again(solution):
    stream = usage_stream(solution, whole(POSITIVE), "b,-2")
    succeeds(stream)
    mend("b", quantity="2")
    reprocess()
    stricter = {"kind": "validate", "rules": [{"check": "quantity > 5", "message": "Too small"}]}
    change_stream(stream, whole(stricter), by=COMMAND_LINE)

    succeeds(stream)
    assert states() == [("b", "open")]
    assert "Too small" in entry("b").reason


def test_an_entry_closes_when_a_run_without_its_record_overwrites_the_output(solution, stream):
    deliver(solution, "a,1")
    succeeds(stream)
    assert states() == [("b", "resolved")]

    deliver(solution, "b,two")
    succeeds(stream)
    assert states() == [("b", "open")]


@pytest.mark.parametrize("target", ["out/{date}.csv", "out/{run}.csv"])
def test_an_entry_stays_open_while_an_output_lacks_its_record(solution, target):
    stream = add_stream(solution, "Usage", whole(source="in/{date}.csv", target=target))
    deliver(solution, "a,1", "b,two", name=MARCH)
    deliver(solution, "c,3", name=APRIL)
    succeeds(stream, MARCH)
    succeeds(stream, APRIL)
    assert states() == [("b", "open")]

    mend("b", quantity="2")
    run = reprocess()
    assert delivered(solution, target.format(date=MARCH, run=run.pk)) == ["a,1", "b,2"]
    assert states() == [("b", "resolved")]


def test_a_record_that_several_dates_lack_is_delivered_to_each(solution):
    stream = add_stream(solution, "Usage", whole(source="in/{date}.csv", target="out/{date}.csv"))
    for day in (MARCH, APRIL):
        deliver(solution, "b,two", name=day)
        succeeds(stream, day)
    reprocess()
    assert (states(), entry("b").business_dates) == ([("b", "open")], [MARCH, APRIL])

    mend("b", quantity="2")
    reprocess()
    assert (delivered(solution), states()) == (["b,2", "b,2"], [("b", "resolved")])


def test_reprocessing_does_not_put_an_older_day_over_a_newer_one(solution):
    stream = add_stream(solution, "Usage", whole(source="in/{date}.csv"))
    for day in (MARCH, APRIL):
        deliver(solution, f"{day:%b},1", "b,two", name=day)
        succeeds(stream, day)
    mend("b", quantity="2")
    reprocess()
    assert delivered(solution) == ["Apr,1", "b,2"]


def test_an_edit_made_while_a_step_runs_is_not_taken_for_delivered(solution, stream, meanwhile):
    mend("b", quantity="2")
    meanwhile(lambda: mend("b", quantity="3"))
    succeeds(stream)
    assert (delivered(solution), states()) == (["a,1", "b,2"], [("b", "open")])

    reprocess()
    assert delivered(solution) == ["a,1", "b,3"]


def test_an_element_renamed_while_a_step_runs_keeps_its_entries(solution, stream, meanwhile):
    deliver(solution, "c,0")
    succeeds(stream)
    deliver(solution, "c,0", "d,0")
    meanwhile(lambda: change_stream(stream, whole({**POSITIVE, "id": "positive"}), by=COMMAND_LINE))
    succeeds(stream)
    assert [each.element for each in everything().unsettled()] == ["positive", "positive"]

    mend("d", quantity="4")
    reprocess(only("d"))
    assert delivered(solution) == ["d,4"]


def test_a_stream_with_a_repeat_target_cannot_be_reprocessed(solution):
    load(connections=[{"name": "books", "url": "sqlite:///books.db"}])
    table = {"kind": "sql", "connection": "books", "table": "usage", "mode": "append", "repeat": True}
    succeeds(usage_stream(solution, whole(target=table), "a,1", "b,two"))
    with pytest.raises(Refused, match='"out" has `repeat`'):
        queue()


def test_an_output_that_all_dates_share_ends_up_with_the_latest_records(solution):
    definition = whole(source="in/{date}.csv", target="out/{date}.csv")
    definition["targets"].append({"id": "latest", "kind": "file", "path": "latest.csv"})
    definition["links"].append({"from": "in", "to": "latest"})
    stream = add_stream(solution, "Usage", definition)
    deliver(solution, "a,1", "b,two", name=MARCH)
    deliver(solution, "c,3", name=APRIL)
    succeeds(stream, MARCH)
    succeeds(stream, APRIL)

    mend("b", quantity="2")
    reprocess()
    assert (delivered(solution), delivered(solution, "latest.csv")) == (["a,1", "b,2", "c,3"], ["c,3"])
