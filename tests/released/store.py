"""Stores one of each kind of object that users may keep, for later releases to open.

At a release, run `PYTHONPATH=tests:benchmarks python tests/released/store.py`, and commit the new folder.
"""

import json
import math
import pickle
from importlib.metadata import version
from pathlib import Path

import numpy as np
from scenes import bodies, levels, readings

import bulletmovers as bm
from bulletmovers.testing import Lashing, RideCase, RideReport, run_ride


def reading(item):
    """What can be read from an object, as data for JSON."""
    if isinstance(item, bm.CFrame):
        return item.to_matrix().tolist()
    if isinstance(item, bm.Curve):
        return [item.position(s).tolist() for s in np.linspace(0, item.length, 5)]
    if isinstance(item, bm.Load):
        return [*item.size, *item.at, item.friction]
    if isinstance(item, RideCase):
        return [run_ride(item).outcome(), repr((item.size, item.mass, item.stack, item.at, item.lashings))]
    if isinstance(item, RideReport):
        return [item.verdict(), item.to_dict(), float(item.track.sum())]
    if isinstance(item, np.ndarray | dict):
        return item if isinstance(item, dict) else item.tolist()
    return [reading(item(t)) for t in np.linspace(0, min(item.duration, 30), 5)]


def objects(world):
    curve, pose = (
        bm.Curve([(0, 0, 0), (3, 0, 0), (3, 3, 0.5)], blend_radius=1),
        bm.CFrame.angles(0.1, 0.2, 0.3),
    )
    deck, crate = bodies.deck(world), bodies.crate(world)
    arm = world.kinematic(world.load_urdf("kuka_iiwa/model.urdf", (9, 0, 0)))
    world.run(0.2)
    load, pulse = bm.Load.of(deck, crate), bm.Accelerogram.pulse((-6, 0, 0), hold=0.1, ramp=0.2)
    straps = [Lashing((0, y, 0), (0, y, 0.2), pretension=20, strength=900) for y in (-0.2, 0.2)]
    roll = bm.Oscillation(roll=(math.radians(20), 2), z=[(0.1, 3, 1), (0.01, 0.5)])
    cases = {
        "walled_case": RideCase(
            pulse, friction=0.2, walls=["front"], lashings=straps, centre_of_mass=(0, 0, 0.1)
        ),
        "stacked_case": RideCase(roll, friction=0.1, stack=(2, 1, 2), at=(0, 1, 2), seconds=1),
    }
    return {
        "cframe": pose + (1, 2, 3),
        "trajectory": bm.Trajectory([0, 1, 2], [(0, 0, 0), pose, pose + (1, 0, 0)]),
        "keyframes": bm.Keyframes({0: (0, 0, 0), 2: pose + (1, 0, 0)}),
        "curve": curve,
        "load": load,
        "planned_motion": bm.plan_motion(curve, speed=2, loads=[load], tilt="path"),
        "jerk_limited_motion": bm.plan_motion(curve, speed=2, max_acceleration=2, max_jerk=5),
        "joint_plan": bm.plan_joints(arm, [[0] * 7, [0.5] * 7], max_acceleration=3),
        "accelerogram": bm.Accelerogram([0, 1, 2], [(0, 0, 9.81), (1, 2, 9.81), (0, 0, 9.81)]),
        "pulse": pulse,
        "roll": roll,
        "sea": bm.Oscillation.sea(3, 9, ship=(80, 20, 6), heading=2, seed=1),
        "vibration": bm.Oscillation.random(z=[(1, 0.1), (5, 0.1)], seed=1),
        **cases,
        **{name.replace("case", "report"): run_ride(case) for name, case in cases.items()},
    }


def level_with_a_conveyor(world):
    level = levels.Level(world)
    belt = bm.Conveyor(world, [(0, -90, 1), (3, -90, 1), (3, -87, 1)], width=0.6, speed=0.5)
    level.riders.append(world.add_box((0.2, 0.2, 0.1), belt.pose_at(0.3) * (0, 0, 0.05)))
    return level


def places_later(level):
    level.world.run(3)
    return [readings.position(level.world, i).tolist() for i in (*level.riders, *level.walkers)]


if __name__ == "__main__":
    (folder := Path(__file__).parent / version("bulletmovers")).mkdir()
    with bm.World() as world:
        made = objects(world)
    for name, item in made.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(item))
    read = {name: reading(item) for name, item in made.items()}
    with bm.World() as world:
        level = level_with_a_conveyor(world)
        world.run(0.2)
        level.give_orders()
        world.run(0.5)
        (folder / "world_state.json").write_text(json.dumps(world.get_state()))
        read["world_state"] = places_later(level)
    (folder / "readings.json").write_text(json.dumps(read))
