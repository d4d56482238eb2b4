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


@pytest.fixture
def tiny_chunks(monkeypatch):
    """Makes a few records behave as millions do: several chunks, spools on disk, and references joined at once."""
    from streams.engine.execution import chunks, database

    monkeypatch.setattr(chunks, "CHUNK_RECORDS", 3)
    monkeypatch.setattr(database, "ROOM_PER_MEGABYTE", 0)
    monkeypatch.setattr(database, "STREAMED_RECORDS", 2)


@pytest.fixture(params=["small", "large"])
def any_size(request):
    if request.param == "large":
        request.getfixturevalue("tiny_chunks")
