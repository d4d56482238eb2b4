import pytest
from django.contrib.auth.models import User
from django.db.models import F
from django.test import Client

from config.security import logins
from streams.definitions.models import LoginAttempt, Member, Role

RIGHT = "the right password"
IN, WRONG, LIMITED = 302, 200, 429


@pytest.fixture(autouse=True)
def users(db):
    for name in ("maria", "otto"):
        User.objects.create_user(name, password=RIGHT, is_staff=True)


def log_in(password, name="maria", address="192.0.2.1", client=None, **headers):
    fields = {"username": name, "password": password}
    return (client or Client()).post("/admin/login/", fields, REMOTE_ADDR=address, headers=headers).status_code


def test_after_five_failures_the_right_password_waits_too_until_they_are_old():
    assert [log_in("wrong") for _ in range(6)] == [WRONG] * 5 + [LIMITED]
    refusal = Client().post("/admin/login/", {"username": "maria", "password": RIGHT}, REMOTE_ADDR="192.0.2.1")
    assert b"Try again in 15 min" in refusal.content
    assert 0 < int(refusal["Retry-After"]) <= 900
    assert log_in(RIGHT, "otto") == log_in(RIGHT, address="192.0.2.2") == IN
    assert "maria" not in str(list(LoginAttempt.objects.values()))
    LoginAttempt.objects.update(at=F("at") - logins.WINDOW)
    assert log_in(RIGHT) == IN


def test_good_logins_are_not_counted():
    assert {log_in(RIGHT) for _ in range(7)} == {IN}


def test_failures_from_many_addresses_limit_a_name_but_not_its_own_browser(monkeypatch):
    monkeypatch.setattr(logins, "MOST_FOR_USER", 3)
    own = Client()
    assert log_in(RIGHT, client=own) == IN
    own.post("/admin/logout/")
    assert [log_in("wrong", address=f"192.0.2.{last}") for last in range(4)] == [WRONG] * 3 + [LIMITED]
    assert log_in(RIGHT, address="192.0.2.9") == LIMITED
    assert log_in(RIGHT, client=own) == IN


def test_failures_for_many_names_limit_an_address_with_its_ipv6_network(monkeypatch):
    monkeypatch.setattr(logins, "MOST_FOR_ADDRESS", 3)
    assert [log_in("wrong", f"user{last}", f"2001:db8::{last}") for last in range(4)] == [WRONG] * 3 + [LIMITED]


@pytest.mark.parametrize(("behind_proxy", "for_another_client"), [(True, IN), (False, LIMITED)])
def test_only_the_proxys_own_word_for_the_address_counts(settings, behind_proxy, for_another_client):
    settings.BEHIND_PROXY = behind_proxy
    assert [log_in("wrong", x_forwarded_for=f"198.51.100.{last}, 192.0.2.7") for last in range(6)][-1] == LIMITED
    assert log_in(RIGHT, x_forwarded_for="192.0.2.8") == for_another_client


def test_a_superuser_deletes_a_user_with_their_memberships(admin_client, member):
    user = member(Role.EDITOR).user
    assert admin_client.post(f"/admin/auth/user/{user.pk}/delete/", {"post": "yes"}).status_code == 302
    assert not Member.objects.exists()
