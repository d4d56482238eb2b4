from datetime import date

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streams.engine.contract import StepFailure
from streams.engine.files import splitting
from streams.engine.files.paths import Template
from streams.engine.pipeline import check
from tests.streams.engine.formats.support import read, stage, target, visible, write
from tests.streams.engine.support import chain, links

ONE = pa.table({"n": ["1"]})


def teams(*names):
    return pa.table({"team": pa.array(names, pa.string()), "n": list(map(str, range(len(names))))})


def faults(definition):
    return " ".join(map(str, check(definition).faults))


def test_d4_a_failed_run_leaves_the_old_file_untouched(engine):
    engine.write("out.csv", "n\nold\n")
    engine.write("in.csv", "n\n1\nx\n")
    with pytest.raises(StepFailure):
        engine.run(chain({"path": "in.csv", "columns": {"n": "integer"}}))
    assert (engine.column("n"), visible(engine)) == (["old"], ["in.csv", "out.csv"])


def test_nothing_shows_before_the_commit_and_a_repeated_commit_delivers_nothing_more(engine):
    element = target("out/{run}.csv")
    staged = stage(engine, element, ONE)
    assert read(engine, "out/**", read="new").receipt.found_nothing
    element.commit(engine.context, staged.plan)
    (engine.folder / "out/1.csv").rename(engine.folder / "collected.csv")
    element.commit(engine.context, staged.plan)
    element.discard(engine.context)
    element.commit(engine.context, staged.plan)
    assert visible(engine) == ["collected.csv"]


def test_discarding_one_target_leaves_anothers_output(engine):
    element = target("a.csv")
    staged = stage(engine, element, ONE)
    target("b.csv", id="other").discard(engine.context)
    element.commit(engine.context, staged.plan)
    assert engine.column("n", "a.csv") == ["1"]


def test_a_runs_file_is_never_overwritten(engine):
    engine.write("1.csv", "n\ntheirs\n")
    with pytest.raises(StepFailure, match=r'"1\.csv" already exists'):
        write(engine, "{run}.csv", ONE)
    staged = stage(engine, element := target("{run}.csv"), ONE)
    theirs = engine.write("2.csv", "n\ntheirs\n")
    with pytest.raises(StepFailure, match=r'"2\.csv" already exists'):
        element.commit(engine.context, staged.plan)
    assert engine.column("n", "*.csv") == ["theirs", "theirs"]
    theirs.unlink()
    element.commit(engine.context, staged.plan)
    assert engine.column("n", "2.csv") == ["1"]


@pytest.mark.parametrize("path", ["folder.csv", "file/a.csv", "x" * 300 + ".csv"], ids=["folder", "file", "long"])
def test_a_name_that_cannot_be_written_fails_before_the_commit(engine, path):
    (engine.folder / "folder.csv").mkdir()
    engine.write("file", "")
    with pytest.raises(StepFailure, match="Cannot"):
        stage(engine, target(path), ONE)


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("{date}_{run}", "2024-03-31_7"),
        ("{date-1month}", "2024-02-29"),
        ("{date - 1 year + 2 days:%Y/%m/%d}", "2023/04/02"),
        ("{date+1week:%G-W%V}{{x}}", "2024-W14{x}"),
        ("{date-3months:%Y-%m}", "2023-12"),
    ],
)
def test_a_path_takes_offsets_and_formats(path, expected):
    assert Template.parse(path).on(date(2024, 3, 31), 7).fill() == expected


@pytest.mark.parametrize(
    "path", ["../a.csv", "/a.csv", "a/{date:../..}/b.csv", "a/", "{date-1moon}.csv", "{date:%H}.csv", "{a.csv", "a.dat"]
)
def test_a_faulty_path_is_refused_on_saving(path):
    assert faults(chain("in.csv", target=path)).startswith("targets[0]")


def test_new_records_need_a_file_for_each_run():
    new = {"path": "in/*.csv", "read": "new"}
    assert "Put {run} in the path" in faults(chain(new, target="out/{date}.csv"))
    assert faults(chain(new, target="out/{run}.csv")) == faults(chain("in/*.csv", target="out/{run}.csv")) == ""


@pytest.mark.parametrize(
    ("reads", "writes", "refused"),
    [
        ("a.csv", "./a.csv", True),
        ("*.csv", "{run}.csv", True),
        ("**/*.csv", "out/{date}.csv", True),
        ("out/ops.csv", "out/{team}.csv", True),
        ("in/*.csv", "in/done/a.csv", False),
        ("in/usage-*.csv", "in/rated-{team}.csv", False),
        ("balance/{date-1day}.csv", "balance/{date}.csv", False),
    ],
)
def test_a_target_cannot_feed_its_own_source(reads, writes, refused):
    assert ("its own output" in faults(chain(reads, target=writes))) == refused


@pytest.mark.parametrize(
    ("other", "refused"), [("out/{run}.csv", True), ("OUT/{team}.csv", True), ("out/{run}.json", False)]
)
def test_two_targets_cannot_write_one_file(other, refused):
    definition = chain("in.csv", target="out/{run}.csv")
    definition["targets"].append({"id": "other", "kind": "file", "path": other})
    definition["links"] += links("in other")
    assert ("can write the same file" in faults(definition)) == refused


