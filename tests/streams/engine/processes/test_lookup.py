import pytest

from streams.engine.contract import StepFailure, Tally, TooManyRejects
from streams.engine.pipeline import check
from tests.streams.engine.support import file, links

pytestmark = pytest.mark.usefixtures("any_size")


def looking_up(records=None, reference=None, **options):
    return {
        "sources": [file("in", columns=records or {}), file("plans", columns=reference or {})],
        "processes": [{"id": "find", "kind": "lookup", "reference": "plans", "on": ["account"], **options}],
        "targets": [file("out")],
        "links": links("in find out", "plans find"),
        "max_rejects": "100%",
    }


def test_v1_records_gain_the_other_columns_and_keep_their_order(engine):
    engine.write("in.csv", "n,account\n1,420\n2,00420\n3,12345678901234567891\n4,\n5,12345678901234567890\n6,420\n")
    engine.write("plans.csv", "plan,Account\nbig,12345678901234567890\nzeros,00420\nshort,420\nnobody,\n")
    outcome = engine.run(looking_up())
    assert [tuple(row.values()) for row in engine.rows()] == [
        ("1", "420", "short"),
        ("2", "00420", "zeros"),
        ("5", "12345678901234567890", "big"),
        ("6", "420", "short"),
    ]
    assert outcome.counts == {"read": 6, "rejected": 2, "written": 4}
    assert outcome.tallies["find"] == Tally(entered=6, out=4, rejected=2)
    missed = outcome.rejects[0]
    assert (missed.field, missed.line, missed.record) == ("account", 4, {"n": "3", "account": "12345678901234567891"})
    assert missed.reason == 'No match in "plans" where account is "12345678901234567891".'


@pytest.mark.parametrize("plans", ["account,plan\n", "account,plan\nb,gold\n"])
def test_records_without_a_match_can_be_kept(engine, plans):
    engine.write("in.csv", "account\na\n")
    engine.write("plans.csv", plans)
    engine.run(looking_up(missing="keep"))
    assert engine.rows() == [{"account": "a", "plan": ""}]


def test_two_matches_fail_the_step_only_if_a_record_meets_them(engine):
    engine.write("plans.csv", "account,plan\na,gold\nb,gold\nb,basic\n")
    engine.write("in.csv", "account\na\n")
    assert engine.run(looking_up()).counts["written"] == 1
    engine.write("in.csv", "account\na\nb\n")
    with pytest.raises(StepFailure, match='"plans" has 2 matches for the record where account is "b"'):
        engine.run(looking_up())


def test_several_keys_and_a_condition_choose_a_band(engine):
    engine.write("in.csv", "account,kind,hour\na,sms,9\na,sms,20\na,call,9\na,sms,30\n")
    engine.write("plans.csv", "account,kind,since,until,rate\na,sms,0,18,day\na,sms,18,24,night\na,call,0,24,flat\n")
    bands = {"since": "integer", "until": "integer"}
    where = "hour >= since AND hour < until"
    outcome = engine.run(looking_up({"hour": "integer"}, bands, on=["account", "kind"], where=where))
    assert engine.column("rate") == ["day", "night", "flat"]
    assert outcome.rejects[0].record["hour"] == "30"


def test_a_condition_alone_can_match(engine):
    engine.write("in.csv", "number\n4670\n4915\n")
    engine.write("plans.csv", "prefix,country\n49,DE\n46,SE\n")
    engine.run(looking_up(on=[], where="starts_with(number, prefix)"))
    assert engine.column("country") == ["SE", "DE"]


def test_a_record_that_makes_the_condition_fail_is_rejected_even_if_misses_are_kept(engine):
    engine.write("in.csv", "account,n\na,1\na,x\nb,x\n")
    engine.write("plans.csv", "account,plan\na,gold\n")
    outcome = engine.run(looking_up(where="CAST(n AS INTEGER) > 0", missing="keep"))
    assert engine.column("plan") == ["gold", ""]
    assert [(reject.line, "could not be computed" in reject.cause) for reject in outcome.rejects] == [(3, True)]


