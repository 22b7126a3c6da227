"""A pytest plugin. Switch it on with `pytest_plugins = ["bulletmovers.testing.plugin"]`."""

from collections.abc import Iterator

import pytest

from bulletmovers.sim.world import World


@pytest.fixture
def bullet_world() -> Iterator[World]:
    """A new World, closed after the test."""
    with World() as world:
        yield world
