from django.contrib.auth.models import User
from playwright.sync_api import expect

from tests.api.support import Api


def test_the_apis_page_sends_a_request_with_a_token(open_page):
    page = open_page(None)
    page.goto("/api/docs/#/me/getMe")
    page.get_by_role("button", name="Authorize", exact=True).click()
    page.get_by_label("Value:").fill(f"Token {Api(User.objects.get()).token}")
    page.get_by_role("button", name="Apply credentials").click()
    page.get_by_role("button", name="Close", exact=True).first.click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"user": "admin"')
