import pytest

from streams.engine.contract import StepFailure, Tally
from tests.streams.engine.support import chain

NUMBERS = {"path": "in.csv", "columns": {"n": "integer"}}


def test_only_records_for_which_the_condition_is_true_pass(engine, any_size):
    engine.write("in.csv", "id,n\na,3\nb,0\nc,\nd,-1\ne,7\nf,1\n")
    outcome = engine.run(chain(NUMBERS, {"kind": "filter", "where": "n > 0"}))
    assert engine.column("id") == ["a", "e", "f"]
    assert outcome.tallies["filter"] == Tally(entered=6, out=3, filtered=3)
    assert outcome.counts == {"read": 6, "rejected": 0, "written": 3}


def test_a_record_that_makes_the_condition_fail_is_rejected(engine):
    engine.write("in.csv", "id,n\na,5\nb,0\nc,20\n")
    outcome = engine.run(chain(NUMBERS, {"kind": "filter", "where": "10 // n > 0"}, max_rejects=1))
    assert outcome.tallies["filter"] == Tally(entered=3, out=1, filtered=1, rejected=1)
    assert outcome.rejects[0].reason == 'The condition could not be computed where n is "0". Division by zero.'


def test_a_condition_may_use_no_column(engine):
    engine.write("in.csv", "n\n1\n2\n")
    engine.run(chain(NUMBERS, {"kind": "filter", "where": "$date = DATE '2026-11-30'"}))
    assert engine.column("n") == ["1", "2"]


@pytest.mark.parametrize(("where", "words"), [("m > 0", '"m"'), ("n + 1", "true or false")])
def test_a_condition_that_cannot_work_fails_the_step_and_names_the_element(engine, where, words):
    engine.write("in.csv", "n\n1\n")
    with pytest.raises(StepFailure, match=f'^At "filter": .*{words}'):
        engine.run(chain(NUMBERS, {"kind": "filter", "where": where}))
