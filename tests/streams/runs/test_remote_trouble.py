"""Servers that stay silent, or that will never take a commit."""

import socket

import pytest

from streams.definitions.access import COMMAND_LINE
from streams.definitions.admin.pages import url_of
from streams.definitions.models import Stream
from streams.runs import operations
from tests.faults.rig import connect
from tests.servers.http import Answer, WebService
from tests.support import add_stream, load, pipeline, restart_to_end, rows, run_to_end, succeeds, wait_until, write

S3_KEYS = {"access_key_id": "a", "secret_access_key": "b"}


def test_r5_stop_works_while_a_server_of_any_kind_stays_silent(service, solution):
    service.worker()
    table, files = {"kind": "sql", "table": "t"}, {"kind": "file", "path": "*.csv"}
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(60)
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        for source, connection in [
            (table, {"url": f"postgresql://me@{address}/db"}),
            (table, {"url": f"mysql://me@{address}/db"}),
            (files, {"url": f"sftp://me:pw@{address}/drop"}),
            (files, {"url": "s3://bucket", "options": {"endpoint": f"http://{address}"}, "secrets": S3_KEYS}),
            ({"kind": "http", "path": "usage"}, {"url": f"http://{address}"}),
        ]:
            stream = {"name": "Read", **pipeline({**source, "connection": "far"}, target="out.csv")}
            load(connections=[{"name": "far", **connection}], streams=[stream], on_conflict="replace")
            run = operations.start(Stream.objects.get(), by=COMMAND_LINE)
            with silent.accept()[0]:
                operations.stop(run, by=COMMAND_LINE)
                assert wait_until(run).status == "stopped", connection["url"]


@pytest.fixture
def refusing(solution):
    web = WebService(lambda request: Answer("No such customer.", status=400))
    connect(solution, web.connection())
    yield web
    web.server_close()


def test_an_operator_can_give_up_a_target_that_will_never_take_its_commit(solution, refusing, admin_client):
    target = {"id": "api", "kind": "http", "connection": "api"}
    definition = pipeline({"path": "inbox/*.csv", "read": "new"}, target=target)
    definition["targets"].append({"id": "copy", "kind": "file", "path": "out/{run}.csv"})
    definition["links"].append({"from": "in", "to": "copy"})
    stream = add_stream(solution, "Send", definition)
    write(solution, "inbox/a.csv", "id\n1\n")
    run = run_to_end(stream)
    assert "400" in run_to_end(stream).detail
    assert "Give up a target" in admin_client.get(url_of(run)).text
    decision = {"confirmed": "yes", "target": "api", "reason": "Entered by hand."}
    admin_client.post(url_of(run.steps.get(), "do/give_up_target"), decision)
    assert 'admin gave up the target "api"' in restart_to_end(run).steps.get().detail
    succeeds(stream)
    assert rows(solution, "out/*.csv") == [{"id": "1"}]
