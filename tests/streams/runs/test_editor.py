"""The editor, the graph and the versions, through the questions that the browser asks."""

import json
import re

import pytest
from django.contrib.auth.models import Permission

from notifications.models import NotificationGroup
from streams.definitions.access import COMMAND_LINE
from streams.definitions.admin.pages import list_url, url_of
from streams.definitions.models import Connection, Role, Stream
from streams.definitions.streams import change_stream, renamed_elements
from streams.engine.catalog import SECTIONS, kinds
from streams.runs.models import LedgerLine
from tests.console import browsing, content, read, said, text_of, words
from tests.support import add_stream, pipeline, rows, shell, succeeds, write

POSITIVE = {"kind": "validate", "rules": [{"check": "n > 0", "message": "Too small."}]}
NEW_FILES = {"path": "in/*.csv", "read": "new", "columns": {"n": "integer"}}
EVERY_KIND = {
    "sources": [
        {"kind": "file", "path": "a.csv", "separator": "\t", "null_values": ["", "n/a"], "settle_seconds": 30},
        {"kind": "http", "connection": "api", "paging": {"by": "page", "first": 0, "ends_with_404": True}},
        {"kind": "sql", "connection": "db", "query": "select 1\r\n", "columns": {"2": "text", "1": "decimal(9,2)"}},
    ],
    "processes": [
        {"kind": "aggregate", "by": ["a"], "set": {"n": "count(*)"}},
        {"kind": "deduplicate", "key": ["a", "b"]},
        {"kind": "filter", "where": "a < '</script>'"},
        {"kind": "lookup", "reference": "x", "on": ["a"], "missing": "keep"},
        {"kind": "map", "set": {"a.b": "1"}, "rename": {"x": "y"}, "drop": ["z"]},
        {"kind": "sql", "query": "select 1"},
        POSITIVE,
    ],
    "targets": [
        {"kind": "file", "path": "b.csv", "decimal": ",", "separator": ";"},
        {"kind": "http", "connection": "api", "batch_size": 7, "repeat": True},
        {"kind": "mail", "notification_group": "Finance", "attachment": "c.csv", "max_megabytes": 2},
        {"kind": "sql", "connection": "db", "table": "t", "mode": "merge", "key": ["a"]},
    ],
}


class Editing:
    """An open editor."""

    def __init__(self, client, url):
        self.client, self.url = client, url
        self.setup = json.loads(re.search('id="editor-setup"[^>]*>(.*?)</script>', content(client.get(url)))[1])
        self.draft = self.setup["draft"]

    def element(self, name):
        return next(each for each in self.draft["elements"] if each["value"]["id"] == name)

    def key(self, name):
        return self.element(name)["key"]

    def set(self, name, **options):
        self.element(name)["value"] |= options

    def ask(self, action, **more):
        return self.client.post(self.url, {"action": action, "draft": self.draft, **more}, "application/json").json()


@pytest.fixture
def actor(member):
    return member(Role.EDITOR)


@pytest.fixture
def editor(actor):
    return browsing(actor)


@pytest.fixture
def stream(solution):
    write(solution, "in/1.csv", "id,n\n007,1\n008,-2\n009,x\n")
    return add_stream(solution, "Rate", pipeline(NEW_FILES, POSITIVE, target="out/{run}.csv", max_rejects=2))


@pytest.fixture
def editing(editor, stream):
    return Editing(editor, url_of(stream, "edit"))


def latest(stream):
    return Stream.objects.get(pk=stream.pk)


def test_every_kind_of_element_passes_through_its_form_unchanged(solution, editor):
    Connection.objects.create(solution=solution, name="db", url="sqlite:///a.db")
    Connection.objects.create(solution=solution, name="api", url="https://api.example")
    NotificationGroup.objects.create(solution=solution, name="Finance")
    sections = {name: [{"id": name + each["kind"], **each} for each in EVERY_KIND[name]] for name in SECTIONS}
    assert all({each["kind"] for each in sections[name]} == set(kinds(name)) for name in SECTIONS)
    options = {"pool": "big", "retries": 2, "timeout_seconds": 9, "time_zone": "Asia/Tokyo", "max_rejects": 0}
    stream = add_stream(solution, "All", sections | options)

    editing = Editing(editor, url_of(stream, "edit"))
    assert editing.ask("save") == {"saved": url_of(stream)}
    assert latest(stream).version == 1

    targets = editing.setup["shapes"]["sections"]["targets"]["kinds"]
    offered = {kind: shape["fields"][1]["choices"] for kind, shape in targets.items()}
    assert offered == {"file": [], "http": ["api"], "mail": ["Finance"], "sql": ["db"]}


@pytest.mark.parametrize(
    ("origin", "to", "reason"),
    [
        ("out", "validate", "links a Target to a Process"),
        ("validate", "in", "links a Process to a Source"),
        ("validate", "validate", "Circular reference"),
        ("in", "validate", "already linked"),
    ],
)
def test_an_invalid_link_is_refused_with_its_reason(editing, origin, to, reason):
    assert reason in editing.ask("link", link=[editing.key(origin), editing.key(to)])["refused"]


