import pytest

from tests.faults.rig import Rig, Trap


@pytest.fixture
def trap(tmp_path):
    return Trap(tmp_path / "trap")


@pytest.fixture
def rig(service, solution, trap):
    return Rig(service, solution, trap)
