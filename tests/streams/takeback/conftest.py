import pytest

from tests.faults.rig import connect
from tests.streams.engine.databases.support import Sqlite


@pytest.fixture
def crm(solution):
    """A database behind the connection "db"."""
    place = Sqlite(solution.folder)
    connect(solution, place.connections["db"])
    return place
