import pytest

from tests.streams.engine.databases.support import PLACES


@pytest.fixture(params=list(PLACES))
def db(request, engine):
    """An empty database, which the engine knows as the connection `db`."""
    place = PLACES[request.param](engine.folder)
    engine.configure(connections=place.connections)
    return place
