from playwright.sync_api import expect

from streams.definitions.access import COMMAND_LINE
from streams.definitions.admin.pages import url_of
from streams.runs.operations import start
from tests.browser.support import assert_accessible, press
from tests.streams.corrections.support import POSITIVE, delivered, incremental, usage_stream
from tests.support import add_stream, shell, wait_until, write


def test_records_are_corrected_and_reprocessed(page, solution):
    lines = ["a,1", "b,-2", "c,-3", "00420,four", "e,5,000", "total,none"]
    stream = usage_stream(solution, incremental(POSITIVE), *lines)
    wait_until(start(stream, by=COMMAND_LINE))
    errors, records = page.locator("#errors tbody tr"), page.locator("#records tbody tr")

    page.reload()
    press(page.get_by_role("article").filter(has_text="5 records to correct"), "Correct")
    expect(errors).to_have_count(3)
    assert_accessible(page)

    press(errors.filter(has_text="must be positive"), "Set field")
    page.get_by_label("Field", exact=True).select_option("quantity")
    page.get_by_label("An expression").check()
    page.get_by_label("Constant or expression").fill("abs(quantity)")
    page.keyboard.press("Enter")
    expect(page.locator("#preview td:last-child")).to_have_text(["2", "3"])
    assert_accessible(page)
    press(page, "Apply to 2")

    for shown, field, value in (("00420", "quantity", "4"), ("e,5,000", "raw", "e,5000")):
        records.filter(has_text=shown).get_by_role("link").first.click()
        page.get_by_label(field, exact=True).fill(value)
        assert_accessible(page)
        press(page, "Save")

    records.filter(has_text="total").get_by_role("checkbox").check()
    press(page.get_by_role("group", name="Actions for the selection"), "Discard")
    page.get_by_label("Note").fill("The file's total")
    press(page, "Discard")

    expect(records.filter(has_text="edited")).to_have_count(4)
    press(page, "Reprocess all")
    press(page, "Reprocess")
    expect(page.locator("#heading")).to_contain_text("succeeded")
    assert delivered(solution) == ["00420,4", "a,1", "b,2", "c,3", "e,5000"]

    page.goto(url_of(stream, "corrections"))
    expect(page.get_by_role("heading", name="Nothing to correct")).to_be_visible()
    press(page, "Audit")
    expect(page.get_by_text("balanced", exact=True)).to_have_count(2)
    assert_accessible(page)


def test_a_streams_log_follows_a_live_run(page, solution):
    stream = add_stream(solution, "Print", shell("seq 100; until test -f go; do sleep 0.05; done; seq 100; echo End"))
    start(stream, by=COMMAND_LINE)
    page.goto(url_of(stream, "log"))
    expect(page.get_by_role("log")).to_contain_text("100")

    write(solution, "go", "")
    expect(page.get_by_text("The run succeeded.")).to_be_in_viewport()
    assert_accessible(page)
