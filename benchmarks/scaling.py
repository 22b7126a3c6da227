"""What ten times the size costs, for the calls that touch many bodies at once."""

import itertools
import math
import statistics
import timeit
from collections.abc import Callable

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


def cost(build: Callable[[bm.World, int], Callable[[], object]], count: int) -> float:
    with bm.World() as world:
        return timeit.timeit(build(world, count), number=1)


if __name__ == "__main__":
    print("| Call | 100 (ms) | 1,000 (ms) | Ratio |\n|---|--:|--:|--:|")
    for build in (riders, teleports, chain, chain_backward):
        runs = [[cost(build, count) for count in SIZES] for _ in range(7)]
        small, large = map(statistics.median, zip(*runs, strict=True))
        print(f"| {build.__doc__} | {1000 * small:.2f} | {1000 * large:.2f} | {large / small:.1f} |")
