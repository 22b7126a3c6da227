"""A vehicle drives a planned motion by its wheels."""

import math

import numpy as np
import pytest
from scenes import bodies, readings

import bulletmovers as bm
from bulletmovers.testing import measure_ride


def parked(world, model):
    bodies.ground(world)
    vehicle = bm.Vehicle(world, world.load_urdf(model, (0, 0, 0.16 * (model == "car.urdf"))))
    world.run(0.5)
    return vehicle


def corner(side=1, blend=3, **options):
    curve = bm.Curve([(0, 0, 0), (6, 0, 0), (6, 6 * side, 0)], blend_radius=blend)
    return bm.plan_motion(curve, **{"speed": 2, "max_acceleration": 2, **options})


@pytest.mark.sweep(1)
@pytest.mark.parametrize(("side", "jerk"), [(1, None), (-1, 4)])
@pytest.mark.parametrize(
    ("model", "within"), [("husky/husky.urdf", 0.12), ("car.urdf", 0.05), ("racecar/racecar.urdf", 0.05)]
)
def test_it_keeps_to_the_plan_and_arrives_on_time(world, model, within, side, jerk):
    vehicle, motion = parked(world, model), corner(side, max_jerk=jerk)
    start, misses, arrivals = world.time, [], []
    vehicle.arrived.connect(lambda reached: arrivals.append((reached, world.time - start)))
    world.stepped.connect(
        lambda dt: misses.append(
            math.dist(vehicle.get_position()[:2], motion(world.time - start).position[:2])
        )
    )
    vehicle.track(motion)
    world.run(motion.duration + 1)
    assert max(misses) < within
    assert arrivals == [(True, pytest.approx(motion.duration, abs=0.02))]


def test_a_tall_box_stays_on_a_husky(world):
    husky = parked(world, "husky/husky.urdf")
    box = world.add_box((0.2, 0.2, 0.7), (0.05, 0, 0.76), mass=2)
    world.run(0.5)
    husky.track(motion := corner(max_acceleration=None, loads=[bm.Load.of(husky, box)], margin=0.3))
    assert measure_ride(husky, box, motion.duration + 0.5).max_slip < 0.015


def test_it_refuses_what_wheels_cannot_do_and_keeps_its_path(world):
    car = parked(world, "car.urdf")
    car.follow([(9, 0, 0)])
    arrivals = readings.record(car.arrived)

    def line(*points, **options):
        return bm.plan_motion(bm.Curve(points), speed=1, max_acceleration=1, **options)

    for motion, words in [
        (line((1, 0, 0), (5, 0, 0)), r"starts at \(1, 0\), which is 1.00 m from"),
        (line((0, 0, 0), (0, 5, 0)), "90 degrees off"),
        (line((0, 0, 0), (-5, 0, 0), facing=0), "sideways, backward"),
        (corner(facing=0), r"sideways.* 3\.\d+ m along"),
        (corner(blend=0.4), "turns with a radius of 0.* tightest is"),
    ]:
        with pytest.raises(ValueError, match=words):
            car.track(motion)
    assert (arrivals, car.is_moving()) == ([], True)


@pytest.mark.sweep(0)
def test_a_stop_a_path_or_a_wall_ends_it_once(world):
    car = parked(world, "car.urdf")
    arrivals, snapshot = readings.record(car.arrived), world.snapshot()
    for order in (car.stop, lambda: car.follow([(4, -2, 0)])):
        world.restore(snapshot)
        car.track(corner())
        world.run(1)
        order()
        world.run(8)
        assert car.get_position()[1] < 0.1
    assert arrivals == [False, False, True]
    world.restore(snapshot)
    bodies.box(world, (0.2, 9, 2), (2, 0, 1))
    car.track(corner())
    world.run(12)
    assert arrivals[3:] == [False]


def test_a_snapshot_in_mid_plan_replays_exactly(world):
    car = parked(world, "car.urdf")
    car.track(corner())
    world.run(2)
    snapshot, ends = world.snapshot(), []
    for _ in range(2):
        world.run(2)
        ends.append(car.get_position())
        world.restore(snapshot)
    assert np.array_equal(*ends)
