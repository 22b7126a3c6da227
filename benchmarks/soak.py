"""2,000 episodes of build, run and resetSimulation, and a picking cell, for memory; an hour, for drift.

Linux only. Name some of `episodes`, `picking` and `hour` to run those alone.
"""

import math
import os
import runpy
import sys
from pathlib import Path

import numpy as np
import pybullet as p

import bulletmovers as bm
from bulletmovers import CFrame


def megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def sway(t: float) -> CFrame:
    roll, pitch, heave = (math.sin(rate * t) ** 3 for rate in (0.7, 0.5, 0.6))
    return CFrame.from_orientation(0.1 * roll, 0.08 * pitch, 0) + (0, 40, 0.4 * heave)


def build(world: bm.World) -> dict[str, tuple[bm.KinematicBody, int | bm.MovementAgent]]:
    """Four decks, each with a crate and an agent. One has a weld too, and one a stack and more crates."""
    decks = {
        name: world.kinematic(world.add_box((4, 4, 0.2), (0, y, 0), mass=0))
        for name, y in (("platform", 0), ("turntable", 20), ("swaying deck", 40), ("curve follower", 60))
    }
    riders = {}
    for name, deck in decks.items():
        riders[f"crate on the {name}"] = deck, world.add_box((0.4, 0.4, 0.4), deck.get_pivot() * (1, 0, 0.3))
        riders[f"agent on the {name}"] = (
            deck,
            bm.MovementAgent(world, deck.get_pivot() * (-1, 0, 0.1)),
        )
    lamp = world.add_box((0.2, 0.2, 0.2), (0, 1, 1))
    bm.Weld(world, decks["platform"], lamp)
    riders["box welded to the platform"] = decks["platform"], lamp
    for name, place in {
        "second crate": (0, 1.5, 0.3),
        "third crate": (0, -0.7, 0.3),
        "top of a stack": (0, 1.5, 0.7),
    }.items():
        crate = world.add_box((0.4, 0.4, 0.4), decks["turntable"].get_pivot() * place)
        riders[f"{name} on the turntable"] = decks["turntable"], crate
    world.run(0.1)
    route = bm.Curve([(0, 60, 0), (9, 60, 1), (9, 69, 0), (0, 69, 0)], closed=True, blend_radius=3)
    loads = [bm.Load((0.4, 0.4, 0.4), at=(1, 0, 0.1), friction=0.5)]
    bm.CurveFollower(decks["curve follower"], route, speed=3, max_acceleration=None, loads=loads, mode="loop")
    bm.MovingPlatform(decks["platform"], [(6, 0, 0), CFrame.angles(0, 0, 2) + (6, 5, 2), CFrame()])
    bm.Playback(decks["turntable"], lambda t: CFrame.angles(0, 0, t - 1 + math.exp(-t)) + (0, 20, 0))
    bm.Playback(decks["swaying deck"], sway)
    return riders


def hour() -> None:
    with bm.World() as world:
        riders = build(world)

        def place(rider: int | bm.MovementAgent) -> np.ndarray:
            return world.get_pivot(rider).position if isinstance(rider, int) else rider.position

        def places() -> np.ndarray:
            return np.array([deck.get_pivot().point_to_object_space(place(i)) for deck, i in riders.values()])

        start, drift, memory = places(), np.zeros(len(riders)), []
        for _ in range(3600):
            world.run(1)
            drift = np.maximum(drift, np.linalg.norm(places() - start, axis=1))
            memory.append(megabytes())
    print("| After an hour | Greatest drift (mm) |\n|---|--:|")
    for name, distance in zip(riders, drift, strict=True):
        print(f"| {name} | {1000 * distance:.3f} |")
    print(f"\nMemory: {memory[59]:.1f} MB after a minute, {memory[-1]:.1f} MB after the hour.")


def episodes() -> None:
    with bm.World() as world:
        memory = []
        for _ in range(2000):
            build(world)
            snapshot = world.snapshot()
            world.run(0.1)
            world.restore(snapshot)
            world.clear_controllers()
            p.resetSimulation(physicsClientId=world.client)
            p.setGravity(0, 0, -9.81, world.client)
            memory.append(megabytes())
    print(
        "Memory: "
        + ", ".join(f"{memory[n - 1]:.1f} MB after {n:,}" for n in (100, 1000, 2000))
        + " episodes."
    )


def picking() -> None:
    """The cell of examples/belt_picking.py, in which a part is made and removed every four seconds."""
    with bm.World() as world:
        cell = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "belt_picking.py"))["Cell"](world)
        for _ in range(4):
            world.run(150)
            print(
                f"After {world.time:.0f} s: {cell.picked} picked, {cell.missed} missed, {megabytes():.1f} MB."
            )


if __name__ == "__main__":
    for run in (episodes, picking, hour):
        if run.__name__ in (sys.argv[1:] or [run.__name__]):
            run()
