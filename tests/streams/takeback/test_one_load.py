from datetime import date, timedelta

import pytest
from django.utils import timezone

from streams.corrections import operations as corrections
from streams.corrections.models import Correction
from streams.definitions.access import COMMAND_LINE
from streams.definitions.errors import Forbidden, Invalid, Refused
from streams.definitions.models import Activity, Role
from streams.runs import accounts
from streams.runs import operations as runs
from streams.runs.models import KeyBatch, LedgerLine, Run
from streams.takeback import aside, ledgers, operations
from streams.takeback.models import KeptAside, Trace
from tests.streams.corrections.support import (
    POSITIVE,
    deliver,
    delivered,
    entry,
    incremental,
    mend,
    only,
    reprocess,
    states,
    whole,
)
from tests.streams.takeback.support import ask, findings, ledger, loads, step_of, take_back, usage
from tests.support import add_stream, finish, log_of, run_to_end, succeeds

MARCH = date(2026, 3, 1)


def test_the_right_file_loads_under_the_same_name_as_if_the_wrong_one_had_never_come(solution):
    stream = usage(solution)
    loads(stream, "first", "a,1")
    wrong = loads(stream, "second", "b,200", "c,-3")
    assert findings(wrong).goes == [
        f'"out/{wrong.pk}.csv" (1 record), kept aside for 30 days.',
        'The keys that "deduplicate" remembers from it.',
        "1 correction.",
    ]
    take_back(wrong)
    assert (delivered(solution), states(), KeyBatch.objects.count()) == (["a,1"], [], 1)
    assert step_of(succeeds(stream)).counts["read"] == 0
    loads(stream, "second", "b,2", "c,3")
    assert delivered(solution) == ["a,1", "b,2", "c,3"]


def test_a_wrong_file_stays_skipped_under_any_name_until_an_operator_has_it_read(solution):
    stream = usage(solution)
    take_back(loads(stream, "wrong", "a,1"))
    assert "which was taken back" in log_of(loads(stream, "resent", "a,1"))
    assert delivered(solution) == []
    ledgers.read_again(LedgerLine.objects.get(name="in/wrong.csv"), by=COMMAND_LINE)
    succeeds(stream)
    assert delivered(solution) == ["a,1"]
    with pytest.raises(Refused, match="is loaded"):
        ledgers.read_again(LedgerLine.objects.get(name="in/wrong.csv"), by=COMMAND_LINE)


def test_the_whole_file_is_read_after_its_truncated_start_was_taken_back(solution):
    definition = incremental()
    definition["sources"][0]["reuses_names"] = True
    stream = add_stream(solution, "Usage", definition)
    take_back(loads(stream, "daily", "a,1"))
    loads(stream, "daily", "a,1", "b,2")
    assert delivered(solution) == ["a,1", "b,2"]


def test_of_several_files_the_wrong_one_must_be_named_and_the_others_are_loaded_again(solution):
    stream = usage(solution)
    deliver(solution, "a,1", name="good")
    run = loads(stream, "wrong", "b,2", day=MARCH)
    deliver(solution, "c,3", name="arrived since")
    with pytest.raises(Invalid, match="Say which were wrong"):
        ask(run)
    with pytest.raises(Invalid, match="not among"):
        ask(run, wrong=["in/other.csv"])
    take_back(run, wrong=["in/wrong.csv"])
    assert delivered(solution) == ["a,1"]
    assert (Run.objects.first().purpose, Run.objects.first().business_date) == ("reload", MARCH)
    assert ledger() == {"in/good.csv": "seen", "in/wrong.csv": "taken_back"}


def test_good_input_can_wait_for_the_next_run(solution):
    stream = usage(solution)
    take_back(loads(stream, "good", "a,1"), wrong=[], reload=False)
    assert (delivered(solution), ledger()) == ([], {"in/good.csv": "approved"})
    succeeds(stream)
    assert delivered(solution) == ["a,1"]


@pytest.mark.parametrize("fate", [lambda file: file.unlink(), lambda file: file.write_text("id,quantity\nz,9\n")])
def test_nothing_goes_while_a_good_file_could_not_be_read_again(solution, fate):
    deliver(solution, "a,1", name="good")
    run = loads(usage(solution), "wrong", "b,2")
    fate(solution.folder / "in/good.csv")
    with pytest.raises(Refused, match=r'"in/good\.csv".*has gone or changed'):
        ask(run, wrong=["in/wrong.csv"], accept_irreversible=True)
    assert delivered(solution) == ["a,1", "b,2"]


def test_a_reload_fails_if_its_file_goes_at_the_last_moment(solution):
    undoing = ask(loads(usage(solution), "good", "a,1"), wrong=[])
    (solution.folder / "in/good.csv").unlink()
    finish(undoing)
    reload = Run.objects.first()
    assert '"in/good.csv" was to be read again' in reload.detail
    ledgers.skip(LedgerLine.objects.get(), by=COMMAND_LINE)
    runs.restart(reload, by=COMMAND_LINE)
    assert finish(reload).status == "succeeded"


def test_what_was_reprocessed_goes_too_and_other_loads_corrections_are_delivered_again(solution):
    stream = usage(solution)
    loads(stream, "good", "a,-1")
    wrong = loads(stream, "wrong", "b,-2")
    mend("a", quantity="1")
    mend("b", quantity="2")
    reprocess()
    take_back(wrong)
    assert (delivered(solution), states()) == (["a,1"], [("a", "resolved")])


