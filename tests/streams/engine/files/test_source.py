import gzip
import json
import os
import time
from contextlib import closing
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streams.engine.contract import ChangedFiles, SourceState, StepFailure
from streams.engine.files.proposing import propose_columns
from tests.streams.engine.formats.support import read, source, visible, workbook
from tests.streams.engine.support import chain


def load(engine, path="in/*", **options):
    """The values that one run of an incremental stream delivers."""
    engine.run(chain({"path": path, "read": "new", **options}, target="out/{run}.csv"))
    return engine.column("n", f"out/{engine.context.run_id}.csv")


def age(path, seconds=3600):
    os.utime(path, (time.time() - seconds,) * 2)


def test_d1_hidden_and_unfinished_files_are_ignored(engine):
    for name in ("a.csv", ".b.csv", "c.csv.part", "d.TMP", "~$e.csv", ".hidden/f.csv", "deep/er/g.csv"):
        engine.write(f"in/{name}", "n\n1\n")
    assert read(engine, "in/**").receipt.files == ["in/a.csv", "in/deep/er/g.csv"]


@pytest.mark.parametrize("mode", ["all", "new"])
@pytest.mark.parametrize("change", [lambda path: path.write_text("n\n1\n2\n"), os.unlink], ids=["grows", "goes"])
def test_d1_a_file_that_changes_while_it_is_read_fails_the_step(engine, mode, change):
    path = engine.write("a.csv", "n\n1\n")
    with closing(source("*.csv", read=mode).open(engine.context, SourceState())) as reading:
        list(reading.batches())
        change(path)
        with pytest.raises(StepFailure, match=r'"a\.csv" changed while it was read'):
            reading.finish()


def test_d2_new_means_not_in_the_ledger_whatever_the_files_time(engine, notes):
    engine.write("in/b.csv", "n\n1\n")
    assert load(engine) == ["1"]
    age(engine.write("in/a.csv", "n\n2\n"), 10**8)
    assert load(engine) == ["2"]
    engine.write("in/b.csv", "n\n1\n")
    engine.write("in/copy.csv.gz", gzip.compress(b"n\n2\n"))
    assert load(engine) == load(engine) == []
    skipped = [note.message for note in notes if "Skipped" in note.message]
    assert skipped == ['Skipped "in/copy.csv.gz": it is the same as "in/a.csv", read before.']


def test_two_copies_that_arrive_together_are_read_once(engine):
    engine.write("in/a.csv", "n\n1\n")
    engine.write("in/a (1).csv", "n\n1\n")
    assert load(engine) == ["1"]


def test_a_known_name_with_new_content_waits_for_an_operator(engine):
    path = engine.write("in/a.csv", "n\n1\n")
    age(path)
    load(engine)
    before = path.stat()
    path.write_text("n\n2\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(ChangedFiles, match=r'"in/a\.csv" was read before') as failure:
        load(engine)
    engine.states["in"] = replace(engine.states["in"], approved=frozenset({failure.value.files[0].digest}))
    assert (load(engine), load(engine)) == (["2"], [])


def as_json(text):
    return json.dumps([{"n": int(line)} for line in text.split()[1:]], indent=1)


def as_workbook(text):
    return workbook([line] for line in text.decode().split())


def as_parquet(text):
    pq.write_table(pa.table({"n": pa.array(map(int, text.split()[1:]), pa.int64())}), file := pa.BufferOutputStream())
    return file.getvalue().to_pybytes()


def test_d2_a_workbook_that_was_only_saved_again_is_not_loaded_twice(engine):
    engine.write("in/a.xlsx", workbook(Sheet1=[["n"], [1]]))
    assert load(engine) == ["1"]
    engine.write("in/b.xlsx", workbook(Renamed=[["n"], [1]]))
    assert load(engine) == []


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("a.csv", bytes),
        ("a.csv.gz", gzip.compress),
        ("a.json", as_json),
        ("a.xlsx", as_workbook),
        ("a.parquet", as_parquet),
    ],
)
def test_a_reused_name_is_read_unless_it_only_extends_the_earlier_file(engine, name, pack):
    for text, expected in [(b"n\n", []), (b"n\n1\n", ["1"]), (b"n\n2\n3\n", ["2", "3"])]:
        engine.write(f"in/{name}", pack(text))
        assert load(engine, reuses_names=True, columns={"n": "integer"}) == expected
    engine.write(f"in/{name}", pack(b"n\n2\n3\n4\n"))
    with pytest.raises(ChangedFiles, match="only extends"):
        load(engine, reuses_names=True)


