import re
from html import unescape

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from streams.definitions.admin.pages import url_of
from streams.definitions.models import Activity, Role
from streams.runs.admin.file_pages import file_url
from tests.console import browsing, content, count_queries, read, said, text_of
from tests.support import add_stream, pipeline, succeeds, write


@pytest.fixture
def editor(member):
    return browsing(member(Role.EDITOR))


def upload(client, solution, *files, **data):
    chosen = [SimpleUploadedFile(name, content) for name, content in files]
    return client.post(file_url(solution, "", "upload"), {"files": chosen, **data})


def links(response):
    found = re.findall('<a href="([^"]*)">(?:<svg.*?</svg>)?([^<]*)</a>', content(response))
    return {unescape(name).strip(): unescape(url) for url, name in found}


def test_uploaded_files_are_listed_and_come_back_byte_for_byte(member, solution):
    operator = browsing(member(Role.OPERATOR))
    sent = upload(operator, solution, ("a.csv", b"id\r\n\xff"), ("empty.csv", b""), into="/in/box ")
    assert said(sent) == 'Uploaded "a.csv" and "empty.csv".'
    assert "Files in box" in (page := read(operator, sent.url))
    assert "a.csv 5 bytes" in page
    assert "Delete" not in page
    assert "empty.csv" not in read(operator, sent.url + "&q=A.C")
    fetched = operator.get(file_url(solution, "in/box/a.csv", "download"))
    assert (fetched.getvalue(), fetched["Content-Disposition"]) == (b"id\r\n\xff", 'attachment; filename="a.csv"')
    assert Activity.objects.filter(action="uploaded a file to", actor="operator").count() == 2


def test_a_file_is_replaced_only_when_an_editor_asks_for_it(editor, member, solution):
    kept = write(solution, "a.csv", "old")
    operator = browsing(member(Role.OPERATOR))
    assert "already exists" in text_of(upload(operator, solution, ("a.csv", b"new"), replace="on"))
    partly = said(upload(editor, solution, ("a.csv", b"new"), ("b.csv", b"new")))
    assert 'Uploaded "b.csv". Left out "a.csv": "a.csv" already exists' in partly
    assert kept.read_text() == "old"
    twice = said(upload(editor, solution, ("a.csv", b"new"), ("a.csv", b"other"), replace="on"))
    assert "Another of the chosen files has this name" in twice
    assert kept.read_text() == "new"


def test_a_wrong_upload_is_refused_with_the_reason_and_leaves_nothing(editor, solution, settings):
    settings.MOST_UPLOAD_BYTES = 1_000_000
    assert "at most 1 MB" in text_of(upload(editor, solution, ("a.csv", b"a"), ("b.csv", b"x" * 1_000_000)))
    assert "required" in text_of(upload(editor, solution))
    assert "no leading dot" in text_of(upload(editor, solution, ("a.csv", b"a"), into="../elsewhere"))
    assert [each.name for each in solution.folder.parent.rglob("*") if each.name != ".disk"] == [solution.slug]


def test_each_role_gets_only_its_own_buttons_and_pages(member, solution):
    file = write(solution, "a.csv", "id\n")
    viewer, operator, outsider = (browsing(member(role)) for role in (Role.VIEWER, Role.OPERATOR, None))
    assert "Download" in (page := read(viewer, file_url(solution, "")))
    assert "Upload" not in page
    assert upload(viewer, solution, ("b.csv", b"")).status_code == 403
    assert viewer.post(file_url(solution, "", "new-folder"), {"path": "b"}).status_code == 403
    assert operator.post(file_url(solution, "a.csv", "delete")).status_code == 403
    assert outsider.get(file_url(solution, "a.csv", "download")).status_code == 404
    assert list(solution.folder.iterdir()) == [file]


def test_deleting_asks_first_and_spares_a_folder_with_files(editor, solution):
    assert 'Made the folder "in"' in said(editor.post(file_url(solution, "", "new-folder"), {"path": "in"}))
    file = write(solution, "in/a.csv", "id\n")
    assert "deleted for good" in read(editor, file_url(solution, "in/a.csv", "delete"))
    assert "not empty" in said(editor.post(file_url(solution, "in", "delete")))
    assert file.exists()
    assert editor.post(file_url(solution, "in/a.csv", "delete")).url == file_url(solution, "in")
    assert not file.exists()


@pytest.mark.parametrize("path", ["gone.csv", "../secret.txt", ".hidden", "a\0b"])
def test_what_is_not_in_the_folder_is_not_found(editor, solution, path):
    write(solution.folder.parent, "secret.txt", "x"), write(solution, ".hidden", "x")
    for page in ("", "download", "delete"):
        assert b"There is no such file" in (response := editor.get(file_url(solution, path, page))).content
        assert response.status_code == 404


def test_a_run_links_to_its_files_whose_names_and_values_stay_text(editor, solution):
    name = "in/<i>a & b#1?%.csv"
    write(solution, name, "id,<u>note\n007,<b>bold</b>\n")
    run = succeeds(add_stream(solution, "Copy", pipeline("in/*.csv", target="out/b.csv")))
    linked = links(editor.get(url_of(run)))
    assert linked["out/b.csv"] == file_url(solution, "out/b.csv")
    assert "id <u>note 007 <b>bold</b> The first 1 record" in text_of(preview := editor.get(linked[name]))
    listing = editor.get(file_url(solution, "in"))
    assert not re.search("<[iub]>", content(preview) + content(listing))
    assert editor.get(file_url(solution, "", "download") + links(listing)[name[3:]]).getvalue().startswith(b"id,")


def test_a_file_that_holds_no_table_says_why_and_can_still_be_downloaded(editor, solution):
    (solution.folder / "a.csv").write_bytes(b"id\n\xff\n")
    assert re.search("Download No preview .*encoding", read(editor, file_url(solution, "a.csv")))


def test_a_long_folder_comes_in_pages_without_more_queries(editor, solution):
    assert "This folder is empty" in read(editor, file_url(solution, ""))
    few = count_queries(editor, file_url(solution, ""))
    for number in range(101):
        write(solution, f"{number:03}.csv", "")
    assert count_queries(editor, file_url(solution, "")) == few
    assert "100.csv" in (second := read(editor, file_url(solution, "") + "?p=2"))
    assert "099.csv" not in second
