import pytest

from streams.engine.formats import content
from tests.streams.engine.formats.support import read, workbook
from tests.streams.engine.support import amended, chain

ROWS = [["name", "n"], ["Total", 1], ["Bo", 2], ["Grand total:", 3]]
TEXT = "".join(f"{name},{n}\n" for name, n in ROWS)


@pytest.mark.parametrize("block_bytes", [4, 1 << 20])
def test_a_total_below_each_file_is_rejected_with_its_line(engine, monkeypatch, block_bytes):
    monkeypatch.setattr(content, "BLOCK_BYTES", block_bytes)
    engine.write("1.csv", TEXT + "\n,\n")
    engine.write("2.csv", TEXT + '"\n')
    engine.write("3.xlsx", workbook(ROWS))
    result = read(engine, "*")
    assert (result.rows, result.lines) == ([("Total", "1"), ("Bo", "2")] * 3, [2, 3] * 3)
    assert [bad.line for bad in result.malformed if "`total_row`" in bad.reason] == [4, 4, 4]


@pytest.mark.parametrize(("choice", "count"), [("skip", 2), ("read", 3)])
def test_a_total_can_be_skipped_or_read(engine, choice, count):
    result = read(engine, "a.csv", TEXT, total_row=choice)
    assert (len(result.rows), result.malformed) == (count, [])


@pytest.mark.parametrize("text", ["a,b\nTotal,5\n", "a,b,c\nBP,London,1\nTotal,Paris,2\n", "a\nBP\nTotal\n"])
def test_a_record_that_is_only_named_total_is_read(engine, text):
    assert read(engine, "a.csv", text).rows[-1][0] == "Total"


def test_a_rejected_total_can_be_passed_as_a_record(engine):
    engine.write("a.xlsx", workbook(ROWS))
    (reject,) = engine.run(chain("a.xlsx"), accept_rejects=True).rejects
    engine.run(chain("a.xlsx"), amendments=[amended(reject)])
    assert engine.column("n") == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("where", "rejected"),
    [("name <> 'Total'", 0), ("name not ilike '%total%'", 0), ("id is not null", 0), ("n <> '9'", 1)],
)
def test_a_filter_that_is_meant_for_the_total_gets_it(engine, where, rejected):
    engine.write("a.csv", "name,id,n\nAda,a,1\nBo,b,2\nTotal,,3\n")
    outcome = engine.run(chain("a.csv", {"kind": "filter", "where": where}), accept_rejects=True)
    assert (engine.column("n"), outcome.counts["rejected"]) == (["1", "2"], rejected)
