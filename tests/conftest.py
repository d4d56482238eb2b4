import gc

import pytest
from django.contrib.auth.models import User

from streams.definitions.access import COMMAND_LINE, Actor
from streams.definitions.models import Member
from streams.definitions.solutions import create_solution
from tests.installation import Installation, own_database_url


def pytest_collection_finish():
    # Every full collection of garbage would otherwise walk all the tests and libraries again.
    gc.freeze()


@pytest.fixture
def home(settings, tmp_path):
    settings.HOME = tmp_path / "home"
    settings.HOME.mkdir()
    return settings.HOME


@pytest.fixture
def solution(db, home):
    solution = create_solution("Billing", by=COMMAND_LINE)
    solution.folder.mkdir(parents=True, exist_ok=True)
    return solution


@pytest.fixture
def member(solution):
    """Makes a staff user with a role in the solution, or with none, and gives them as an actor."""

    def make(role, name=None):
        user = User.objects.create_user(name or (role.label.lower() if role else "outsider"), is_staff=True)
        if role:
            Member.objects.create(solution=solution, user=user, role=role)
        return Actor("test", user)

    return make


@pytest.fixture
def installation(tmp_path):
    """A whole Headrace of its own, used from outside by its commands."""
    with Installation(tmp_path / "installation") as installation:
        yield installation


@pytest.fixture
def service(transactional_db, solution, settings):
    """Commands and workers in processes of their own, on this test's database and home folder."""
    with Installation(settings.HOME, own_database_url(), HEADRACE_SECRET_KEY=settings.SECRET_KEY) as installation:
        yield installation
