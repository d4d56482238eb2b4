from axe_playwright_python.sync_playwright import Axe
from django.conf import settings
from django.contrib.auth.hashers import PBKDF2PasswordHasher
from django.test import Client

CHROMIUM_ARGUMENTS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
LAPTOP = {"width": 1366, "height": 800}
PHONE = {"width": 390, "height": 800}
PASSWORD = "a password for the tests"


class QuickHasher(PBKDF2PasswordHasher):
    iterations = 1


def log_in(context, site, user):
    client = Client()
    client.force_login(user)
    name = settings.SESSION_COOKIE_NAME
    context.add_cookies([{"name": name, "value": client.cookies[name].value, "url": site}])


def assert_accessible(page):
    """axe finds nothing serious, and the page is no wider than the window."""
    # Its preload would look for imported stylesheets in the wrong place.
    violations = Axe().run(page, options={"resultTypes": ["violations"], "preload": False}).response["violations"]
    serious = [
        f"{violation['id']}: {node['html'][:200]} {node['failureSummary']}"
        for violation in violations
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"]
    ]
    assert not serious, "\n".join([page.url, *serious])
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), f"{page.url} is too wide."


def press(within, name):
    """Click the button or link of this name, in a page or a row. It opens the "More" menu if it is in there."""
    found = within.get_by_role("button", name=name, exact=True).or_(within.get_by_role("link", name=name, exact=True))
    more = within.get_by_role("button", name="More for")
    found.or_(more).first.wait_for()
    if not found.count():
        more.first.click()
    found.first.click()


def row(page, name):
    """The table row whose heading starts with a link of this name."""
    return page.get_by_role("row").filter(has=page.locator("th").get_by_role("link", name=name, exact=True))