def test_a_file_with_a_known_stamp_is_not_opened_again(engine):
    age(engine.write("a.csv", "n\n1\n"))
    (line,) = read(engine, "*.csv", read="new").receipt.ledger
    state = SourceState([replace(line, digest="would not match")])
    assert read(engine, "*.csv", state=state, read="new").receipt.ledger == []


def test_no_matching_file_fails_only_where_one_is_needed(engine):
    with pytest.raises(StepFailure, match=r'No file matches "in/\*\.csv"'):
        read(engine, "in/*.csv")
    assert read(engine, "in/*.csv", read="new").receipt.found_nothing
    with pytest.raises(StepFailure, match="No file matches"):
        read(engine, "in/*.csv", read="new", min_files=1)
    engine.write("in/a.csv", "n\n1\n")
    with pytest.raises(StepFailure, match="Only 1 of the 2 files that `min_files`"):
        read(engine, "in/*.csv", min_files=2)


@pytest.mark.parametrize("name", ["a.csv", "a.json"])
def test_d4_an_empty_file_does_not_empty_the_target(engine, name):
    engine.write(name, "")
    with pytest.raises(StepFailure, match="is empty, as a failed export leaves it"):
        engine.run(chain(name))


def test_d1_an_upload_that_is_still_empty_is_read_once_it_has_content(engine):
    engine.write("in/a.csv", "")
    assert load(engine) == []
    engine.write("in/a.csv", "n\n1\n")
    assert load(engine) == ["1"]


def test_a_fresh_file_waits_until_it_has_settled(engine):
    path = engine.write("in/a.csv", "n\n1\n")
    assert load(engine, settle_seconds=60) == []
    age(path, 59.8)
    assert read(engine, "in/*", settle_seconds=60).rows == [("1",)]
    assert load(engine, settle_seconds=60) == ["1"]


def test_a_path_follows_the_business_date_and_any_case_of_extension(engine):
    engine.write("costs/2026-10/A.CSV", "n\n1\n")
    engine.write("costs/2026-11/b.csv", "n\n2\n")
    assert read(engine, "./costs/{date-1month:%Y-%m}/*.csv").rows == [("1",)]


def test_a_file_of_unknown_format_is_named(engine):
    with pytest.raises(StepFailure, match=r'"a\.dat" does not tell the format'):
        read(engine, "a.dat", "n\n1\n")
    assert read(engine, "a.dat", format="csv").rows == [("1",)]


def test_a_link_cannot_lead_out_of_the_folder(engine, tmp_path):
    (outside := tmp_path / "files-too").mkdir()
    (outside / "secret.csv").write_text("n\n1\n")
    (engine.folder / "door").symlink_to(outside)
    (engine.folder / "a.csv").symlink_to(outside / "secret.csv")
    for path in ("a.csv", "*.csv", "door/secret.csv", "door/*.csv"):
        with pytest.raises(StepFailure, match="leads out of the folder"):
            read(engine, path)
    with pytest.raises(StepFailure, match="No file matches"):
        read(engine, "**/secret.csv")
    engine.write("in.txt", "n\n2\n")
    with pytest.raises(StepFailure, match="leads out of the folder"):
        engine.run(chain("in.txt", target="door/new/out.csv"))
    assert os.listdir(outside) == ["secret.csv"]


def test_a_loop_of_links_ends(engine):
    engine.write("in/a.csv", "n\n1\n")
    (engine.folder / "in" / "loop").symlink_to(engine.folder / "in")
    (engine.folder / "in" / "self").symlink_to("self")
    assert read(engine, "in/**").receipt.files == ["in/a.csv"]


def test_proposed_types_leave_codes_and_long_ids_as_text(engine):
    columns = {
        "n": ("integer", "1", "-20"),
        "zip": ("text", "00420", "12345"),
        "card": ("text", "1234567890123456", "1"),
        "phone": ("text", "+4930123", "+4930124"),
        "price": ("decimal(18,2)", "1.5", "$2.25"),
        "day": ("date", "31.01.2024", "03/04/2024"),
        "at": ("timestamp", "2024-01-31T10:00:00Z", "2024-01-31 10:00"),
        "paid": ("boolean", "yes", "No"),
        "note": ("text", "a1", "2"),
        "empty": ("text", "", ""),
    }
    rows = [list(columns), *zip(*(values for _, *values in columns.values()), strict=True)]
    engine.write("a.csv", "\n".join(map(",".join, rows)))
    engine.write("a.xlsx", workbook(rows))
    for name in ("a.csv", "a.xlsx"):
        assert propose_columns(source(name, read="new"), engine.context) == {n: c[0] for n, c in columns.items()}
    assert visible(engine) == ["a.csv", "a.xlsx"]