def test_a_link_is_judged_by_the_faults_that_it_adds(editing):
    editing.draft["links"].pop()
    link = [editing.key("validate"), editing.key("out")]
    editing.set("validate", rules=[])
    assert editing.ask("link", link=link) == {"refused": ""}
    editing.set("validate", **POSITIVE)
    editing.set("out", path="out.csv")
    assert "each run would erase" in editing.ask("link", link=link)["refused"]


def test_each_fault_is_placed_at_its_option_and_nothing_is_saved(editing, stream):
    editing.draft["options"]["retries"] = "1,5"
    editing.set("in", columns=[["n", "integer"], ["n", "text"]])
    editing.set("out", path="")
    assert editing.ask("save")["faults"] == [
        {"key": editing.key("in"), "place": "columns", "message": '"n" is named twice.'},
        {"key": None, "place": "retries", "message": "Give a whole number, in digits only."},
        {"key": editing.key("out"), "place": "path", "message": "This is required."},
    ]
    assert latest(stream).version == 1


def test_an_unfinished_pipeline_is_saved_under_a_free_name(solution, editor, stream):
    editing = Editing(editor, list_url(Stream, "add", solution=solution.pk, type="pipeline"))
    editing.draft["elements"] = [
        {"key": 4, "section": "sources", "value": {"kind": "file", "id": "a", "path": "a.csv"}}
    ]
    editing.draft["name"] = "Rate"
    assert "already has a stream" in editing.ask("save")["faults"][0]["message"]
    editing.draft["name"] = "Later"
    assert "It has no target." in read(editor, editing.ask("save")["saved"])


def test_the_second_of_two_editors_is_told_and_overwrites_nothing(member, editing, stream):
    other = Editing(browsing(member(Role.EDITOR, "Ada")), editing.url)
    other.draft["options"]["retries"] = "3"
    other.ask("save")
    editing.draft["options"]["pool"] = "big"
    answer = editing.ask("save")
    assert "Ada saved version 2" in answer["refused"]
    assert latest(stream).definition == stream.definition | {"retries": 3}
    assert "Stream Retries Not set 3" in read(editing.client, answer["conflict"]["url"])


def test_a_preview_shows_the_unsaved_draft_and_writes_nothing(solution, editing):
    editing.set("validate", rules=[{"check": "n < 0", "message": "Too big."}])
    found = editing.ask("preview", element=editing.key("out"))
    assert (found["columns"], found["records"]) == ([["id", "text"], ["n", "integer"]], [["008", "-2"]])
    assert sorted((each[0], each[2]) for each in found["rejects"]) == [("in", 4), ("validate", 2)]
    assert not (solution.folder / "out").exists()
    assert not LedgerLine.objects.exists()


def test_only_a_fault_on_the_way_to_an_element_stops_its_preview(editing):
    editing.set("validate", rules=[{"check": "n >"}])
    assert editing.ask("preview", element=editing.key("out"))["refused"].startswith('Mend the options of "validate"')
    assert len(editing.ask("preview", element=editing.key("in"))["records"]) == 2


def test_a_source_proposes_columns_from_inside_its_folder_only(solution, editor):
    def propose(path):
        source = {"kind": "file", "path": path}
        return editor.post(url_of(solution, "propose_columns"), {"source": source}, "application/json").json()

    for folder in (solution.folder, solution.folder.parent):
        write(folder, "a.csv", "code,price,day\n007,1.50,2024-03-01\n")
    assert propose("a.csv") == {"columns": [["code", "text"], ["price", "decimal(18,2)"], ["day", "date"]]}
    assert list(propose("../a.csv")) == ["refused"]


def test_a_renamed_source_does_not_read_its_files_again_nor_after_a_restore(solution, editing, stream):
    succeeds(stream)
    editing.set("in", id="usage", path="in/*")
    editing.ask("save")
    assert [line.element for line in LedgerLine.objects.all()] == ["usage"]
    assert "in Name usage in in Path in/* in/*.csv Restore" in read(
        editing.client, url_of(stream, "versions/1/restore")
    )
    editing.client.post(url_of(stream, "versions/1/restore"), {"based_on": 2})
    assert [line.element for line in LedgerLine.objects.all()] == ["in"]
    succeeds(stream)
    assert rows(solution, "out/*") == [{"id": "007", "n": "1"}]


@pytest.mark.parametrize("names", [("b", "a"), ("b", "c")])
def test_a_name_cannot_pass_to_another_element_in_one_save(solution, editor, names):
    sources = [{"id": name, "kind": "file", "path": f"{name}/*.csv", "read": "new"} for name in "ab"]
    stream = add_stream(solution, "Two", {"sources": sources})
    editing = Editing(editor, url_of(stream, "edit"))
    for element, name in zip(editing.draft["elements"], names, strict=True):
        element["value"]["id"] = name
    assert 'The name "b" cannot pass' in editing.ask("save")["refused"]
    assert latest(stream).version == 1


