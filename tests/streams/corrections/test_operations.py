from datetime import date
from decimal import Decimal

import pytest

from streams.corrections import operations
from streams.corrections.models import Change
from streams.definitions.access import COMMAND_LINE
from streams.definitions.errors import Forbidden, Invalid, Refused
from streams.definitions.models import Activity, Role
from streams.definitions.streams import change_stream, delete_stream, rename_job
from streams.runs.models import Run
from streams.runs.pruning import prune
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
from tests.support import add_stream, load, shell, succeeds


@pytest.fixture
def stream(solution):
    stream = usage_stream(solution, incremental(POSITIVE), "a,-1", "b,-2")
    succeeds(stream, date(2026, 3, 7))
    return stream


def quantities():
    return [each.record["quantity"] for each in everything()]


def test_the_original_and_every_change_are_kept_with_who_made_it(stream, member):
    mend("a", member(Role.OPERATOR, "olga"), quantity="5")
    mend("a", member(Role.EDITOR, "ed"), quantity="6", id="a")
    mend("a", quantity="6")

    assert entry("a").original == {"id": "a", "quantity": "-1"}
    assert [(change.actor, change.before, change.after) for change in entry("a").changes.all()] == [
        ("olga", {"quantity": "-1"}, {"quantity": "5"}),
        ("ed", {"quantity": "5"}, {"quantity": "6"}),
    ]
    latest = Activity.objects.first()
    assert (latest.actor, latest.action, latest.after["record"]) == ("ed", "corrected", {"quantity": "6"})


def test_values_from_json_become_exact_text(stream):
    given = [(Decimal("12345678901234567.89"), "12345678901234567.89"), (1e16, "1" + "0" * 16), (True, "true")]
    for value, text in [*given, (None, None), ("a\0b", "a\0b")]:
        mend("a", quantity=value)
        assert entry("a").record["quantity"] == text


def test_a_bad_edit_names_its_cause_and_changes_nothing(stream):
    for changes, cause in [
        ({"quantity": "1", "amount": "1"}, "record.amount: The record has no such field"),
        ({"quantity": [1]}, "record.quantity: A value is text"),
        ({"quantity": "\ud800"}, "surrogate"),
    ]:
        with pytest.raises(Invalid, match=cause):
            operations.edit(entry("a"), changes, by=COMMAND_LINE)
    with pytest.raises(Invalid, match="Say why"):
        operations.discard(everything(), " ", by=COMMAND_LINE)
    assert (quantities(), Change.objects.count()) == (["-1", "-2"], 0)


def test_an_edit_of_a_record_that_has_changed_meanwhile_is_refused(stream):
    seen = entry("a").revision
    mend("a", quantity="5")
    with pytest.raises(Refused, match="while you were editing"):
        operations.edit(entry("a"), {"quantity": "6"}, by=COMMAND_LINE, based_on=seen)


def test_an_expression_sees_typed_fields_and_the_business_date_and_is_previewed_first(stream):
    expression = "abs(quantity) + day($date)"
    preview = operations.preview_field(everything(), "quantity", expression=expression, by=COMMAND_LINE)
    assert ([each.values["quantity"] for each in preview], quantities()) == (["8", "9"], ["-1", "-2"])

    assert operations.set_field(everything(), "quantity", expression=expression, by=COMMAND_LINE) == 2
    assert quantities() == ["8", "9"]


def test_an_expression_that_fails_for_one_record_changes_none(stream):
    with pytest.raises(Refused, match="Division by zero"):
        operations.set_field(everything(), "quantity", expression="10 // (quantity + 2)", by=COMMAND_LINE)
    assert quantities() == ["-1", "-2"]


def test_a_bulk_edit_does_not_overwrite_what_changed_while_it_was_computed(stream, monkeypatch):
    compute = operations._edits

    def slowly(*arguments):
        edits = compute(*arguments)
        mend("b", quantity="7")
        return edits

    monkeypatch.setattr(operations, "_edits", slowly)
    with pytest.raises(Refused, match="changed meanwhile"):
        operations.set_field(everything(), "quantity", value="1", by=COMMAND_LINE)
    assert quantities() == ["-1", "7"]


def test_malformed_lines_are_mended_in_bulk(solution):
    succeeds(usage_stream(solution, incremental(), "a,1,000", "b,2,000"))
    operations.set_field(everything(), "raw", expression="replace(raw, ',000', '000')", by=COMMAND_LINE)
    reprocess()
    assert delivered(solution) == ["a,1000", "b,2000"]


def test_only_operators_correct_and_outsiders_see_nothing(stream, member):
    viewer = member(Role.VIEWER)
    for attempt in (
        lambda: mend("a", viewer, quantity="1"),
        lambda: operations.preview_field(everything(), "quantity", expression="1", by=viewer),
        lambda: operations.set_field(everything(), "quantity", value="1", by=viewer),
        lambda: operations.discard(everything(), "No", by=viewer),
        lambda: operations.reopen(everything(), by=viewer),
        lambda: operations.reprocess(everything(), by=viewer),
    ):
        with pytest.raises(Forbidden):
            attempt()
    assert operations.select([entry("a").pk], by=viewer).count() == 1
    with pytest.raises(Invalid, match="There is no correction"):
        operations.select([entry("a").pk], by=member(None))


def test_a_selection_holds_the_records_of_one_stream(solution, stream):
    succeeds(add_stream(solution, "Other", incremental(POSITIVE, target="other/{run}.csv")))
    with pytest.raises(Refused, match="different streams"):
        queue()


def test_a_stream_or_element_with_open_corrections_cannot_be_deleted(stream):
    with pytest.raises(Refused, match=r"open corrections \(2\)"):
        delete_stream(stream, by=COMMAND_LINE)
    for definition in (incremental(), shell("true")):
        with pytest.raises(Refused, match='"validate" has open corrections'):
            change_stream(stream, definition, by=COMMAND_LINE)
    with pytest.raises(Invalid, match='"validate" has open corrections'):
        load(streams=[{"name": "Usage", **incremental()}], on_conflict="replace")

    operations.discard(everything(), "Test data", by=COMMAND_LINE)
    change_stream(stream, incremental(), by=COMMAND_LINE)
    with pytest.raises(Refused, match='no longer has the element "validate"'):
        operations.reopen(everything(), by=COMMAND_LINE)
    delete_stream(stream, by=COMMAND_LINE)
    assert states() == []


def test_renaming_keeps_corrections(solution, stream):
    rename_job(stream, "Calls", by=COMMAND_LINE)
    change_stream(stream, incremental({**POSITIVE, "id": "positive"}), by=COMMAND_LINE)
    mend("a", quantity="1")
    reprocess(only("a"))
    assert (delivered(solution), entry("b").element) == (["a,1"], "positive")


def test_open_corrections_outlive_their_pruned_run(solution, stream, settings):
    settings.KEEP_DAYS = -1
    prune()
    assert not Run.objects.exists()
    mend("a", quantity="1")
    reprocess()
    assert delivered(solution) == ["a,1"]


def test_search_finds_values_reasons_and_files(solution, stream):
    deliver(solution, '"Müller ""50%""",x', name="second")
    succeeds(stream)
    found = {text: everything().search(text).count() for text in ('müller "50%"', "%", "POSITIVE", "second", "\0")}
    assert found == {'müller "50%"': 1, "%": 1, "POSITIVE": 2, "second": 1, "\0": 0}
