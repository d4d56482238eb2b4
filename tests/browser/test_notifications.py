from playwright.sync_api import expect

from notifications.models import Message, NotificationGroup
from streams.definitions.access import COMMAND_LINE
from streams.definitions.admin.pages import list_url, url_of
from streams.runs.schedules.operations import publish_schedule
from tests.browser.support import assert_accessible, press
from tests.support import add_group, shell, wait_for


def test_from_the_warning_on_a_group_to_its_failure_in_the_outbox(page, solution):
    nightly = add_group(solution, "Nightly", Collect=shell("true"), Rate=shell("false"))
    publish_schedule(nightly, {"unit": "month", "every": 1}, by=COMMAND_LINE)
    page.goto(url_of(nightly))
    press(page.locator(".notice", has_text="Nobody would hear"), "Set notifications")
    press(page, "Add notification group")
    page.get_by_label("Name", exact=True).fill("Ops")
    page.get_by_label("Addresses").fill("ops@example.com")
    assert_accessible(page)
    press(page, "Save")
    page.get_by_label("A run failed").check()
    expect(page.get_by_label("Overdue after")).to_be_hidden()
    page.get_by_label("Running or queued for too long").check()
    page.get_by_label("Overdue after").fill("90")
    assert_accessible(page)
    press(page, "Save")
    expect(page.get_by_text("Saved the notifications")).to_be_visible()
    expect(page.get_by_text("Nobody would hear")).to_have_count(0)
    press(page, "Start")
    wait_for(Message.objects.exists)
    page.goto("/admin/")
    press(page, "Open the outbox")
    expect(page.get_by_text("No mail server is set")).to_be_visible()
    assert_accessible(page)
    page.get_by_role("link", name='"Nightly" failed at "Rate"').click()
    expect(page.get_by_text("exited with status 1")).to_be_visible()
    assert_accessible(page)
    page.goto(list_url(NotificationGroup))
    page.get_by_role("link", name="Ops", exact=True).click()
    expect(page.get_by_text("Failed, overdue after 90 min")).to_be_visible()
    assert_accessible(page)
