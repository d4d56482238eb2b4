import json
import re
from html import unescape

import pytest
from django.contrib.auth.models import Permission
from django.core.files.uploadedfile import SimpleUploadedFile

from streams.definitions.access import COMMAND_LINE
from streams.definitions.admin.pages import list_url, url_of
from streams.definitions.connections import save_connection
from streams.definitions.document import as_text, snapshot
from streams.definitions.models import Connection, Role, Solution, Stream
from streams.definitions.solutions import create_solution
from tests.console import browsing, content, read, said, text_of
from tests.support import add_stream, document, load, pipeline, shell


def copying(target, name="Copy"):
    return {"name": name, **pipeline("a.csv", target=target)}


@pytest.fixture
def editor(member):
    return browsing(member(Role.EDITOR))


def send(client, text="", **data):
    text = text if isinstance(text, str) else json.dumps(text)
    return client.post(list_url(Solution, "import"), {"text": text, "on_conflict": "fail", **data})


def confirm(client, review):
    """Send what the page's Import button would."""
    fields = re.findall(r'name="(text|solution|on_conflict|reviewed)" value="([^"]*)"', content(review))
    return client.post(list_url(Solution, "import"), {name: unescape(value) for name, value in fields})


def test_a_viewer_sees_and_downloads_the_same_document_without_secrets(member, solution):
    entry = {"name": "crm", "url": "https://crm.test", "options": {}, "secrets": {"token": "hunter2"}}
    save_connection(Connection(solution=solution), **entry, by=COMMAND_LINE)
    stream = add_stream(solution, "</textarea> Zoë", pipeline("a.csv", target="b.csv"))
    add_stream(solution, "Other", shell("true"))
    viewer = browsing(member(Role.VIEWER))
    for subject, only in ((stream, stream), (solution, None)):
        shown = re.search("<textarea[^>]*>(.*?)</textarea>", content(viewer.get(url_of(subject, "export"))), re.S)[1]
        saved = viewer.get(url_of(subject, "export") + "?download")
        assert unescape(shown) == saved.content.decode() == as_text(snapshot(solution, only))
        assert saved["Content-Disposition"].startswith("attachment; filename")
        assert "hunter2" not in shown
    assert browsing(member(None)).get(url_of(stream, "export")).status_code == 404


def test_changes_are_shown_first_and_made_on_confirmation(editor, solution):
    load(streams=[copying("old.csv")])
    before, wanted = snapshot(solution), document(streams=[copying("new.csv"), copying("c.csv", "Second")])
    assert '"Copy" already exists' in text_of(send(editor, wanted))
    review = send(editor, wanted, on_conflict="replace")
    assert re.search('will change 1 and create 1: .*- "path": "old.csv" \\+ "path": "new.csv"', text_of(review))
    assert snapshot(solution) == before
    assert said(confirm(editor, review)) == 'Imported into "Billing", with 2 changes.'
    assert Stream.objects.get(name="Copy").definition["targets"][0]["path"] == "new.csv"
    assert "Nothing would change" in text_of(send(editor, wanted, on_conflict="replace"))


def test_what_was_changed_after_the_review_is_not_overwritten_unseen(editor, solution):
    review = send(editor, document(streams=[copying("mine.csv")]), on_conflict="replace")
    load(streams=[copying("theirs.csv")])
    assert "has been changed since" in text_of(confirm(editor, review))
    assert Stream.objects.get().definition["targets"][0]["path"] == "theirs.csv"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_goes_into_the_chosen_solution(editor, solution, encoding):
    saved = as_text(document("Elsewhere", streams=[copying("b.csv", "Zoë")])).replace("\n", "\r\n").encode(encoding)
    review = send(editor, "left over", file=SimpleUploadedFile("a.json", saved), solution=solution.pk)
    assert confirm(editor, review).url == url_of(solution)
    assert list(Stream.objects.values_list("solution__name", "name")) == [("Billing", "Zoë")]


def test_every_fault_is_listed_with_its_place_and_the_text_is_kept(editor):
    wrong = document(streams=[copying("b.csv"), {"name": "Run", **shell("true")}, {"name": ""}], colour="<b>")
    page = text_of(response := send(editor, wrong))
    assert re.search(r"3 reasons: colour : Unknown key.* streams\[1\] : .*permission.* streams\[2\].name : ", page)
    assert json.dumps(wrong) in unescape(content(response))
    assert not Stream.objects.exists()


@pytest.mark.parametrize(
    ("saved", "reason"),
    [
        (b'{"format": \n}', "not JSON: Expecting value: line 2"),
        (b'{"solution": "Zo\xeb"}', "Save it as UTF-8"),
        (b'{"solution": "\\ud800"}', "half of a surrogate pair"),
        (b"[]", "A document is an object"),
        (20_000_001, "at most 20 MB"),
    ],
)
def test_a_file_that_is_no_document_is_refused_with_the_reason(editor, solution, saved, reason):
    file = SimpleUploadedFile("a.json", bytes(saved))
    assert reason in text_of(send(editor, file=file, solution=solution.pk))


def test_a_long_text_is_taken_and_an_empty_one_is_not(editor):
    assert "will create 1" in text_of(send(editor, json.dumps(document(streams=[copying("b.csv")])) + " " * 3_000_000))
    assert "Choose a file, or paste a document" in text_of(send(editor))


def test_importing_needs_the_editor_role_or_the_permission_to_add_solutions(editor, member):
    operator, founder, other = browsing(member(Role.OPERATOR)), member(None), create_solution("Other", by=COMMAND_LINE)
    assert "Import" not in read(operator, list_url(Solution))
    assert send(operator, document()).status_code == 403
    assert "needs the editor role" in text_of(send(editor, document("Other", streams=[copying("b.csv")])))
    assert "valid choice" in text_of(send(editor, document(streams=[copying("b.csv")]), solution=other.pk))
    assert not Stream.objects.exists()
    founder.user.user_permissions.add(Permission.objects.get(codename="add_solution"))
    assert list_url(Solution, "import") in content((client := browsing(founder)).get("/admin/"))
    assert 'into "New"' in said(confirm(client, send(client, document("New"))))
