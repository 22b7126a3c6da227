"""A pytest plugin. Switch it on with `pytest_plugins = ["bulletmovers.testing.plugin"]` in conftest.py."""

import re
from collections.abc import Generator, Iterator

import pytest

from bulletmovers.core.errors import MissingExtraError, require
from bulletmovers.replay.record import PAGE_PACKAGES
from bulletmovers.testing.measure import DESTINATION
from bulletmovers.world.world import World

_LONGEST_NAME = 150  # characters


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--ride-replays", metavar="FOLDER", help="save a page there for each failed assert_rides"
    )


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("ride_replays", None) is not None:
        try:
            require("--ride-replays", *PAGE_PACKAGES)
        except MissingExtraError as error:
            raise pytest.UsageError(str(error)) from None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, object, object]:
    folder = item.config.getoption("ride_replays", None)
    name = re.sub(r"[^\w.-]+", "_", item.nodeid).strip("._")
    start = item.config.invocation_params.dir
    token = DESTINATION.set(None if folder is None else (start / folder / name[-_LONGEST_NAME:], item.nodeid))
    try:
        return (yield)
    finally:
        DESTINATION.reset(token)


@pytest.fixture
def bullet_world() -> Iterator[World]:
    """A new World, closed after the test."""
    with World() as world:
        yield world
