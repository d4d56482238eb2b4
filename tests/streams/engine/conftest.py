import pytest

from streams.engine import reporting
from tests.streams.engine.support import Engine


@pytest.fixture
def engine(tmp_path):
    return Engine(tmp_path)


@pytest.fixture
def notes():
    """The log lines and progress reports of the test's runs."""
    heard = []
    reporting.listeners.append(heard.append)
    yield heard
    reporting.listeners.remove(heard.append)