def test_numbers_of_different_types_match_by_value(engine):
    engine.write("in.csv", "account\n7\n8\n")
    engine.write("plans.csv", "account,plan\n7.00,gold\n7.50,basic\n")
    engine.run(looking_up({"account": "integer"}, {"account": "decimal(5,2)"}))
    assert engine.rows() == [{"account": "7", "plan": "gold"}]


@pytest.mark.parametrize(
    ("header", "types", "words"),
    [
        ("account,N", {}, 'Both the records and the reference "plans" have "N"'),
        ("customer,plan", {}, 'no column "account" in the reference "plans"'),
        ("account,plan", {"account": "integer"}, '"account" is text in the records but integer in the reference'),
    ],
)
def test_sides_that_do_not_fit_fail_the_step(engine, header, types, words):
    engine.write("in.csv", "account,n\n1,1\n")
    engine.write("plans.csv", f"{header}\n1,1\n")
    with pytest.raises(StepFailure, match=words):
        engine.run(looking_up(reference=types))


def test_a_reject_in_the_reference_shows_in_the_records_that_needed_it(engine):
    engine.write("in.csv", "account\na\nb\n")
    engine.write("plans.csv", "account,fee\na,1\nb,many\n")
    outcome = engine.run(looking_up(reference={"fee": "integer"}))
    assert [reject.element for reject in outcome.rejects] == ["find", "plans"]


@pytest.mark.parametrize("summed", [False, True])
def test_a_reject_in_the_reference_that_would_go_unnoticed_fails_the_step(engine, summed):
    engine.write("in.csv", "account\na\n")
    engine.write("plans.csv", "account,fee\na,many\n" + "a,1\n" * summed)
    definition = looking_up(reference={"fee": "integer"})
    definition["processes"][0] |= {"reference": "sum"} if summed else {"missing": "keep"}
    if summed:
        definition["processes"].append({"id": "sum", "kind": "aggregate", "by": ["account"], "set": {"f": "sum(fee)"}})
        definition["links"] = links("in find out", "plans sum find")
    with pytest.raises(TooManyRejects, match='leaves the reference of "find" incomplete'):
        engine.run(definition)
    assert engine.run(definition, accept_rejects=True).counts == {"read": 1, "rejected": 1, "written": 1}


def test_a_reference_may_be_made_from_the_records_themselves(engine):
    engine.write("in.csv", "account\nb\na\nb\n")
    definition = looking_up()
    definition["sources"].pop()
    definition["processes"].append({"id": "plans", "kind": "aggregate", "by": ["account"], "set": {"n": "count(*)"}})
    definition["links"] += links("in plans")
    assert engine.run(definition).counts["read"] == 3
    assert engine.column("n") == ["2", "1", "2"]


def test_an_incremental_or_unlinked_reference_is_refused():
    definition = looking_up()
    definition["sources"][1]["read"] = "new"
    assert "`read: all`" in check(definition).faults[0].message
    assert (
        'The reference of "find", "plans", is not linked to it.'
        in check({**definition, "links": links("in find")}).gaps
    )


def test_a_key_may_be_one_name_in_any_spacing_and_a_condition_may_name_its_inputs(engine):
    engine.write("in.csv", "Account No,day\n1,b\n")
    engine.write("plans.csv", "account_no,since,plan\n1,a,old\n1,c,new\n")
    engine.run(looking_up(on="account_no", where="\"in\".day >= plans.since and $date > '2026-01-01'"))
    assert engine.column("plan") == ["old"]


def test_v4_inputs_are_united_whatever_the_spacing_of_their_headings(engine):
    engine.write("a.csv", "Unit Price,ab,a_b\n1,2,3\n")
    engine.write("b.csv", "A_B,AB,unit_price\n6,5,4\n")
    engine.run({"sources": [file("a"), file("b")], "targets": [file("out")], "links": links("a out", "b out")})
    assert [tuple(row.values()) for row in engine.rows()] == [("1", "2", "3"), ("4", "5", "6")]