def test_renamed_and_changed_sources_are_known_by_what_they_read():
    def sources(prefix, **more):
        return {"sources": [{"id": prefix + table, "kind": "sql", "table": table, **more} for table in "ab"]}

    assert renamed_elements(sources("new_", overlap=5), sources(""), {}) == {"new_a": "a", "new_b": "b"}


@pytest.mark.parametrize("body", ["", "[]", "{", '{"action": "save", "draft": {"elements": [{"key": 1}]}}'])
def test_a_question_that_the_editor_never_asks_is_refused(editing, body):
    assert list(editing.client.post(editing.url, body, "application/json").json()) == ["refused"]


@pytest.mark.parametrize(
    ("role", "looks", "changes"), [(None, 404, 404), (Role.VIEWER, 200, 403), (Role.OPERATOR, 200, 403)]
)
def test_members_look_and_only_editors_change(solution, member, stream, role, looks, changes):
    client = browsing(member(role))
    for page in ("", "versions", "versions/1", "versions/compare"):
        assert client.get(url_of(stream, page)).status_code == looks
    for url in (url_of(stream, "edit"), url_of(stream, "versions/1/restore"), url_of(solution, "propose_columns")):
        assert client.post(url).status_code == changes
    assert client.post(list_url(Stream, "add", solution=solution.pk, type="pipeline")).status_code == 403


def test_a_command_needs_its_permission_to_be_added_changed_or_restored(solution, actor, editor):
    stream = add_stream(solution, "Pack", shell("true"))
    change_stream(stream, shell("false"), by=COMMAND_LINE)
    adding = list_url(Stream, "add", solution=solution.pk, type="command")
    assert [editor.post(url).status_code for url in (adding, url_of(stream, "edit"))] == [403, 403]
    editor.post(url_of(stream, "versions/1/restore"), {"based_on": 2})
    smuggling = Editing(editor, adding.replace("command", "pipeline"))
    smuggling.draft |= {"name": "Empty", "options": {"command": ["true"]}}
    smuggling.ask("save")
    assert (latest(stream).version, Stream.objects.get(name="Empty").definition) == (2, {})

    actor.user.user_permissions.add(Permission.objects.get(codename="define_commands"))
    Connection.objects.create(solution=solution, name="db", url="postgresql://db.example/billing")
    editing = Editing(editor, url_of(stream, "edit"))
    editing.draft["options"] = {"command": ["echo", "", "a b"], "secrets": [["PGPASSWORD", {"connection": "db"}]]}
    editing.ask("save")
    assert latest(stream).definition == {
        "command": ["echo", "", "a b"],
        "secrets": {"PGPASSWORD": {"connection": "db"}},
    }


def test_versions_are_compared_in_words(editor, stream):
    source = NEW_FILES | {"path": "in/*"}
    change_stream(
        stream, pipeline(source, {"kind": "filter", "where": "n > 1"}, target="out/{run}.csv"), by=COMMAND_LINE
    )
    page = content(editor.get(url_of(stream, "versions/compare"), {"from": 1, "to": 2}))
    assert [words(row) for row in re.findall("<tr>(.*?)</tr>", page, re.DOTALL)][1:] == [
        "Stream Most rejects 2 Not set",
        "in Path in/*.csv in/*",
        "validate Kind: validate process Rules: check: n > 0 message: Too small. Removed",
        "filter Not there Kind: filter process Where: n > 1",
        "Link in to validate Removed",
        "Link validate to out Removed",
        "Link Not there in to filter",
        "Link Not there filter to out",
    ]
    assert editor.get(url_of(stream, "versions/compare"), {"from": "9" * 15}).status_code == 404


def test_a_restore_is_a_new_version_and_overwrites_none_unseen(editor, stream):
    first, url = stream.definition, url_of(stream, "versions/1/restore")
    change_stream(stream, first | {"links": first["links"][::-1]}, by=COMMAND_LINE)
    assert "Order of links" in read(editor, url)
    assert "saved version 2" in text_of(editor.post(url, {"based_on": 1}))
    assert said(editor.post(url, {"based_on": 2})) == "Restored version 1 as version 3."
    assert latest(stream).definition == first


def test_a_streams_row_offers_all_that_can_be_done_with_it(solution, editor, stream):
    wanted = {"View", "Edit", "Log", "Audit", "Data correction", "Set notifications", "Rename", "Export", "Add stream"}
    for url in (url_of(solution), list_url(Stream)):
        assert wanted <= {words(face) for face in re.findall("<a [^>]*>(.*?)</a>", content(editor.get(url)))}


def test_a_publish_tasks_form_overwrites_no_later_version(solution, editor):
    task = add_stream(solution, "Publish", {"publish": "all"})
    typed = {"which": "all", "based_on": 1}
    editor.post(url_of(task, "edit"), typed | {"options": '{"retries": "2"}'})
    assert "saved version 2" in text_of(editor.post(url_of(task, "edit"), typed | {"options": '{"retries": "5"}'}))
    assert latest(task).definition == {"publish": "all", "retries": 2}