@pytest.mark.parametrize("format", ["csv", "json", "parquet", "xlsx"])
@pytest.mark.parametrize("held_bytes", [0, 1 << 20], ids=["spilled", "in memory"])
def test_a_split_writes_each_values_records_in_order(engine, monkeypatch, format, held_bytes):
    monkeypatch.setattr(splitting, "HELD_BYTES", held_bytes)
    table = teams("Ops", "R&D", "Ops", "Ops", "R&D")
    names = write(engine, f"out/{{date:%Y-%m}}/{{team}}.{format}", table.slice(0, 3), table.slice(3))
    assert visible(engine) == names == [f"out/2026-11/Ops.{format}", f"out/2026-11/R&D.{format}"]
    assert [read(engine, name).table["n"].to_pylist() for name in names] == [["0", "2", "3"], ["1", "4"]]


def test_a_split_takes_several_columns_of_any_type(engine):
    table = pa.table({"day": [date(2024, 1, 1), date(2024, 1, 2)] * 2, "n": [1, 1, 2, 1]})
    assert write(engine, "{day}/{N}.csv", table) == ["2024-01-01/1.csv", "2024-01-01/2.csv", "2024-01-02/1.csv"]
    with pytest.raises(StepFailure, match='no column "team"'):
        write(engine, "{team}.csv", table)


def test_a_value_never_changes_the_folder_or_shares_a_file(engine):
    values = [
        "../x",
        "a/b",
        "a_b",
        "a\\b",
        "",
        None,
        "blank",
        "Ops",
        "ops",
        "..",
        ".x",
        "NUL",
        "é" * 300,
        "e\u0301",
        "é",
    ]
    names = write(engine, "out/{team}.csv", teams(*values))
    assert len({name.casefold() for name in names}) == len(values)
    assert sorted(read(engine, "out/*.csv").table["n"].to_pylist(), key=int) == list(map(str, range(len(values))))
    assert visible(engine) == names


@settings(derandomize=True, max_examples=60)
@given(st.sets(st.tuples(*[st.none() | st.text("aA-./~ ", max_size=3)] * 2), max_size=30))
def test_names_for_any_values_are_distinct_and_plain(keys):
    names = splitting.part_names(Template.parse("{a}-{b}"), keys).values()
    assert len({name.casefold() for name in names}) == len(keys)
    assert not [name for name in names if "/" in name or name.startswith(".")]


def test_no_two_values_share_a_folder():
    keys = [("a/b", "1"), ("a_b", "2"), ("", "3"), ("blank", "4"), ("Ops", "5"), ("ops", "6"), ("ops", "7")]
    names = splitting.part_names(Template.parse("out/{team}/{month}.csv"), keys).values()
    folders, files = zip(*(name.casefold().rsplit("/", 1) for name in names), strict=True)
    assert (len(set(folders)), folders[1], folders[5]) == (6, "out/a_b", folders[6])
    assert list(files) == [f"{month}.csv" for _, month in keys]


def test_the_file_of_a_value_that_has_gone_is_removed_and_no_other(engine, notes):
    engine.write("out/theirs.csv", "n\n1\n")
    write(engine, "out/{team}.csv", teams("a", "b", "edited"))
    engine.write("out/edited.csv", "someone's work")
    write(engine, "out/{team}.csv", teams("a", "c"))
    assert visible(engine) == ["out/a.csv", "out/c.csv", "out/edited.csv", "out/theirs.csv"]
    assert [note.level for note in notes if "edited.csv" in note.message] == ["warning"]
    write(engine, "out/{team}.csv", teams())
    assert visible(engine) == ["out/edited.csv", "out/theirs.csv"]


def test_a_value_cannot_overwrite_someone_elses_file(engine):
    engine.write("out/accounts.csv", "n\ntheirs\n")
    with pytest.raises(StepFailure, match='"out" did not write it'):
        write(engine, "out/{team}.csv", teams("a", "accounts"))
    assert (visible(engine), engine.column("n", "out/*.csv")) == (["out/accounts.csv"], ["theirs"])


def test_a_split_leaves_other_months_and_other_streams_alone(engine):
    write(engine, "{date:%m}-{team}.csv", teams("a"))
    engine.configure(business_date=date(2026, 12, 1))
    write(engine, "{date:%m}-{team}.csv", teams("b"))
    engine.configure(stream_key="another")
    write(engine, "{date:%m}-{team}.csv", teams("c"))
    assert visible(engine) == ["11-a.csv", "12-b.csv", "12-c.csv"]


def test_a_late_repeat_of_a_commit_removes_nothing_that_has_come_back(engine):
    write(engine, "{team}.csv", teams("a", "b"))
    staged = stage(engine, element := target("{team}.csv"), teams("a"))
    element.commit(late := engine.context, staged.plan)
    write(engine, "{team}.csv", teams("a", "b"))
    element.commit(late, staged.plan)
    assert visible(engine) == ["a.csv", "b.csv"]


def test_a_split_into_too_many_files_is_refused(engine):
    with pytest.raises(StepFailure, match="more than the 10,000 parts"):
        write(engine, "{team}.csv", teams(*map(str, range(10_001))))
