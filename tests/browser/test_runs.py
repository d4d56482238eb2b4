from django.contrib.auth.models import User
from playwright.sync_api import expect

from streams.definitions.access import COMMAND_LINE
from streams.definitions.admin.pages import list_url, url_of
from streams.runs import operations
from streams.runs.models import Event, Run, Worker
from streams.runs.schedules.operations import publish_schedule
from tests.browser.support import PASSWORD, PHONE, assert_accessible, press
from tests.support import add_group, add_stream, shell, times_executed, wait_until, write

WAIT_FOR = "until test -e {}; do sleep 0.05; done"


def test_a_failure_is_found_from_home_fixed_and_restarted(open_page, solution):
    rate = shell("cat tariffs.csv && " + WAIT_FOR.format("go") + " && echo rated")
    nightly = add_group(solution, "Nightly", Collect=shell("seq 3"), Rate=rate, Invoice=shell("true"))
    publish_schedule(nightly, {"unit": "day", "every": 1, "start": "2900-01-01"}, by=COMMAND_LINE)
    page = open_page(None, timezone_id="Asia/Tokyo")
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(PASSWORD)
    assert_accessible(page)
    press(page, "Log in")
    expect(page.get_by_role("region", name="Due next")).to_contain_text("1 Jan 2900 09:00")

    run = operations.start(nightly, by=COMMAND_LINE)
    card = page.get_by_role("region", name="Needs a person").get_by_role("article").filter(has_text="schedule held")
    expect(card).to_contain_text("tariffs.csv")
    assert_accessible(page)
    press(card, "Nightly")
    expect(page.locator("#current-steps details[open]")).to_contain_text("No such file")

    write(solution, "tariffs.csv", "the new tariffs\n")
    press(page, "Restart")
    log = page.get_by_role("log")
    expect(log).to_contain_text("the new tariffs")
    details = page.locator("#current-steps summary").first
    details.click()
    write(solution, "go", "")
    expect(page.locator("#heading .badge")).to_have_text("succeeded")
    expect(log).to_contain_text("The run succeeded.")
    expect(log.locator(".line")).to_have_count(run.events.count())
    expect(page.locator("#current-steps details").first).to_have_attribute("open", "")
    expect(details).to_be_focused()
    expect(page.locator("#earlier-steps")).to_contain_text("failed")
    assert_accessible(page)
    assert times_executed(run) == {"Collect": 1, "Rate": 2, "Invoice": 1}

    press(page.get_by_role("navigation", name="Main"), "Home")
    expect(page.get_by_text("Nothing needs a person.")).to_be_visible()


def test_a_list_updates_without_losing_the_selection_or_an_open_menu(page, solution):
    waits, quick = (add_stream(solution, name, shell(WAIT_FOR.format(name))) for name in ("waits", "quick"))
    first = operations.start(waits, by=COMMAND_LINE)
    page.goto(list_url(Run))
    chosen = page.locator(f"#row-{first.pk}")
    expect(chosen).to_contain_text("running")
    chosen.get_by_role("checkbox").check()
    chosen.get_by_role("button", name="More for").click()

    write(solution, "quick", "")
    second = operations.start(quick, by=COMMAND_LINE)
    expect(page.locator(f"#row-{second.pk}")).to_contain_text("succeeded")
    expect(chosen.get_by_role("checkbox")).to_be_checked()
    expect(chosen.get_by_role("link", name="Interrupt")).to_be_visible()
    expect(chosen.get_by_role("button", name="More for")).to_be_focused()

    page.locator("#action-toggle").check()
    selection = page.get_by_role("group", name="Actions for the selection")
    expect(selection).to_contain_text("2 selected")
    press(selection, "Stop")
    expect(page.get_by_role("status")).to_contain_text(f'Left out "{second}": Only a running run can be stopped.')
    expect(chosen).to_contain_text("stopped")


def test_pages_are_accessible_in_the_dark_on_a_phone(open_page, solution):
    nightly = add_group(solution, "Nightly", Collect=shell("true"), Rate=shell("false"))
    run = operations.start(nightly, by=COMMAND_LINE)
    wait_until(run)
    page = open_page(User.objects.get(username="admin"), color_scheme="dark", viewport=PHONE)
    press(page, "Menu")
    press(page.get_by_role("navigation", name="Main"), "Runs")
    expect(page.get_by_role("heading", name="Runs")).to_be_visible()
    assert_accessible(page)
    for url in ("/admin/", url_of(solution), url_of(run), url_of(nightly, "history"), list_url(Worker)):
        page.goto(url)
        assert_accessible(page)


def test_a_double_click_starts_one_run_whose_long_log_comes_in_pieces(page, solution):
    page.goto(url_of(add_stream(solution, "Quick", shell("true"))))
    # Counted in the page: the second request of a real double click is sent only if the first is slow.
    sent = page.get_by_role("button", name="Start", exact=True).evaluate(
        """button => {
            const sent = [];
            addEventListener("submit", event => sent.push(!event.defaultPrevented));
            button.click();
            button.click();
            return sent;
        }"""
    )
    assert sent == [True, False]
    expect(page.get_by_role("status")).to_contain_text('Started "Quick".')
    run = Run.objects.get()
    wait_until(run)
    page.goto(url_of(run))
    Event.objects.bulk_create(Event(run=run, attempt=1, message=f"Line {number}") for number in range(250))
    lines = page.get_by_role("log").locator("pre")
    expect(lines).to_have_count(200)
    press(page, "Show earlier lines")
    expect(lines).to_have_text(list(run.events.values_list("message", flat=True)))
    expect(page.get_by_role("button", name="Show earlier lines")).to_be_hidden()
