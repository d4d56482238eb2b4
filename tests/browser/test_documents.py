from playwright.sync_api import expect

from streams.definitions.admin.pages import url_of
from streams.definitions.document import as_text, snapshot
from streams.definitions.models import Connection, Stream
from tests.browser.support import assert_accessible, press, row
from tests.support import add_stream, pipeline


def test_from_a_new_connection_through_the_clipboard_to_a_copy_of_its_stream(page, solution):
    press(page, "Connections")
    press(page, "Add connection")
    press(page, "SQLite")
    page.get_by_label("Name", exact=True).fill("crm")
    page.get_by_label("URL").fill("sqlite:///crm.db")
    page.get_by_label("Time limit in seconds").fill("soon")
    press(page, "Save")
    expect(page.get_by_label("Time limit in seconds")).to_have_attribute("aria-invalid", "true")
    assert_accessible(page)
    page.get_by_label("Time limit in seconds").fill("5")
    press(page, "Save")
    expect(page.get_by_text('Saved "crm"')).to_be_visible()
    assert Connection.objects.get().options == {"timeout_seconds": 5}

    table = {"kind": "sql", "connection": "crm", "table": "usage", "mode": "replace"}
    stream = add_stream(solution, "Zoë's <usage>", pipeline("a.csv", target=table))
    exported = as_text(snapshot(solution, stream))
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(url_of(solution))
    press(row(page, stream.name), "Export")
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_label("The document")).to_have_value(exported)
    assert_accessible(page)
    with page.expect_download() as download:
        press(dialog, "Download")
    assert download.value.path().read_text() == exported
    press(dialog, "Copy to clipboard")
    expect(dialog.get_by_role("status")).to_have_text("Copied.")
    press(dialog, "Close")

    press(page.locator("#heading"), "Import")
    page.get_by_label("Or paste its text").press("ControlOrMeta+v")
    expect(page.get_by_label("Or paste its text")).to_have_value(exported)
    press(page, "Show changes")
    expect(page.get_by_role("alert")).to_contain_text("already exists")
    assert_accessible(page)
    page.get_by_label("Import a copy").check()
    press(page, "Show changes")
    expect(page.get_by_text("Nothing has changed yet")).to_be_visible()
    assert_accessible(page)
    assert Stream.objects.count() == 1
    press(page, "Import")
    expect(page.get_by_text('Imported into "Billing"')).to_be_visible()
    copy = Stream.objects.exclude(pk=stream.pk).get()
    expect(row(page, copy.name)).to_be_visible()
    assert copy.definition["sources"] == stream.definition["sources"]
