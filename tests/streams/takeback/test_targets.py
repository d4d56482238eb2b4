import os

import pytest

from notifications.chores import do_all_once
from notifications.models import Message
from notifications.operations import allow_domains
from streams.definitions.access import COMMAND_LINE
from streams.definitions.connections import save_connection
from streams.definitions.errors import Invalid
from streams.definitions.models import Connection
from streams.engine.contract import Context
from streams.engine.files.withdrawing import aside as kept_name
from streams.engine.stores import s3 as s3_store
from streams.engine.stores.opening import open_store
from streams.takeback import aside
from streams.takeback.models import KeptAside, Trace
from tests.faults.rig import connect
from tests.notifications.support import add_list
from tests.servers import s3
from tests.servers.smtp import MailServer
from tests.streams.corrections.support import delivered, incremental
from tests.streams.engine.contracts.harness import discover
from tests.streams.takeback.support import ONCE, ask, findings, later_runs, loads, preview, take_back, usage
from tests.support import add_stream, pipeline, succeeds, write

TARGETS = discover("TARGETS")
TABLE = {"kind": "sql", "connection": "db", "table": "charge"}


@pytest.mark.parametrize("name", TARGETS)
def test_every_kind_of_target_is_undone_or_says_that_it_cannot_be(solution, tmp_path, name):
    (own := tmp_path / "own").mkdir()
    harness = TARGETS[name](solution.folder, own)
    try:
        for connection in harness.connections.values():
            connect(solution, connection)
        target = harness.element()
        source = {"path": "in/*.csv", "read": "all" if harness.replaces else "new", "columns": {"id": "integer"}}
        stream = add_stream(solution, "Load", pipeline(source, target=target))
        for number in (1, 2):
            write(solution, f"in/{number}.csv", f"id,note\n{number},private\n")
            run = succeeds(stream)
        assert "private" not in str(list(Trace.objects.values()))
        removable = "{run}" in target.get("path", "") if target["kind"] == "file" else target.get("mode") == "append"
        assert bool(findings(run).stays) != removable
        take_back(run, accept_irreversible=not removable)
        KeptAside.objects.update(until=run.created_at)
        aside.purge()
        assert sorted(int(record["id"]) for record in harness.read()) == ([1] if removable else [1, 2])
        assert harness.leftovers() == []
    finally:
        harness.close()


def test_a_file_too_large_for_one_copy_is_set_aside_in_parts(tmp_path, monkeypatch):
    place, content = s3.server().place(), os.urandom(11 << 20)
    place.put("big.bin", content)
    monkeypatch.setattr(s3_store, "COPY_BYTES", 5 << 20)
    context = Context(tmp_path, tmp_path, "stage", 1, None, connections={"bucket": place.connection()})
    for _ in range(2):
        open_store(context, "bucket").move_all({"big.bin": kept_name("big.bin")})
    assert (place.names(), place.get(".big.bin.taken-back") == content) == ([".big.bin.taken-back"], True)


def test_a_file_with_the_longest_name_is_set_aside_too(solution):
    take_back(loads(usage(solution, target=f"out/{'x' * 244}{{run}}.csv"), "wrong", "a,1"))
    assert [path.suffix for path in (solution.folder / "out").iterdir()] == [".taken-back"]


def test_output_behind_a_connection_that_now_leads_elsewhere_is_reported(solution, tmp_path, crm):
    def point(name, url):
        held = Connection.objects.filter(name=name).first() or Connection(solution=solution)
        save_connection(held, name=name, url=url, options={}, secrets={}, by=COMMAND_LINE)

    point("share", f"file://{tmp_path}")
    definition = incremental(target={"path": "out/{run}.csv", "connection": "share"})
    definition["targets"].append({"id": "table", **TABLE, "mode": "append"})
    definition["links"].append({"from": "in", "to": "table"})
    run = loads(add_stream(solution, "Usage", definition), "wrong", "a,1")
    point("share", f"file://{solution.folder}")
    point("db", "sqlite:///other.db")
    with pytest.raises(Invalid, match=r"no longer leads.*a database that never got them"):
        ask(run)


def test_a_reader_of_the_table_is_found_in_its_query(solution, crm):
    stream = usage(solution, target=TABLE | {"mode": "append"})
    crm.run("CREATE TABLE charge_types (id text)")
    total, other = (
        add_stream(solution, name, pipeline({"kind": "sql", "connection": "db", "query": query}, target=f"{name}.csv"))
        for name, query in [("total", 'select id, quantity from "CHARGE"'), ("other", "select * from charge_types")]
    )
    loads(stream, "good", "a,1")
    wrong = loads(stream, "wrong", "b,2")
    read, _ = succeeds(total), succeeds(other)
    assert later_runs(wrong) == [read.pk]
    take_back(wrong, later="all")
    assert delivered(solution, "total.csv") == ["a,1"]


def test_a_repeated_merge_does_not_put_older_values_over_newer_ones(solution, crm):
    stream = add_stream(solution, "Usage", incremental(target=TABLE | {"mode": "merge", "key": ["id"]}))
    first = loads(stream, "1", "a,1")
    second = loads(stream, "2", "a,2")
    assert (later_runs(first), later_runs(first, wrong=[])) == ([], [second.pk])
    take_back(first, wrong=[], later="all", accept_irreversible=True)
    assert crm.records("charge") == [{"id": "a", "quantity": 2}]


def test_a_later_run_whose_rows_cannot_be_removed_is_said_to_double_them(solution, crm):
    crm.run("CREATE TABLE charge (id text, quantity integer)")
    stream = add_stream(solution, "Usage", incremental(ONCE, target=TABLE | {"mode": "append"}))
    wrong, _ = loads(stream, "wrong", "a,1"), loads(stream, "later", "a,1", "b,2")
    found = preview(wrong)
    assert found.findings[found.plan.later[0]].doubles
    assert "appended without a mark" in found.stays()[0]


def test_unsent_mail_is_discarded_and_sent_mail_is_reported(solution, settings):
    allow_domains(solution, ["example.com"], by=COMMAND_LINE)
    add_list(solution)
    stream = usage(solution, target={"kind": "mail", "notification_group": "Ops", "attachment": "usage.csv"})
    with MailServer() as smtp:
        settings.EMAIL_URL = smtp.url
        sent = loads(stream, "sent", "a,1")
        do_all_once()
        unsent = loads(stream, "unsent", "b,2")
        assert findings(sent).stays == ['1 mail sent, to "ops@example.com".']
        assert "1 mail still in the outbox." in findings(unsent).goes
        assert (findings(sent).doubles, findings(unsent).doubles) == (True, False)
        take_back(unsent)
        do_all_once()
        assert (len(smtp.mails), Message.objects.first().state) == (1, "discarded")