def test_taking_back_a_reprocessing_opens_its_entries_again(solution):
    loads(usage(solution), "good", "a,x", "b,-2")
    mend("a", quantity="-1")
    mend("b", quantity="20")
    run = reprocess()
    assert entry("a").element == "validate"
    take_back(run)
    assert (delivered(solution), states(), entry("a").element) == ([], [("a", "open"), ("b", "open")], "in")
    mend("b", quantity="2")
    reprocess(only("b"))
    assert delivered(solution) == ["b,2"]


def test_edits_and_discards_of_good_records_outlast_their_reload(solution):
    stream = usage(solution)
    deliver(solution, "a,x", "b,-2", "c,-3", "d,-4", name="good")
    run = loads(stream, "wrong", "w,1")
    mend("a", quantity="-1")
    reprocess(only("a"))
    mend("a", quantity="1")
    reprocess(only("a"))
    mend("b", quantity="2")
    corrections.discard(only("c"), "Test call", by=COMMAND_LINE)
    take_back(run, wrong=["in/wrong.csv"])
    assert delivered(solution) == ["a,1"]
    assert dict(states()) == {"a": "resolved", "b": "open", "c": "discarded", "d": "open"}
    assert entry("b").record["quantity"] == "2"


def test_an_overwritten_file_cannot_be_undone_and_that_must_be_accepted(solution):
    run = loads(add_stream(solution, "Usage", whole(POSITIVE)), "usage", "a,1", "b,-1")
    with pytest.raises(Invalid, match=r'"out/all\.csv" \(1 record\): overwritten'):
        ask(run)
    assert "Not undone (overwritten)" in log_of(take_back(run, accept_irreversible=True))
    assert (delivered(solution), Correction.objects.count()) == (["a,1"], 0)


def test_a_file_that_someone_has_collected_is_reported(solution):
    run = loads(usage(solution, target="out/{run}-{id}.csv"), "wrong", *(f"r{n},1" for n in range(25)))
    (solution.folder / f"out/{run.pk}-r7.csv").unlink()
    with pytest.raises(Invalid, match="1 of 25 collected or deleted since"):
        ask(run)
    take_back(run, accept_irreversible=True)
    assert delivered(solution) == []


def test_files_are_kept_aside_for_30_days(solution):
    run = loads(usage(solution, target="out/{id}/{run}.csv"), "wrong", "a,1", "b,2")
    take_back(run)
    aside.purge()
    kept = sorted(path.relative_to(solution.folder).as_posix() for path in solution.folder.glob("out/*/*"))
    assert kept == [f"out/a/.{run.pk}.csv.taken-back", f"out/b/.{run.pk}.csv.taken-back"]
    assert KeptAside.objects.get().until - timezone.now() > timedelta(days=29, hours=23)
    KeptAside.objects.update(until=timezone.now())
    aside.purge()
    assert (list(solution.folder.glob("out/*/*")), KeptAside.objects.count()) == ([], 0)


def test_it_is_recorded_and_the_totals_no_longer_count_it(solution):
    stream = usage(solution)
    loads(stream, "good", "a,1", day=MARCH)
    wrong = loads(stream, "wrong", "b,2", "c,3", day=MARCH)
    undoing = take_back(wrong)
    assert accounts.days_of(accounts.audited_steps(stream)) == [accounts.Day(MARCH, 1, 1, 0, 0, 1)]
    assert (step_of(wrong).outcome, step_of(undoing).counts) == ("taken back", {"removed": 2})
    wrong.refresh_from_db()
    assert wrong.detail == f'"Usage": Taken back by command line in run {undoing.pk}: Wrong file.'
    recorded = Activity.objects.filter(action__contains="back").order_by("pk")
    assert [(each.action, each.after["reason"]) for each in recorded] == [
        ("asked to take back", "Wrong file"),
        ("took back", "Wrong file"),
    ]


def test_it_needs_a_reason_an_operator_and_a_load_and_is_done_once(solution, member):
    stream = usage(solution)
    run = loads(stream, "wrong", "a,1")
    with pytest.raises(Invalid, match="Say why"):
        operations.take_back(step_of(run), " ", by=COMMAND_LINE)
    with pytest.raises(Forbidden):
        operations.take_back(step_of(run), "Wrong", by=member(Role.VIEWER))
    with pytest.raises(Refused, match="nothing to take back"):
        ask(succeeds(stream))
    assert Trace.objects.count() == 1
    undoing = ask(run)
    with pytest.raises(Refused, match="still going on"):
        ask(run)
    finish(undoing)
    with pytest.raises(Refused, match=f"was taken back in run {undoing.pk}"):
        ask(run)
    with pytest.raises(Refused, match="cannot be taken back"):
        ask(undoing)
    (solution.folder / "in/broken.csv").write_text("other,columns\n1,2\n")
    with pytest.raises(Refused, match=r'status of "Usage" is failed'):
        ask(run_to_end(stream))


def test_split_files_that_a_wrong_load_removed_are_reported(solution):
    stream = add_stream(solution, "Split", whole(POSITIVE, target="out/{id}.csv"))
    loads(stream, "usage", "a,1")
    [line] = findings(loads(stream, "usage", "a,-1")).stays
    assert line.startswith('"out/a.csv" (0 records): overwritten')
