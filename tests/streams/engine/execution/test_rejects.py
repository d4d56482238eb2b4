import pickle

import pytest

from streams.engine.contract import Tally, TooManyRejects
from streams.engine.execution import accounts, steps
from tests.streams.engine.support import chain, file, links

NUMBERS = {"path": "in*.csv", "columns": {"n": "integer"}}


def write_numbers(engine, good, bad, name="in.csv"):
    engine.write(name, "n\n" + "1\n" * good + "x\n" * bad)


def test_a_reject_has_its_file_its_line_and_the_record_as_it_was_stored(engine, any_size):
    engine.write("in1.csv", 'note,n\n"two\nlines",1\nok,1.5\n')
    engine.write("in2.csv", "n,note\n1,a,b\n\n007,fine\nx,\n")
    outcome = engine.run(chain(NUMBERS, max_rejects=3))
    assert [(reject.file, reject.line, reject.record, reject.raw) for reject in outcome.rejects] == [
        ("in1.csv", 4, {"note": "ok", "n": "1.5"}, None),
        ("in2.csv", 2, {}, "1,a,b"),
        ("in2.csv", 5, {"note": None, "n": "x"}, None),
    ]
    assert outcome.tallies["in"] == Tally(entered=5, out=2, rejected=3)


def test_a_record_with_two_bad_values_is_rejected_once(engine):
    engine.write("in.csv", "a,b,c\n1,x,y\n1,2,y\n1,2,3\n")
    outcome = engine.run(chain({"path": "in.csv", "columns": dict.fromkeys("abc", "integer")}, max_rejects=2))
    assert [reject.field for reject in outcome.rejects] == ["b", "c"]
    assert engine.rows() == [{"a": "1", "b": "2", "c": "3"}]


@pytest.mark.parametrize(("limit", "most"), [(None, 10), (0, 0), (40, 40), ("2.5%", 2), ("50%", 50)])
def test_the_limit_is_allowed_and_one_more_fails_the_step(engine, limit, most):
    write_numbers(engine, 100 - most, most)
    assert engine.run(chain(NUMBERS, max_rejects=limit)).counts["rejected"] == most
    write_numbers(engine, 99 - most, most + 1)
    with pytest.raises(TooManyRejects, match="over the limit") as failure:
        engine.run(chain(NUMBERS, max_rejects=limit))
    (group,) = pickle.loads(pickle.dumps(failure.value)).groups
    assert (group.element, group.count, group.examples) == ("in", most + 1, ['n: "x" is not a number.'])
    assert len(engine.rows()) == 100 - most


def test_the_default_count_stops_the_step_early_and_a_stated_share_lifts_it(engine, monkeypatch, tiny_chunks):
    monkeypatch.setattr("streams.engine.execution.limits.DEFAULT_COUNT", 4)
    write_numbers(engine, 0, 60)
    with pytest.raises(TooManyRejects, match="stopped at 6 rejects"):
        engine.run(chain(NUMBERS))
    assert engine.run(chain(NUMBERS, max_rejects="100%")).counts["rejected"] == 60


@pytest.mark.parametrize("lifted", ["accept_rejects", "reprocess"])
def test_accepting_or_reprocessing_lifts_the_limits(engine, lifted):
    write_numbers(engine, 1, 5)
    assert engine.run(chain(NUMBERS, max_rejects=0), **{lifted: True}).counts["rejected"] == 5


def test_there_is_a_number_of_rejects_that_cannot_be_accepted(engine, monkeypatch):
    monkeypatch.setattr("streams.engine.execution.limits.MOST_REJECTS", 4)
    write_numbers(engine, 1, 5)
    with pytest.raises(TooManyRejects, match="no step can keep more than 4"):
        engine.run(chain(NUMBERS), accept_rejects=True)


def test_a_large_reference_does_not_dilute_the_share(engine):
    engine.write("in.csv", "k\n1\nnone\n")
    engine.write("ref.csv", "k\n" + "".join(f"{k}\n" for k in range(100)))
    definition = chain("in.csv", {"kind": "lookup", "reference": "ref", "on": ["k"]})
    definition["sources"].append(file("ref"))
    definition["links"] += links("ref lookup")
    with pytest.raises(TooManyRejects, match="1 of 2 records read was rejected"):
        engine.run(definition)


def test_very_many_rejects_wait_on_disk_and_none_is_lost(engine, monkeypatch, tiny_chunks):
    monkeypatch.setattr(accounts, "PAGE_BYTES", 3000)
    write_numbers(engine, 1, 40)
    rejects = pickle.loads(pickle.dumps(steps.stage(engine.work(chain(NUMBERS), accept_rejects=True)).rejects))
    assert not isinstance(rejects, list)
    assert [reject.line for reject in rejects] == list(range(3, 43))
    assert (len(rejects), rejects[-1].line, [reject.line for reject in rejects[5:8]]) == (40, 42, [8, 9, 10])
    assert len({reject.fingerprint for reject in rejects}) == 40
