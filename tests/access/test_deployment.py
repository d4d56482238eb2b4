import re

import pytest

from tests.installation import PROJECT, Installation, own_database_url


def test_the_documented_settings_pass_djangos_deployment_check(db, tmp_path):
    address = re.search(r"Environment=HEADRACE_URL=(\S+)", (PROJECT / "docs/deployment.md").read_text())[1]
    installation = Installation(tmp_path, own_database_url(), HEADRACE_URL=address)
    assert "no issues (0 silenced)" in installation.command("check", "--deploy", "--fail-level", "WARNING").stdout


@pytest.mark.parametrize("path", ["/admin/", "/admin/login/", "/admin/nothing/", "/api/docs/", "/api/me/"])
def test_a_page_may_run_only_this_servers_scripts(admin_client, path):
    response = admin_client.get(path)
    policy = dict(rule.split(" ", 1) for rule in response["Content-Security-Policy"].split("; "))
    assert (policy["default-src"], policy["frame-ancestors"]) == ("'self'", "'none'")
    assert "unsafe" not in str(policy)
    assert not re.search(rb'<(script|link|img)[^>]+(src|href)="(https?:)?//', response.content)
