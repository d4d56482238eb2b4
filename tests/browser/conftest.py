"""Real Chromium against a real service. A test fails if its page logs an error.

def test_something(page, solution):     # `page` is logged in as a superuser, on Home; workers are running
    page.goto(url_of(solution))
    expect(page.get_by_role("heading", name="Billing")).to_be_visible()
    assert_accessible(page)
"""

import shutil

import pytest
from django.contrib.auth.models import User
from playwright.sync_api import expect, sync_playwright

from tests.browser.support import CHROMIUM_ARGUMENTS, LAPTOP, PASSWORD, log_in
from tests.servers.support import require

PATIENCE_MS = 30_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="package")
def browser():
    # The shell is the same browser without its windows, and needs half the processor time.
    chromium = shutil.which("chromium-headless-shell") or require("chromium")
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        # Playwright keeps an event loop in this thread, which Django would take for asynchronous code.
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "true")
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_ARGUMENTS)
        yield browser
        browser.close()


@pytest.fixture
def site(service, settings):
    """The web server and its workers, on the test's own database. Gives their address."""
    # The service cannot read the tests' usual hashes.
    settings.PASSWORD_HASHERS = ["tests.browser.support.QuickHasher"]
    User.objects.create_superuser("admin", password=PASSWORD)
    service.serve()
    return service.url


@pytest.fixture
def open_page(browser, site):
    """Opens a page in a browser context of its own: `open_page(user, color_scheme="dark")`. None stays logged out."""
    contexts, errors = [], []

    def open_for(user, **options):
        context = browser.new_context(**{"base_url": site, "viewport": LAPTOP, "timezone_id": "UTC", **options})
        contexts.append(context)
        context.set_default_timeout(PATIENCE_MS)
        context.on(
            "console", lambda message: message.type == "error" and errors.append(f"{message.text} {message.location}")
        )
        context.on("weberror", lambda error: errors.append(str(error.error)))
        if user:
            log_in(context, site, user)
        page = context.new_page()
        page.goto("/admin/")
        return page

    yield open_for
    seen = list(errors)
    for context in contexts:
        context.close()
    assert not seen, "The browser logged errors."


@pytest.fixture
def page(open_page):
    return open_page(User.objects.get(username="admin"))
