import os

import pybullet as p
import pytest
import sweeps
from hypothesis import HealthCheck, settings

import bulletmovers as bm

# The tests start about a hundred processes. These let them share compiled code, and start no idle threads.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--sweeps", action="store_true", help="run every case of the tests that are marked sweep"
    )


def pytest_collection_modifyitems(config, items):
    if not config.getoption("sweeps"):
        left_out = sweeps.left_out(items)
        config.hook.pytest_deselected(items=list(left_out))
        items[:] = [item for item in items if item not in left_out]


@pytest.fixture
def world():
    with bm.World() as world:
        yield world


@pytest.fixture
def client():
    """A client of the host program's own."""
    client = p.connect(p.DIRECT)
    p.setGravity(0, 0, -9.81, physicsClientId=client)
    yield client
    if p.isConnected(client):
        p.disconnect(client)
