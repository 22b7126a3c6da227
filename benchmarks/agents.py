"""What an agent's controller costs a tick, against the engine calls that it makes.

One tick's engine calls are recorded, and then replayed by themselves. The cost of the controllers is a whole
tick less a bare `stepSimulation`.
"""

import statistics
import time
from collections.abc import Callable
from typing import Any

import pybullet as p

import bulletmovers as bm

AGENTS, TICKS = 100, 1000
CALLS = (
    "getUserData",
    "getBasePositionAndOrientation",
    "getBaseVelocity",
    "rayTestBatch",
    "resetBaseVelocity",
)


def recorded(world: bm.World) -> list[tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]]:
    calls, originals = [], {name: getattr(p, name) for name in CALLS}
    for name, function in originals.items():
        setattr(
            p, name, lambda *a, function=function, **k: (calls.append((function, a, k)), function(*a, **k))[1]
        )
    try:
        world.step()
    finally:
        for name, function in originals.items():
            setattr(p, name, function)
    return calls


def measure(walking: bool, riding: bool, locked: bool) -> tuple[float, float]:
    with bm.World() as world:
        floor = world.add_box((400, 400, 1), (0, 0, -0.5), mass=0)
        if riding:
            bm.Spinner(world.kinematic(floor), (0, 0, 0.1))
        mesh = bm.Navmesh.from_polygon([(-99, -99), (99, -99), (99, 99), (-99, 99)])
        for i in range(AGENTS):
            agent = bm.MovementAgent(
                world, (3 * (i % 10), 3 * (i // 10), 0), navmeshes=[mesh], lock_to_navmesh=locked
            )
            agent.input = (0.1 * walking, 0)
        world.run(0.2)
        calls, rows = recorded(world), []
        for _ in range(TICKS):
            t0 = time.perf_counter()
            world.step()
            t1 = time.perf_counter()
            snapshot = [p.getBaseVelocity(i, world.client)[0] for i in range(1, AGENTS + 1)]
            t2 = time.perf_counter()
            for function, arguments, keywords in calls:
                function(*arguments, **keywords)
            t3 = time.perf_counter()
            for i, velocity in enumerate(snapshot, 1):  # undo the replay's writes
                p.resetBaseVelocity(i, velocity, (0, 0, 0), world.client)
            rows.append((t1 - t0, t3 - t2))
        steps = []
        for _ in range(20):
            t0 = time.perf_counter()
            p.stepSimulation(world.client)
            steps.append(time.perf_counter() - t0)
        tick, bare = (statistics.mean(column) for column in zip(*rows, strict=True))
        return (tick - statistics.median(steps)) / AGENTS, bare / AGENTS


if __name__ == "__main__":
    print("| Agent | Controller (µs) | Its engine calls (µs) | Ratio |\n|---|--:|--:|--:|")
    for name, options in {
        "standing": (False, False, False),
        "walking": (True, False, False),
        "walking on a turning deck": (True, True, False),
        "walking, locked to a navmesh": (True, False, True),
    }.items():
        cost, calls = measure(*options)
        print(f"| {name} | {cost * 1e6:.1f} | {calls * 1e6:.1f} | {cost / calls:.1f} |")
