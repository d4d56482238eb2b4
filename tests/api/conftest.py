import pytest

from tests.api.support import superuser_api


@pytest.fixture
def api(solution):
    return superuser_api()
