from playwright.sync_api import expect

from groups.models import Group
from streams.definitions.admin.pages import url_of
from streams.runs.models import Run, Schedule
from tests.browser.support import assert_accessible, press, row
from tests.support import add_stream, shell, wait_for


def order_on(page):
    return page.locator("#order .name")


def test_a_group_is_created_reordered_scheduled_started_stopped_and_ungrouped(page, solution):
    for name in ("Collect", "Invoice"):
        add_stream(solution, name, shell(f"echo {name} >> order.txt"))
    add_stream(solution, "Rate", shell("echo Rate >> order.txt; echo rating; sleep 600"))

    press(page.get_by_role("navigation", name="Main"), "Streams")
    for name in ("Invoice", "Rate"):
        row(page, name).get_by_role("checkbox").check()
    press(page.get_by_role("group", name="Actions for the selection"), "Create group")
    page.get_by_label("Name").fill("Nightly")
    press(page, "Add streams")
    page.get_by_role("dialog").get_by_label("Collect").check()
    assert_accessible(page)
    press(page.get_by_role("dialog"), "Add")
    expect(order_on(page)).to_have_text(["Invoice", "Rate", "Collect"])
    order_on(page).last.drag_to(order_on(page).first)
    expect(order_on(page)).to_have_text(["Collect", "Invoice", "Rate"])
    press(page, "Create")

    nightly = row(page, "Nightly")
    press(nightly, "Edit")
    page.get_by_role("button", name="Move Rate up").focus()
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Move Rate up")).to_be_focused()
    press(page, "Save")
    expect(page.locator("#jobs tbody th a")).to_have_text(["Nightly", "Collect", "Rate", "Invoice"])

    press(nightly, "Schedule")
    expect(page.get_by_label("Day of the month")).to_be_hidden()
    page.get_by_label("Months").check()
    page.get_by_label("Day of the month").select_option("last")
    page.get_by_label("At", exact=True).fill("02:30")
    page.get_by_label("Time zone").select_option("Europe/Berlin")
    page.get_by_label("First day").fill("2900-01-01")
    assert_accessible(page)
    press(page, "Save settings")
    expect(page.get_by_text("Every month on the last day at 02:30, Europe/Berlin time")).to_be_visible()
    expect(page.locator("tbody tr")).to_have_count(5)
    assert not Schedule.objects.exists()
    press(page, "Publish")
    expect(nightly).to_contain_text("31 Jan 2900 01:30")

    press(nightly, "Edit")
    expect(page.get_by_text("Cancel the schedule to change them.")).to_be_visible()
    expect(page.get_by_role("button", name="Move Rate up")).to_have_count(0)
    press(page, "Back")

    press(nightly, "Start")
    expect(row(page, "Rate")).to_contain_text("running")
    wait_for(lambda: "Rate" in (solution.folder / "order.txt").read_text())
    assert_accessible(page)
    press(nightly, "Stop")
    expect(nightly).to_contain_text("stopped")
    assert (solution.folder / "order.txt").read_text().split() == ["Collect", "Rate"]

    press(nightly, "Ungroup")
    expect(page.get_by_text("Its schedule is deleted too.")).to_be_visible()
    press(page, "Ungroup")
    expect(page.locator("#jobs tbody th a")).to_have_text(["Collect", "Invoice", "Rate"])
    assert page.url.endswith(url_of(solution))
    assert not Group.objects.exists()
    assert not Schedule.objects.exists()
    assert Run.objects.get().status == "stopped"
