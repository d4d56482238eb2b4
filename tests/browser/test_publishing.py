from playwright.sync_api import expect

from publishing.models import Hierarchy
from publishing.operations.groups import group_names
from tests.browser.support import assert_accessible, press, row
from tests.publishing.support import define, file_source, script, source


def go_to(page, name):
    press(page.get_by_role("navigation", name="Main"), name)


def test_a_publishing_groups_sources_are_ticked(page, solution):
    rates = {"name": "rates", "networked": {"solution": "CRM", "table": "tariff"}}
    define(file_source("usage"), script("total", "from usage"), rates)
    go_to(page, "Publishing groups")
    press(page, "Add publishing group")
    page.get_by_label("Name").fill("Aggregates")
    press(page, "Save")

    said = page.locator("#said")
    expect(page.get_by_label("rates")).to_be_disabled()
    expect(page.get_by_text("another solution loads it")).to_be_visible()
    page.get_by_label("usage").click()
    expect(said).to_contain_text('Not saved. This would break the publish task "Publish"')
    expect(page.get_by_label("usage")).not_to_be_checked()
    page.get_by_label("total").check()
    expect(said).to_have_text('Saved. "total" is now in "Aggregates", and has left "Default".')
    assert group_names(source("total")) == ["Aggregates"]
    assert_accessible(page)
    page.get_by_label("total").press("Space")
    expect(said).to_contain_text('has returned to "Default"')
    page.get_by_label("total").check()
    expect(said).to_contain_text("is now in")

    go_to(page, "Sources")
    additional = row(page, "total").get_by_text("Additional groups: Aggregates")
    expect(additional).to_be_hidden()
    page.get_by_role("link", name="total", exact=True).focus()
    expect(additional).to_be_visible()
    page.get_by_role("link", name="usage", exact=True).hover()
    expect(row(page, "usage").get_by_text("No additional groups")).to_be_visible()
    assert_accessible(page)


def test_a_source_and_a_hierarchy_are_built_without_json(page, solution):
    go_to(page, "Sources")
    press(page, "Add source")
    page.get_by_role("textbox", name="Name").fill("accounts")
    page.get_by_role("textbox", name="Path").fill("accounts.csv")
    press(page, "Add to Processes")
    page.get_by_label("Kind").last.select_option("filter")
    page.get_by_role("textbox", name="Where").fill("account <> 'Total'")
    assert_accessible(page)
    press(page, "Save")
    expect(page.get_by_text("account <> 'Total'")).to_be_visible()

    go_to(page, "Hierarchies")
    press(page, "Add hierarchy")
    page.get_by_label("Name").fill("Customers")
    for number, name in enumerate(("customer", "spare", "country")):
        if number:
            press(page, "Add level")
        page.get_by_label("Level", exact=True).last.fill(name)
        page.get_by_label("Source").last.select_option("accounts")
        page.get_by_label("Key columns").last.fill(name)
    page.get_by_label("Remove this level").nth(1).click()
    page.get_by_label("Move this level up").last.click()
    assert_accessible(page)
    press(page, "Save")
    expect(page.get_by_text('Saved "Customers".')).to_be_visible()
    assert [level.name for level in Hierarchy.objects.get().levels.all()] == ["country", "customer"]
