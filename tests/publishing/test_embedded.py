import shutil
import time

import pytest

from publishing.chores import GRACE_SECONDS, tend_warehouses
from publishing.engine.layout import Layout
from publishing.models import Content, Warehouse
from tests.publishing.support import appended, define, edit, fails, query, reporting_tool, script, tables
from tests.support import add_stream, pipeline, succeeds, write


def publish(number):
    return succeeds(define(script("a", f"select {number} as n"), script("b", "select -n as n from a")))


def later():
    return time.time() + GRACE_SECONDS + 1


@pytest.mark.parametrize("read_only", [True, False])
def test_an_open_reader_holds_up_no_publish_and_keeps_its_whole_version(solution, read_only):
    layout = Layout(solution.folder)
    publish(1)
    with reporting_tool(solution, read_only) as ask:
        ask("select 1" if read_only else "create table scribbles as select 1")
        publish(2)
        publish(3)
        tend_warehouses()
        assert len(layout.all_versions()) == 3
        tend_warehouses(later())
        assert len(layout.all_versions()) == 2
        assert ask("from a, b") == "[(1, -1)]"
    tend_warehouses(later())
    assert len(layout.all_versions()) == 1
    assert len(list(layout.data.glob("*/*"))) == 2
    assert query(solution, "from a, b") == [(3, -3)]
    assert tables(solution) == ["a", "b"]


@pytest.mark.parametrize("mend", [tend_warehouses, lambda: succeeds(define())], ids=["by itself", "by a publish"])
def test_the_warehouse_follows_a_moved_home(solution, settings, mend):
    write(solution, "usage/1.csv", "account,amount\na,1\n")
    succeeds(define(appended()))
    settings.HOME = settings.HOME.rename(settings.HOME.with_name("it's [moved]"))
    mend()
    assert query(solution, "select account from usage") == [("a",)]


def test_a_deleted_link_comes_back_and_a_users_file_is_never_replaced(solution):
    publish(1)
    link = solution.folder / "warehouse.duckdb"
    link.unlink()
    tend_warehouses()
    assert query(solution, "from a") == [(1,)]
    link.unlink()
    link.write_text("mine")
    tend_warehouses()
    assert "Move it away" in fails(define()).detail
    assert link.read_text() == "mine"


def test_no_stream_can_write_over_the_warehouse(solution):
    publish(1)
    write(solution, "in.csv", "n\n1\n")
    stream = add_stream(solution, "Copy", pipeline("in.csv", target={"path": "warehouse.duckdb", "format": "csv"}))
    assert "leads out of the folder" in fails(stream).detail
    assert sorted(path.name for path in solution.folder.iterdir()) == ["in.csv", "warehouse.duckdb"]


def test_lost_files_fail_the_publish_in_place_of_shortening_the_table(solution):
    task = define(appended())
    write(solution, "usage/1.csv", "account,amount\na,1\n")
    succeeds(task)
    shutil.rmtree(Layout(solution.folder).root)
    write(solution, "usage/2.csv", "account,amount\nb,2\n")
    assert 'A file of the table "usage" is missing' in fails(task).detail
    edit("usage", mode="replace", source={**appended()["source"], "read": "all"})
    succeeds(task)
    assert query(solution, "select count(*) from usage") == [(2,)]


def test_the_files_follow_a_database_that_is_restored_to_an_earlier_state(solution):
    publish(1)
    backup = list(Content.objects.all()), Warehouse.objects.get()
    publish(2)
    for row in (*backup[0], backup[1]):
        row.save()
    tend_warehouses(later())
    succeeds(define(groups=["Empty"], tasks=[{"name": "T", "publish": ["Empty"]}]))
    assert query(solution, "from a, b") == [(1, -1)]
