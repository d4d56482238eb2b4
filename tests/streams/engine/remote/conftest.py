from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import count

import pytest

from streams.engine.http import client
from streams.engine.stores.opening import open_store
from tests.servers.http import WebService


@pytest.fixture
def store_at(engine):
    """Opens a connection's store, each time as on another machine: with a scratch folder of its own."""
    machines = count()
    with ExitStack() as stack:

        def opened(connection, stage="stage1"):
            scratch = engine.home / f"machine-{next(machines)}"
            context = replace(engine.context, scratch=scratch, stage_id=stage, connections={"drop": connection})
            return stack.enter_context(closing(open_store(context, "drop")))

        yield opened


@pytest.fixture
def api():
    with WebService() as service:
        yield service


@pytest.fixture
def elsewhere():
    with WebService() as service:
        yield service


@pytest.fixture
def waits(monkeypatch):
    """The pauses between tries, noted instead of slept."""
    noted = []
    monkeypatch.setattr(client, "pause", noted.append)
    return noted
