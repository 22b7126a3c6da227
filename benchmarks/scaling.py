"""What ten times the size costs, for the calls that touch many bodies at once."""

import itertools
import math
import statistics
import timeit
from collections.abc import Callable

import numpy as np

import bulletmovers as bm

SIZES = 100, 1000


def places(count: int, spacing: float) -> list[tuple[float, float, float]]:
    side = math.ceil(math.sqrt(count))
    return [(spacing * (i % side), spacing * (i // side), 0) for i in range(count)]


def riders(world: bm.World, count: int) -> Callable[[], object]:
    """`riders()`, with that many agents aboard"""
    deck = world.kinematic(world.add_box((99, 99, 1), (0, 0, -0.5), mass=0))
    for place in places(count, 1):
        bm.MovementAgent(world, place)
    world.step(2)
    return deck.riders


def teleports(world: bm.World, count: int) -> Callable[[], object]:
    """Teleporting that many decks, with a weld each"""
    decks = [world.kinematic(world.add_box((1, 1, 0.2), place, mass=0)) for place in places(count, 3)]
    for deck in decks:
        bm.Weld(world, deck, world.add_box((0.2, 0.2, 0.2), deck.get_pivot() * (0, 0, 0.5)))
    world.step(2)
    return lambda: [deck.teleport(deck.get_pivot() + (0, 0, 5)) for deck in decks]


def chain(world: bm.World, count: int) -> Callable[[], object]:
    """Welding that many bodies into a chain"""
    links = [world.kinematic(world.add_box((1, 1, 1), place, mass=0)) for place in places(count, 3)]
    return lambda: [bm.Weld(world, a, b) for a, b in itertools.pairwise(links)]


def chain_backward(world: bm.World, count: int) -> Callable[[], object]:
    """The same, from the far end"""
    links = [world.kinematic(world.add_box((1, 1, 1), place, mass=0)) for place in places(count, 3)]
    return lambda: [bm.Weld(world, b, a) for a, b in itertools.pairwise(links)]


def rules(world: bm.World, count: int) -> Callable[[], object]:
    """That many collision rules, and a tick"""
    first, *others = [world.add_box((0.3, 0.3, 0.3), place) for place in places(count + 1, 1)]
    return lambda: ([world.set_collision(first, other, False) for other in others], world.step())


def one_ways(world: bm.World, count: int) -> Callable[[], object]:
    """Making that many decks one-way for five agents, and a tick"""
    decks = [world.kinematic(world.add_box((1, 1, 0.2), place, mass=0)) for place in places(count, 3)]
    for x, y, _ in places(5, 3):
        bm.MovementAgent(world, (x, y, 0.1))
    return lambda: ([setattr(deck, "one_way", True) for deck in decks], world.step())


def first_plan(world: bm.World, count: int, add: Callable[..., object]) -> Callable[[], object]:
    """Return a call that adds a tenth of `count` things at random to a floor of 60 m, and plans across it."""
    world.add_box((60, 60, 0.2), (0, 0, -0.1), mass=0)
    navigator = bm.Navigator(world, bm.Navmesh.from_polygon([(-30, -30), (30, -30), (30, 30), (-30, 30)]))
    walker = bm.AgentMover(bm.MovementAgent(world, (-28, -28, 0)))

    def call() -> None:
        for x, y in [(0, 0), *np.random.default_rng(0).uniform(-24, 24, (count // 10 - 1, 2))]:
            add(navigator, x, y)
        navigator.send(walker, (28, 28, 0))
        world.step(2)

    return call


def areas(world: bm.World, count: int) -> Callable[[], object]:
    """A tenth as many areas, and a plan"""
    return first_plan(
        world, count, lambda to, x, y: to.add_area(bm.Zone(world, (2, 2, 2), (x, y, 1)), cost=3)
    )


def links(world: bm.World, count: int) -> Callable[[], object]:
    """A tenth as many links, and a plan"""
    return first_plan(world, count, lambda to, x, y: to.add_link((x, y, 0), (x + 1.5, y, 0)))


def doors(world: bm.World, count: int) -> Callable[[], object]:
    """A tenth as many doors, and a plan"""

    def add(navigator: bm.Navigator, x: float, y: float) -> None:
        leaf = world.kinematic(world.add_box((1, 0.1, 2), (x, y, 1), mass=0))
        navigator.add_door(bm.MovingPlatform(leaf, [(x, y, 1), (x + 1, y, 1)], mode="call"))

    return first_plan(world, count, add)


def cost(build: Callable[[bm.World, int], Callable[[], object]], count: int) -> float:
    with bm.World() as world:
        return timeit.timeit(build(world, count), number=1)


if __name__ == "__main__":
    print("| Call | 100 (ms) | 1,000 (ms) | Ratio |\n|---|--:|--:|--:|")
    for build in (riders, teleports, chain, chain_backward, rules, one_ways, areas, links, doors):
        runs = [[cost(build, count) for count in SIZES] for _ in range(7)]
        small, large = map(statistics.median, zip(*runs, strict=True))
        print(f"| {build.__doc__} | {1000 * small:.2f} | {1000 * large:.2f} | {large / small:.1f} |")
