"""The cost of a ride of one box, against the bare engine steps that it needs, and the memory that it takes.

The bare steps have the same deck and box. For a Trajectory each gets a pose write and a velocity write, and
for an Accelerogram a new gravity, from lists worked out beforehand. The motion is a swell in all six axes.
"""

import argparse
import time
import tracemalloc

import numpy as np
import pybullet as p

import bulletmovers as bm
from bulletmovers.testing import RideCase, run_ride

RATE = 240


def motions(seconds: float) -> dict[str, bm.Trajectory | bm.Accelerogram]:
    times = np.arange(0, seconds + 0.01, 0.02)
    waves = 1 - np.cos(np.outer(times, 0.5 + 0.1 * np.arange(6)))
    poses = [bm.CFrame.from_orientation(*0.05 * row[3:]) + row[:3] for row in waves]
    readings = waves[:, :3] - 1 + (0, 0, 9.81)
    return {"Trajectory": bm.Trajectory(times, poses), "Accelerogram": bm.Accelerogram(times, readings)}


def bare(motion: bm.Trajectory | bm.Accelerogram, seconds: float) -> float:
    """Return the seconds that one bare step takes."""
    times, moves = np.arange(RATE * seconds) / RATE, isinstance(motion, bm.Trajectory)
    with bm.World() as world:
        deck, client = world.add_box((6, 6, 0.2), (0, 0, 0), mass=0), world.client
        world.add_box((0.4, 0.4, 0.4), (0, 0, 0.3), mass=5, friction=0.5)
        if moves:
            parts = (
                (motion(t).position, motion(t).quaternion, motion.velocity(t), motion.angular_velocity(t))
                for t in times
            )
            rows = [[each.tolist() for each in row] for row in parts]
        else:
            rows = [(-motion(t)).tolist() for t in times]
        start = time.perf_counter()
        for row in rows:
            if moves:
                p.resetBasePositionAndOrientation(deck, row[0], row[1], client)
                p.resetBaseVelocity(deck, row[2], row[3], client)
            else:
                p.setGravity(*row, client)
            p.stepSimulation(client)
        return (time.perf_counter() - start) / len(rows)


def ride(case: RideCase) -> float:
    """Return the seconds that a ride takes for each tick, with all that it does before and after."""
    start = time.perf_counter()
    report = run_ride(case)
    assert report.outcome() == "held"
    return (time.perf_counter() - start) / len(report.times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--memory", action="store_true", help="also trace the peak of memory, which is slow")
    options = parser.parse_args()
    print("| Motion | Tick (µs) | Bare (µs) | Ratio | Bytes a tick |\n|---|--:|--:|--:|--:|")
    for name, motion in motions(options.seconds).items():
        ours, least = (
            min(each)
            for each in zip(*((ride(RideCase(motion)), bare(motion, 10)) for _ in range(3)), strict=True)
        )
        size = "-"
        if options.memory:
            tracemalloc.start()
            ticks = len(run_ride(RideCase(motion)).times)
            size = f"{tracemalloc.get_traced_memory()[1] / ticks:.0f}"
            tracemalloc.stop()
        print(f"| {name} | {1e6 * ours:.0f} | {1e6 * least:.0f} | {ours / least:.1f} | {size} |")


if __name__ == "__main__":
    main()
