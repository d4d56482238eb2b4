import re
from datetime import timedelta
from io import StringIO

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.utils import timezone

from streams.definitions.admin.pages import list_url
from streams.definitions.models import Activity, Role, Token
from tests.api.support import Api
from tests.console import browsing, content, said, use


@pytest.fixture
def api(member):
    return Api(member(Role.VIEWER))


def presenting(client, text, path="/api/me/"):
    return client.get(path, headers={"Authorization": f"Token {text}"})


def test_the_command_prints_only_a_token_which_is_stored_nowhere(member, client):
    member(Role.VIEWER)
    call_command("create_token", "viewer", "--days", "2", stdout=(printed := StringIO()))
    (text,) = printed.getvalue().splitlines()
    assert presenting(client, text).json()["user"] == "viewer"
    assert text[3:-4] not in str([*Token.objects.values(), *Activity.objects.values()])
    assert presenting(client, Token.objects.get().digest).status_code == 401
    assert timedelta(days=1) < Token.objects.get().expires_at - timezone.now() <= timedelta(days=2)


@pytest.mark.parametrize(
    ("arguments", "reason"), [(["nobody"], "no user named"), (["viewer", "--days=0"], "from 1 to")]
)
def test_the_command_names_what_is_wrong(member, arguments, reason):
    member(Role.VIEWER)
    with pytest.raises(CommandError, match=reason):
        call_command("create_token", *arguments)


@pytest.mark.parametrize(
    ("end", "reason"),
    [
        (lambda api: Token.objects.update(expires_at=timezone.now()), "has expired"),
        (lambda api: api.post(f"tokens/{api.one('tokens/')['id']}/revoke/"), "has been revoked"),
        (lambda api: User.objects.update(is_active=False), "not active"),
        (lambda api: api.user.delete(), "not known"),
    ],
)
def test_a_token_ends_at_once(api, end, reason):
    api.get("me/")
    end(api)
    for path in ("me/", "/metrics"):
        assert reason in api.get(path, 401)["detail"]


def test_a_token_cannot_outlast_the_one_that_made_it(api):
    Token.objects.update(expires_at=timezone.now() + timedelta(days=1))
    for days in (None, 30):
        assert api.post("tokens/", {"name": "Child", "days": days})["expires_at"] == api.all("tokens/")[0]["expires_at"]


def test_a_session_is_no_token_and_a_token_no_session(member):
    actor = member(Role.VIEWER)
    assert browsing(actor).get("/api/me/").status_code == 401
    assert Api(actor).send("GET", "/admin/").url.startswith("/admin/login/")


def test_the_admin_shows_a_token_once_makes_it_only_for_oneself_and_revokes_it(member, admin_user, client):
    own = browsing(member(Role.VIEWER))
    page = content(own.post(list_url(Token, "new"), {"name": "CI", "days": 30, "user": admin_user.pk}))
    text = re.search(r"hr_\w+", page)[0]
    assert presenting(client, text).json()["user"] == "viewer"
    assert text not in content(own.get(list_url(Token)))
    said(use(own, Token.objects.get(), "revoke"))
    assert presenting(client, text).status_code == 401
