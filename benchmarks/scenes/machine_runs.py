"""Random plans on ramps and for an arm, and what the engine makes of them."""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pybullet as p

import bulletmovers as bm
from bulletmovers.testing import measure_ride
from scenes import bodies, loaded_routes

SERVING = [
    (-1.4, 0.5, 0, -1.3, 0, -1.8, 0),
    (-0.4, 0.2, 0, -1, 0, -1.25, 0),
    (0.6, 0.7, 0, -0.8, 0, -1.45, 0),
    (1.4, 0.5, 0, -1.3, 0, -1.8, 0),
]


class Trial(NamedTuple):
    slip: float
    """The most that a load moved (m)."""
    must_fail: bool
    """Whether the loads lengthen the plan by 10%, and use under half of their limits at rest."""
    slip_when_faster: float


def standing_share(loads, slope):
    """The share of their limits that boxes use at rest on this slope (rad), whichever way it faces."""
    return math.tan(slope) / min(min(load.friction, min(load.size[:2]) / load.size[2]) for load in loads)


def drawn(seed, make: Callable):
    """Draw cases until one can be planned. Those on which a load cannot even stand are refused."""
    random = np.random.default_rng(seed)
    while True:
        try:
            return make(random)
        except ValueError as error:
            if "even at rest" not in str(error) and "its limits are" not in str(error):
                raise


def on_ramps(seed):
    """A cart with one to three boxes, on legs that climb or fall by up to 14°."""

    def make(random):
        legs = random.integers(2, 5)
        yaws, slopes = np.cumsum(random.uniform(-1.5, 1.5, legs)), random.uniform(-0.25, 0.25, legs)
        steps = np.column_stack([np.cos(yaws), np.sin(yaws), slopes * random.random()])
        points = np.cumsum([(0, 0, 0), *steps * random.uniform(2, 5, (legs, 1))], axis=0)
        curve = bm.Curve(points, blend_radius=random.uniform(0.5, 2) if seed % 2 else None)
        loads = [
            bm.Load(load.size, at=load.at + (0, 0, 0.1), friction=load.friction)
            for load in loaded_routes.draw(int(random.integers(1 << 30))).loads
        ]
        options = {
            "speed": random.uniform(1.5, 5),
            "tilt": "path",
            "max_turn_rate": 1.0 if seed % 3 == 0 else None,
        }
        return (
            loads,
            bm.plan_motion(curve, loads=loads, **options),
            bm.plan_motion(curve, max_acceleration=98, **options),
        )

    loads, motion, bare = drawn(seed, make)
    slope = max(math.acos(min(1, motion(t).up_vector[2])) for t in np.linspace(0, motion.duration, 100))

    def slip(faster):
        with bm.World() as world:
            deck = world.kinematic(bodies.box(world, (3, 3, 0.2), (0, 0, 0)))
            boxes = [bodies.box(world, x.size, x.at + (0, 0, x.size[2] / 2), 5, x.friction) for x in loads]
            world.run(0.2)
            deck.teleport(motion(0))
            world.run(0.3)
            bm.Playback(deck, motion if faster == 1 else lambda t: motion(faster * t))
            return max(each.max_slip for each in measure_ride(deck, boxes, motion.duration / faster + 0.3))

    must_fail = motion.duration > 1.1 * bare.duration and standing_share(loads, slope) < 0.5
    return Trial(slip(1), must_fail, slip(1.25) if must_fail else math.inf)


def kuka_with_cups(world, start, cups):
    """A KUKA with a level tray welded to its last link, and a box on that for each (size, x, y, friction)."""
    arm = world.kinematic(world.load_urdf("kuka_iiwa/model.urdf"))
    arm.teleport(arm.get_pivot(), joints=dict(enumerate(start)))
    place = bm.Attachment(world, (arm, 6), (0, 0, 0)).world_cframe.position + (0, 0, 0.06)
    tray = world.kinematic(world.add_box((0.4, 0.4, 0.02), place, mass=0))
    bm.Weld(world, (arm, 6), tray)
    ids = [
        world.add_box(size, place + (x, y, 0.01 + size[2] / 2), mass=0.2, friction=friction)
        for size, x, y, friction in cups
    ]
    for cup, link in itertools.product(ids, range(-1, 7)):  # a plan does not look for collisions
        p.setCollisionFilterPair(arm.id, cup, link, -1, 0, world.client)
    world.run(0.3)
    return arm, tray, ids


