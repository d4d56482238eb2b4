from streams.engine.contract import Tally
from tests.streams.engine.support import chain


def test_a_record_is_rejected_once_for_the_first_check_that_is_not_true(engine, any_size):
    engine.write("in.csv", "id,n\na,5\nb,-1\nc,\nd,0\ne,50\nf,2\n")
    rules = [{"check": "n >= 0", "message": "Negative"}, {"check": "10 // n > 0"}]
    source = {"path": "in.csv", "columns": {"n": "integer"}}
    outcome = engine.run(chain(source, {"kind": "validate", "rules": rules}, max_rejects=4))
    assert engine.column("id") == ["a", "f"]
    assert outcome.tallies["validate"] == Tally(entered=6, out=2, rejected=4)
    assert [(reject.line, reject.field, reject.cause) for reject in outcome.rejects] == [
        (3, "n", "Negative"),
        (4, "n", "Negative"),
        (5, "n", "The check `10 // n > 0` could not be computed"),
        (6, "n", "Not true: 10 // n > 0"),
    ]
    assert [reject.reason for reject in outcome.rejects[:2]] == ['Negative (n is "-1")', "Negative (n is empty)"]
