from functools import partial
from types import SimpleNamespace

import pytest

from tests.publishing.support import Postgres, define, query, tables


@pytest.fixture
def postgres():
    return Postgres()


@pytest.fixture(params=["embedded", "postgresql"])
def warehouse(request, solution):
    """Either kind, with `define`, `query` and `tables`."""
    if request.param == "embedded":
        return SimpleNamespace(define=define, query=partial(query, solution), tables=partial(tables, solution))
    server = Postgres()
    return SimpleNamespace(define=partial(define, **server.settings), query=server.query, tables=server.tables)