def serve(waypoints, cups, faster=1.0, **options):
    """Plan a KUKA's run and play it. Returns the plan, that without cups, its steepest tilt, and the slip."""
    with bm.World() as world:
        arm, tray, ids = kuka_with_cups(world, waypoints[0], cups)
        plan = bm.plan_joints(arm, waypoints, tray=tray, loads=[bm.Load.of(tray, i) for i in ids], **options)
        bare = bm.plan_joints(arm, waypoints, **options)
        bm.Playback(arm, None, joints=lambda t: plan(faster * t))
        reports = measure_ride(tray, ids, plan.duration / faster + 0.3)
        return plan, bare, reports[0].deck_tilts.max(), max(report.max_slip for report in reports)


def with_an_arm(seed):
    """A KUKA takes one to three cups through three to five poses, whose tray tilts by up to 9°."""

    def make(random):
        def pose(tilt):
            shoulder, elbow = random.uniform(0, 0.7), random.uniform(-1.3, -0.6)
            return (
                random.uniform(-2, 2),
                shoulder,
                0,
                elbow,
                0,
                elbow - shoulder + tilt,
                random.uniform(-1, 1),
            )

        waypoints = [pose(0), *(pose(random.uniform(-0.15, 0.15)) for _ in range(random.integers(2, 5)))]
        cups = [
            (
                (*random.uniform(0.05, 0.1, 2), random.uniform(0.04, 0.18)),
                0.13 * (k // 3 - 1),
                0.13 * (k % 3 - 1),
                random.uniform(0.25, 0.9),
            )
            for k in random.choice(9, random.integers(1, 4), replace=False)
        ]
        case = {"waypoints": waypoints, "cups": cups, "max_acceleration": random.uniform(10, 40)}
        return case, serve(**case)

    case, (plan, bare, tilt, slip) = drawn(seed, make)
    loads = [bm.Load(size, friction=friction) for size, _, _, friction in case["cups"]]
    must_fail = plan.duration > 1.1 * bare.duration and standing_share(loads, tilt) < 0.5
    return Trial(slip, must_fail, serve(**case, faster=1.25)[3] if must_fail else math.inf)


def plan_a_crawl(seed):
    """Plan a route with upright legs and small blends, for measured loads. Returns its duration."""
    random = np.random.default_rng(seed)
    count = random.integers(2, 6)
    yaws = np.cumsum(random.uniform(-2, 2, count))
    steps = np.column_stack([np.cos(yaws), np.sin(yaws), np.zeros(count)])
    for leg in range(random.integers(2), count, 2):
        steps[leg] = random.choice([0, 1e-6, 1e-3, 0.03]), 0, random.choice([-1, 1])
    points = np.cumsum([(0, 0, 0), *steps * random.uniform(1, 3, (count, 1))], axis=0)
    curve = bm.Curve(points, blend_radius=10 ** random.uniform(-1.5, 0.5) if seed % 3 else None)
    with bm.World() as world:
        deck = bodies.deck(world, (3, 3, 0.2))
        for k in random.choice(9, random.integers(1, 4), replace=False):
            size = *random.uniform(0.08, 0.7, 2), random.uniform(0.05, 1.6)
            mass, friction = 10 ** random.uniform(-1, 2.3), random.uniform(0.08, 1.2)
            world.add_box(size, (k // 3 - 1, k % 3 - 1, size[2] / 2), mass=mass, friction=friction)
        world.run(0.2)
        loads = [bm.Load.of(deck, rider) for rider in deck.riders()]
        bm.CurveFollower(deck, curve, speed=3, max_acceleration=None, loads=loads, mode="ping_pong")
        return bm.plan_motion(curve, speed=3, loads=loads, max_jerk=10 if seed % 20 == 0 else None).duration
