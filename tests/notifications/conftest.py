from datetime import datetime, timedelta

import pytest
from django.utils import timezone

from tests.servers.http import WebService
from tests.servers.smtp import MailServer
from tests.support import add_group, shell


@pytest.fixture
def smtp(settings):
    with MailServer() as server:
        settings.EMAIL_URL = server.url
        yield server


@pytest.fixture
def chat():
    with WebService(lambda request: "ok") as service:
        yield service


@pytest.fixture
def wait(monkeypatch):
    """Moves the clock on."""

    class Later(datetime):
        ahead = timedelta()

        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + cls.ahead

    def move(**span):
        Later.ahead += timedelta(**span)

    monkeypatch.setattr(timezone, "datetime", Later)
    return move


@pytest.fixture
def nightly(solution):
    """A group whose second stream fails until the file `fixed` exists."""
    rate = shell("test -e fixed || { echo no tariff >&2; exit 3; }")
    return add_group(solution, "Nightly", Collect=shell("true"), Rate=rate, Invoice=shell("true"))
