"""What navigation costs: walkers in a hall with pillars, against the same agents walking by themselves.

It covers their first 2 s, with their planning.
"""

import math
import time

import numpy as np

import bulletmovers as bm

TICKS = 480
AREA = 6.0  # m² for each walker


def build(world: bm.World, count: int, navigated: bool) -> None:
    side, random = math.ceil(math.sqrt(count)), np.random.default_rng(0)
    spacing = math.sqrt(AREA)
    world.add_box((side * spacing + 40, side * spacing + 40, 1), (*[side * spacing / 2] * 2, -0.5), mass=0)
    for x in range(1, side, 3):
        for y in range(1, side, 3):
            world.add_box((0.6, 0.6, 2), ((x + 0.5) * spacing, (y + 0.5) * spacing, 1), mass=0)
    navigator = bm.Navigator(world, bm.bake_navmesh(world)) if navigated else None
    for i in range(count):
        agent = bm.MovementAgent(world, (spacing * (i % side), spacing * (i // side), 0))
        angle = random.uniform(0, math.tau)
        if navigator is None:
            agent.input = (0.105, 0)  # 1.4 m/s
        else:
            navigator.send(
                bm.AgentMover(agent), agent.position + (12 * math.cos(angle), 12 * math.sin(angle), 0)
            )


def measure(count: int) -> tuple[float, float]:
    """The mean seconds of a tick, without and with. The first tick, in which all plan, is counted."""
    with bm.World() as plain, bm.World() as navigated:
        build(plain, count, False)
        build(navigated, count, True)
        totals = [0.0, 0.0]
        for _ in range(TICKS // 16):
            for index, world in enumerate((plain, navigated)):
                start = time.perf_counter()
                world.step(16)
                totals[index] += time.perf_counter() - start
        return totals[0] / TICKS, totals[1] / TICKS


if __name__ == "__main__":
    print("| Walkers | Agents alone (ms) | Navigated (ms) | Navigation adds |\n|--:|--:|--:|--:|")
    for count in (20, 200, 2000):
        alone, navigated = measure(count)
        print(
            f"| {count:,} | {1000 * alone:.2f} | {1000 * navigated:.2f} | {navigated / alone - 1:.0%} |",
            flush=True,
        )
