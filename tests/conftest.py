import pybullet as p
import pytest
from hypothesis import HealthCheck, settings

import bulletmovers as bm

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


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
