import pytest

from publishing.engine.layout import Layout
from publishing.models import Content
from streams.corrections import operations as corrections
from streams.corrections.models import Correction
from streams.definitions.access import COMMAND_LINE
from streams.definitions.errors import Invalid, Refused
from streams.definitions.models import Stream
from streams.runs.operations import cancel, start
from tests.publishing.support import (
    PUBLISH_ALL,
    USAGE,
    appended,
    by_account,
    define,
    edit,
    fails,
    file_source,
    query,
    script,
    source,
    tables,
)
from tests.support import finish, log_of, restart_to_end, statuses, succeeds, times_executed, wait_for, write


def test_a_failed_group_changes_nothing_and_is_where_restart_continues(solution, warehouse):
    task = warehouse.define(
        script("first", "select 1 as n"),
        appended(groups=["A"]),
        script("ratio", "select 1 // sum(amount)::int as n from usage", "A"),
        script("last", "select 2 as n", "B"),
        groups=["A", "B"],
    )
    write(solution, "usage/1.csv", "account,amount\na,0\n")
    run = fails(task)
    assert statuses(run) == {"Publish: Default": "succeeded", "Publish: A": "failed", "Publish: B": "pending"}
    assert 'At "ratio"' in run.detail
    assert warehouse.tables() == ["first"]
    assert len(list(Layout(solution.folder).data.glob("*/*"))) == 1

    write(solution, "usage/2.csv", "account,amount\na,1\n")
    restart_to_end(run)
    assert times_executed(run) == {"Publish: Default": 1, "Publish: A": 2, "Publish: B": 1}
    assert warehouse.query("select count(*) from usage") == [(2,)]


def test_one_group_runs_without_default_and_skips_what_is_ignored(solution):
    sources = [script("a", "select 1"), script("b", "select 1", "A"), script("c", "select 1", "A", status="ignored")]
    run = succeeds(define(*sources, groups=["A"], tasks=[{"name": "T", "publish": ["A"]}]))
    assert tables(solution) == ["b"]
    assert '"c" is skipped, as its status is ignored.' in log_of(run)


def test_a_source_has_its_processes_and_its_table_its_run_rows_and_preview(solution):
    write(solution, "usage/1.csv", "account,amount\n<b>,1.5\nTotal,1.5\n")
    run = succeeds(define(appended(processes=[{"kind": "filter", "where": "account <> 'Total'"}])))
    content = Content.objects.get()
    assert (content.run_number, content.rows) == (run.pk, 1)
    assert [row[:3] for row in content.preview] == [["<b>", "1.50", str(run.pk)]]
    assert run.steps.get().audit.written == {"usage: table": ["usage"]}


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("select ...", 'The script "total" is unfinished'),
        ("from nowhere", 'reads "nowhere", which is no source, level or grain'),
        ("from other", 'reads "other", which has not been published'),
        ("select 1 as a, 2 as A", "two columns named"),
    ],
)
def test_a_script_that_cannot_run_fails_its_step_with_the_cause(solution, sql, message):
    tasks = [{"name": "T", "publish": ["Default"]}]
    task = define(script("total", sql), script("other", "select 1", "A"), groups=["A"], tasks=tasks)
    assert message in fails(task).detail


@pytest.mark.parametrize("sql", ["from read_csv('usage/1.csv')", "drop table usage", "selec 1"])
def test_a_script_is_one_select_over_tables(solution, sql):
    with pytest.raises(Invalid, match=r"sources\[0\].script"):
        define(script("total", sql))


def test_another_task_waits_while_one_is_between_its_groups(solution):
    patient = {**PUBLISH_ALL, "retries": 1, "retry_delay_seconds": 3600}
    other = {"name": "Other", "publish": ["Default"]}
    task = define(script("a", "select 1"), script("b", "from nowhere", "A"), groups=["A"], tasks=[patient, other])
    first = finish(start(task, by=COMMAND_LINE))
    second = finish(start(Stream.objects.get(name="Other"), by=COMMAND_LINE))
    assert second.detail == f'Waiting for "Publish" to finish in run {first.pk}.'
    cancel(first, by=COMMAND_LINE)
    assert wait_for(lambda: finish(second).status == "succeeded")


@pytest.mark.parametrize("entry", [appended(), file_source("usage", columns=USAGE)], ids=["new", "all"])
def test_d7_a_rejected_record_is_corrected_and_published_once(solution, entry):
    write(solution, "usage/1.csv", "account,amount\na,1\nb,oops\n")
    total = script("total", "select sum(amount) from usage_by_account")
    task = define(
        entry, script("bystander", "select 1"), total, tasks=[{**PUBLISH_ALL, "max_rejects": 1}], **by_account("usage")
    )
    first = succeeds(task)
    assert first.rejected == 1
    with pytest.raises(Refused, match="open corrections"):
        edit("usage", source=None, script="select 1", mode="replace")
    edit("usage", source={**entry["source"], "id": "renamed"})

    corrections.edit(Correction.objects.get(owner=source("usage").owner), {"amount": "2"}, by=COMMAND_LINE)
    run = finish(corrections.reprocess(Correction.objects.all(), by=COMMAND_LINE))
    assert run.status == "succeeded", run.detail
    assert query(solution, "from total") == [(3,)]
    assert Content.objects.get(table__name="bystander").run_number == first.pk
    succeeds(task)
    assert query(solution, "select account, amount from usage") == [("a", 1), ("b", 2)]
    assert Correction.objects.get().status == "resolved"


def test_the_tasks_reject_limit_applies_to_each_source_and_can_be_lifted(solution):
    write(solution, "usage/1.csv", "account,amount\na,1\nb,oops\n")
    run = fails(define(appended(), tasks=[{**PUBLISH_ALL, "max_rejects": 0}]))
    assert 'The source "usage" could not be loaded.' in run.detail
    assert restart_to_end(run, accept_rejects=True).outcome == "succeeded, 1 rejected"


def test_a_changed_file_waits_for_an_operators_choice(solution):
    task = define(appended())
    write(solution, "usage/1.csv", "account,amount\na,1\n")
    succeeds(task)
    write(solution, "usage/1.csv", "account,amount\nb,2\n")
    assert restart_to_end(fails(task), changed_files="read").status == "succeeded"
    assert query(solution, "select account from usage") == [("a",), ("b",)]
