from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context

import pytest

from tests.streams.engine.contracts.harness import discover

SOURCES, TARGETS = discover("SOURCES"), discover("TARGETS")


def harnessed(make, engine):
    (own := engine.home / "harness").mkdir()
    with closing(make(engine.folder, own)) as harness:
        engine.configure(connections=harness.connections)
        yield harness


@pytest.fixture(params=SOURCES)
def source(request, engine):
    yield from harnessed(SOURCES[request.param], engine)


@pytest.fixture(params=TARGETS)
def target(request, engine):
    yield from harnessed(TARGETS[request.param], engine)


@pytest.fixture(scope="module")
def another_process():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        yield pool
