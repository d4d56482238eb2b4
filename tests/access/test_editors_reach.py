"""What an editor can reach who may define neither commands nor connections."""

import json
import sqlite3
from contextlib import closing

import pytest

from streams.definitions.access import COMMAND_LINE
from streams.definitions.admin.pages import list_url
from streams.definitions.document import snapshot
from streams.definitions.models import Role, Solution, Stream
from streams.definitions.streams import change_stream
from tests.api.support import Api, permit
from tests.console import browsing, text_of
from tests.support import add_stream, document, load, pipeline, shell, work, write

PRIVATE = "not for this editor"
COPY = pipeline("in.csv", target="out.csv")
CRM = {"name": "crm", "url": "sqlite:///crm.db"}


@pytest.fixture
def editor(member):
    return Api(member(Role.EDITOR))


def test_no_way_of_saving_defines_a_command_or_a_connection(editor, solution):
    load(on_conflict="replace", streams=[{"name": "Tar", **shell("true")}], connections=[CRM])
    command, once_a_command = Stream.objects.get().pk, add_stream(solution, "Copy", shell("true"))
    change_stream(once_a_command, COPY, by=COMMAND_LINE)
    connection, before = editor.one("connections/")["id"], snapshot(solution)
    sections = [
        {"streams": [{"name": "New", **shell("id")}]},
        {"streams": [{"name": "Tar", **shell("id")}]},
        {"streams": [{"name": "Tar", **shell("true"), "secrets": {"KEY": {"connection": "crm"}}}]},
        {"streams": [{"name": "Copy", **shell("id")}]},
        {"connections": [{"name": "new", "url": "sqlite:///new.db"}]},
        {"connections": [{**CRM, "url": "sqlite:///other.db"}]},
        {"notification_groups": [{"name": "Ops", "webhook": "https://hooks.example/ops"}]},
        {"mail_domains": ["elsewhere.example"]},
    ]
    requests = [
        ("POST", "streams/", {"solution": "Billing", "name": "New", **shell("id")}),
        ("PATCH", f"streams/{command}/", shell("id")),
        ("PATCH", f"streams/{command}/", {"pool": "other"}),
        ("PUT", f"streams/{once_a_command.pk}/", shell("id")),
        ("POST", f"streams/{once_a_command.pk}/versions/1/restore/", None),
        ("POST", "connections/", {"solution": "Billing", "name": "new", "url": "sqlite:///new.db"}),
        ("PATCH", f"connections/{connection}/", {"options": {"timeout_seconds": 1}}),
        ("DELETE", f"connections/{connection}/", None),
        ("POST", "import/?on_conflict=copy", document(streams=[{"name": "Tar", **shell("true")}])),
        *(("POST", "import/?on_conflict=replace", document(**each)) for each in sections),
    ]
    for request in requests:
        assert "needs the permission" in editor.call(*request, 403)["detail"]
    for each in sections:
        form = {"text": json.dumps(document(**each)), "on_conflict": "replace"}
        assert "needs the permission" in text_of(browsing(editor).post(list_url(Solution, "import"), form))
    assert snapshot(solution) == before
    assert editor.post("import/?on_conflict=replace", before)["changes"] == []
    permit(editor.user, "define_commands", "define_connections")
    for each in sections:
        assert editor.post("import/?on_conflict=replace&dry_run=1", document(**each))["changes"]


@pytest.fixture
def outside(solution):
    """A neighbour's folder, to which a link leads, and whose name begins as ours does. It must stay as it is."""
    folder = write(solution.folder.with_name("billing-2"), "private.csv", f"note\n{PRIVATE}\n").parent
    for database, note in ((folder / "private.db", PRIVATE), (solution.folder / "crm.db", "ours")):
        with closing(sqlite3.connect(database, isolation_level=None)) as opened:
            opened.execute(f"create table notes as select '{note}' as note")
    (solution.folder / "link").symlink_to(folder)
    write(solution, "in.csv", "note\n../billing-2/new\n")
    load(on_conflict="replace", connections=[CRM])
    before = {file: file.read_bytes() for file in folder.iterdir()}
    yield folder
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


def ways_to(outside, name):
    return [f"{outside}/{name}", f"../billing-2/{name}", f"link/{name}"]


def attempt(editor, solution, definition):
    """Preview, save and run. Says whether the run succeeded."""
    last = [*definition.get("sources", ()), *definition.get("processes", ())][-1:]
    asked = [{"definition": definition, "element": element["id"]} for element in last]
    replies = [editor.send("POST", f"solutions/{solution.pk}/preview/", each) for each in asked]
    replies.append(
        editor.send("POST", "streams/", {"solution": "Billing", "name": f"S{Stream.objects.count()}", **definition})
    )
    if replies[-1].status_code == 201:
        run = editor.post(f"streams/{replies[-1].json()['id']}/start/")["id"]
        work()
        replies += [editor.send("GET", f"runs/{run}/{below}") for below in ("log/", "")]
    assert not any(PRIVATE in reply.text for reply in replies)
    assert not any(PRIVATE in file.read_text() for file in solution.folder.glob("*.csv"))
    return replies[-1].json().get("status") == "succeeded"


def test_no_path_leads_out_of_the_folder(editor, solution, outside):
    at = f"solutions/{solution.pk}/"
    assert attempt(editor, solution, COPY)
    for path in ways_to(outside, "private.csv"):
        assert not attempt(editor, solution, pipeline(path, target="out.csv"))
        assert not attempt(editor, solution, pipeline("in.csv", target=path))
        for method, route in (("GET", "file"), ("GET", "file/preview"), ("DELETE", "file")):
            editor.call(method, f"{at}{route}/?path={path}", status=404)
        editor.get(f"{at}files/?path={path.rpartition('/')[0]}", 404)
        editor.put(f"{at}file/?path={path}&replace=1", b"new", 400)
        editor.post(f"{at}folders/", {"path": path + "2"}, 400)
        source = {"kind": "file", "path": path}
        assert editor.send("POST", f"{at}propose-columns/", {"source": source}).status_code in (400, 409)
    attempt(editor, solution, pipeline("*/private.csv", target="out.csv"))
    attempt(editor, solution, pipeline("in.csv", target="{note}.csv"))


def test_no_sql_leads_out_of_the_folder(editor, solution, outside):
    def through(kind, **options):
        return pipeline("in.csv", {"kind": kind, **options}, target="out.csv")

    def from_database(query):
        return pipeline({"kind": "sql", "connection": "crm", "query": query}, target="out.csv")

    file = outside / "private.csv"
    assert attempt(editor, solution, through("sql", query='from "in"'))
    assert attempt(editor, solution, from_database("select * from notes"))
    for definition in [
        through("sql", query=f"from read_csv('{file}')"),
        through("sql", query=f"from '{file}'"),
        through("sql", query=f"copy (select 1) to '{outside}/new.csv'"),
        through("map", set={"note": f"(select content from read_text('{file}'))"}),
        from_database(f"attach '{outside}/private.db' as other; select * from other.notes"),
        from_database(f"vacuum into '{outside}/new.db'"),
    ]:
        assert not attempt(editor, solution, definition)
    source = {"solution": "Billing", "name": "notes", "script": f"from read_csv('{file}')"}
    if editor.send("POST", "publishing-sources/", source).status_code == 201:
        assert not attempt(editor, solution, {"publish": "all"})
