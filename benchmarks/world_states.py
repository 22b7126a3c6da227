"""The time to save and load 1,000 bodies or to predict, and how well random programs go on from a state.

Each state is loaded into a twin that has gone another way. The check leaves out bodies that are crushed, and
those whose way changes if the loose bodies are lifted by 0.2 mm.
"""

import argparse
import functools
import json
import statistics
import time
import timeit
from concurrent.futures import ProcessPoolExecutor

from scenes.random_programs import TOLERANCES, hand_over

import bulletmovers as bm

BODIES = 1000


def yard(platforms: int) -> bm.World:
    """Return a world with this many platforms. The other bodies are crates, which are shared among them."""
    world, crates = bm.World(), BODIES // platforms - 1
    for number in range(platforms):
        x, y = 10 * (number % 30), 10 * (number // 30)
        deck = world.kinematic(world.add_box((4, 4, 0.2), (x, y, -0.1)))
        bm.MovingPlatform(deck, [(x + 3, y, 1), (x, y, 0)])
        for crate in range(crates):
            world.add_box((0.4, 0.4, 0.4), (x - 1 + crate % 3, y - 1 + crate // 3, 0.2))
    return world


def timings(platforms: int) -> tuple[float, float, int]:
    """Return the least seconds to save and to load, when every body has moved, and the bytes of JSON."""
    saves, loads = [], []
    with yard(platforms) as world:
        world.run(0.3)
        for _ in range(5):
            start = time.perf_counter()
            state = world.get_state()
            saves.append(time.perf_counter() - start)
            world.step(12)
            start = time.perf_counter()
            world.set_state(state)
            loads.append(time.perf_counter() - start)
    return min(saves), min(loads), len(json.dumps(state))


def prediction() -> float:
    """Return what a Predictor's `apply` costs among 100 boxes, as a multiple of its four ticks alone."""
    with bm.World() as world:
        world.load_urdf("plane.urdf")
        for number in range(100):
            world.add_box((0.4, 0.4, 0.4), (2 + number % 10, number // 10, 0.2))
        predictor = bm.Predictor(bm.MovementAgent(world, (0, 0, 0)))
        world.run(0.5)
        calls = lambda: predictor.apply((0, 0)), lambda: world.step(4)
        applies, steps = zip(
            *([timeit.timeit(call, number=1) for call in calls] for _ in range(200)), strict=True
        )
    return statistics.median(applies) / statistics.median(steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=100)
    count = parser.parse_args().programs
    print("| Platforms | Crates | Save (s) | Load (s) | JSON (kB) |\n|--:|--:|--:|--:|--:|")
    for platforms in (100, 1000):
        save, load, size = timings(platforms)
        print(f"| {platforms} | {BODIES - platforms} | {save:.3f} | {load:.3f} | {size / 1000:.0f} |")
    print(f"A Predictor's apply costs {prediction():.1f} times its steps.")
    with ProcessPoolExecutor() as pool:
        results = list(pool.map(functools.partial(hand_over, seconds=10), range(count)))
    for kind, tolerance in TOLERANCES.items():
        errors = [
            (error, seed) for seed, (_, found) in enumerate(results) for each, error in found if each == kind
        ]
        missed = [f"{error:.2g} m in program {seed}" for error, seed in errors if error > tolerance]
        print(
            f"{kind}: {len(errors) - len(missed)} of {len(errors)} within {tolerance:g} m after 10 s",
            *missed,
            sep="; ",
        )


if __name__ == "__main__":
    main()
