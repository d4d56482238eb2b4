import pytest

from streams.corrections.owners import StreamOwner
from streams.definitions.access import COMMAND_LINE
from streams.definitions.errors import Invalid, Refused
from streams.definitions.streams import change_stream
from streams.takeback import cursors
from tests.streams.corrections.support import delivered
from tests.streams.takeback.support import ask, cursor_stream, later_runs, step_of, take_back
from tests.support import restart_to_end, run_to_end, succeeds

MERGING = {"kind": "sql", "connection": "db", "table": "copy", "mode": "merge", "key": ["id"]}


def arrive(crm, stream, *ids):
    crm.add("calls", [(id, 1) for id in ids])
    return succeeds(stream)


def set_cursor(stream, value, **options):
    cursors.set_cursor(StreamOwner(stream), value, by=COMMAND_LINE, **options)


def test_wrong_rows_stay_skipped_and_later_runs_stand(solution, crm):
    stream = cursor_stream(solution, crm)
    _, wrong, _ = (arrive(crm, stream, id) for id in (1, 2, 3))
    assert later_runs(wrong) == []
    take_back(wrong)
    arrive(crm, stream, 4)
    assert delivered(solution) == ["1,1", "3,1", "4,1"]


def test_mended_rows_are_read_again_and_no_later_row_is_doubled(solution, crm):
    stream = cursor_stream(solution, crm)
    _, wrong, _ = (arrive(crm, stream, id) for id in (1, 2, 3))
    crm.run("UPDATE calls SET quantity = 20 WHERE id = 2")
    with pytest.raises(Invalid, match="would be loaded twice"):
        ask(wrong, wrong=[], later=[])
    take_back(wrong, wrong=[], later="all")
    assert delivered(solution) == ["1,1", "2,20", "3,1"]


def test_reading_again_past_rows_that_were_skipped_is_reported(solution, crm):
    stream = cursor_stream(solution, crm)
    first, second = (arrive(crm, stream, id) for id in (1, 2))
    take_back(second)
    with pytest.raises(Invalid, match=f"The rows of run {second.pk}, which were taken back and skipped"):
        ask(first, wrong=[])


def test_a_cursor_goes_back_and_never_forwards_where_the_target_merges(solution, crm):
    stream = cursor_stream(solution, crm, MERGING)
    arrive(crm, stream, 1, 9, 10)
    crm.run("UPDATE calls SET quantity = 2")
    for value, cause in [("11", "rows would be lost"), ("nine", "holds numbers")]:
        with pytest.raises(Invalid, match=cause):
            set_cursor(stream, value)
    set_cursor(stream, "9")
    succeeds(stream)
    assert crm.run("SELECT id, quantity FROM copy ORDER BY id") == [(1, 1), (9, 2), (10, 2)]
    set_cursor(stream, "")
    assert step_of(succeeds(stream)).counts["read"] == 3


def test_a_time_must_be_written_as_the_column_has_it(solution, crm):
    stream = cursor_stream(solution, crm, MERGING, id_type="text")
    arrive(crm, stream, "2026-03-01 10:00:00", "2026-03-02 10:00:00")
    with pytest.raises(Invalid, match="such as 2026-03-02 10:00:00"):
        set_cursor(stream, "02/03/2026")
    set_cursor(stream, "2026-03-02")
    assert step_of(succeeds(stream)).counts["read"] == 1


@pytest.mark.parametrize("change", [{"table": "moved"}, {"table": None, "query": "select * from moved"}])
def test_elsewhere_a_cursor_is_set_only_after_its_table_has_changed(solution, crm, change):
    stream = cursor_stream(solution, crm)
    arrive(crm, stream, 1, 2)
    with pytest.raises(Refused, match="would be doubled"):
        set_cursor(stream, "1")
    crm.run("CREATE TABLE moved AS SELECT * FROM calls UNION SELECT 3, 1")
    changed = {**stream.definition, "sources": [stream.definition["sources"][0] | change]}
    change_stream(stream, changed, by=COMMAND_LINE)
    run = run_to_end(stream)
    assert "set the cursor anew on the Ledger tab" in run.detail
    set_cursor(stream, "2", after=True)
    assert restart_to_end(run).status == "succeeded"
    assert delivered(solution) == ["1,1", "2,1", "3,1"]
    with pytest.raises(Refused, match="would be doubled"):
        set_cursor(stream, "1")
