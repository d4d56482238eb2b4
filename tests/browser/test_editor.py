from playwright.sync_api import expect

from streams.definitions.access import COMMAND_LINE
from streams.definitions.admin.pages import url_of
from streams.definitions.streams import change_stream
from tests.browser.support import PHONE, assert_accessible, press
from tests.support import add_stream, pipeline

USAGE = b"account,quantity,price\n007,2,1.50\n008,-1,1.50\n009,3,0.25\n"


def node(page, name):
    return page.locator(".node").filter(has=page.get_by_text(name, exact=True))


def draw(page, origin, to):
    node(page, origin).locator(".port").hover()
    page.mouse.down()
    node(page, to).hover()


def test_a_file_is_uploaded_and_a_pipeline_is_built_run_and_its_output_downloaded(page, solution):
    page.goto(url_of(solution, "files"))
    press(page, "Upload files")
    page.locator("[type=file]").set_input_files({"name": "usage.csv", "mimeType": "text/csv", "buffer": USAGE})
    press(page, "Upload")
    expect(page.get_by_role("link", name="usage.csv", exact=True)).to_be_visible()

    page.goto("/admin/")
    press(page, "Add stream")
    press(page, "Pipeline")
    press(page, "Add File source")
    page.get_by_label("Path").fill("usage.csv")
    press(page, "Propose columns")
    expect(page.get_by_label("Type of price")).to_have_value("decimal(18,2)")
    press(page, "Use these columns")

    press(page, "Add Validate process")
    page.get_by_label("Check").fill("quantity > 0")
    page.get_by_role("button", name="Add Map process").drag_to(
        page.locator(".viewport"), target_position={"x": 9, "y": 9}
    )
    press(page, "Add to Set")
    page.get_by_label("Set 1: column").fill("amount")
    page.get_by_label("Set 1: expression").fill("quantity * price")
    draw(page, "validate", "map")
    page.mouse.up()
    expect(page.locator(".wire")).to_have_count(2)

    draw(page, "map", "validate")
    expect(page.locator("#stage .notice")).to_contain_text("Circular reference")
    page.mouse.up()
    expect(page.get_by_role("alert")).to_contain_text("Not linked. Circular reference")

    press(page, "Preview")
    expect(page.locator(".records td:last-child")).to_have_text(["3.00", "0.75"])
    press(page, "1 reject")
    expect(page.locator(".records")).to_contain_text("008")
    assert_accessible(page)
    press(page, "Close the preview")

    press(page, "Back to the stream's options")
    page.get_by_label("Stream name").fill("Rate")
    page.get_by_label("Most rejects").fill("1")
    press(page, "Add File target")
    page.get_by_label("Link from", exact=True).select_option(label="map (Map process)")
    press(page, "Add link from")
    press(page, "Save")
    expect(page.get_by_label("Path")).to_be_focused()
    page.get_by_label("Path").fill("rated.csv")
    press(page, "Save")

    press(page, "Start")
    expect(page.locator(".count")).to_have_text(["3", "2", "2"])
    expect(node(page, "validate")).to_contain_text("1 rejected")
    assert_accessible(page)

    page.goto(url_of(solution, "files"))
    with page.expect_download() as downloading:
        press(page.get_by_role("row").filter(has_text="rated.csv"), "Download")
    lines = downloading.value.path().read_text().splitlines()
    assert lines == ["account,quantity,price,amount", "007,2,1.50,3.00", "009,3,0.25,0.75"]


def test_unsaved_work_outlasts_a_reload_and_another_persons_save(page, solution):
    stream = add_stream(solution, "Copy", pipeline("a.csv", target="b.csv"))
    page.set_viewport_size(PHONE)
    page.goto(url_of(stream, "edit"))
    page.get_by_label("Retries").fill("4")
    node(page, "out").click()
    page.keyboard.press("Delete")
    press(page, "Undo")
    change_stream(stream, pipeline("a.csv", target="theirs.csv"), by=COMMAND_LINE)

    page.reload()
    expect(page.get_by_label("Retries")).to_have_value("4")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("saved version 2")
    assert_accessible(page)
    press(page, "Save mine as the next version")

    press(page, "Versions")
    press(page, "Compare the chosen two")
    expect(page.locator("ins")).to_have_text(["4", "b.csv"])
    assert_accessible(page)
    press(page, "version 2")
    press(page, "Restore")
    page.get_by_role("button", name="Restore").click()
    expect(node(page, "out")).to_contain_text("theirs.csv")
