import math

import numpy as np
import pybullet as p
import pytest
import shapely
from scenes import bodies, motions, readings

import bulletmovers as bm
from bulletmovers import CFrame, Vehicle

MODELS = {"racecar": "racecar/racecar.urdf", "husky": "husky/husky.urdf", "car": "car.urdf"}
EVERY = pytest.mark.parametrize("model", MODELS)


def vehicle(world, model, floor=CFrame(), **options):  # noqa: B008
    bodies.box(world, (400, 400, 1), floor * (0, 0, -0.5), orientation=floor.quaternion)
    car = Vehicle(world, world.load_urdf(MODELS.get(model, model), floor * CFrame((0, 0, 0.17))), **options)
    world.run(0.6)
    return car


def up(car):
    return car.get_pivot().up_vector[2]


@pytest.mark.sweep(1)
@EVERY
@pytest.mark.parametrize("target", [(15, 0, 0), (0, 15, 0), (0, -15, 0), (-15, 0, 0)])
def test_it_reaches_a_target_on_schedule(world, model, target):
    driver, began = bm.DirectlyTo(world, target, 2, vehicle=vehicle(world, model)), world.time
    assert world.run_until(lambda: driver.complete, 10)
    assert world.time - began == pytest.approx(13.5 / 2, abs=1)


@pytest.mark.sweep(0)
@pytest.mark.parametrize("target", [(120, 0, 0), (-80, 80, 0)])
def test_the_racecar_does_ten_metres_a_second(world, target):
    car = vehicle(world, "racecar")
    driver, top = bm.DirectlyTo(world, target, 10, vehicle=car), 0
    while not driver.complete:
        world.step(4)
        top = max(top, np.linalg.norm(readings.velocity(world, car.body_id)))
        assert up(car) > 0.9
        assert world.time < 20
    assert top > 9.9
    world.run(6)
    assert up(car) > 0.9


@pytest.mark.sweep(0)
@EVERY
@pytest.mark.parametrize("speed", [1.2, 3])
def test_it_follows_corners(world, model, speed):
    path = [(5, 0, 0), (5, 5, 0), (0, 5, 0), (0, 9, 0), (4, 12, 0)]
    car, line = vehicle(world, model, speed=speed), shapely.LineString([(0, 0, 0), *path])
    arrived, steps = readings.record(car.arrived), readings.record(car.step_reached)
    car.follow(path)
    while car.is_moving():
        world.step(8)
        assert line.distance(shapely.Point(car.get_position())) < 0.75
    assert (arrived, [index for index, _ in steps]) == ([True], [0, 1, 2, 3, 4])


@pytest.mark.sweep(0)
@EVERY
@pytest.mark.parametrize(
    "path", [[(0, 0.7, 0)], [(-0.6, 0, 0)], [(4, 0, 0), (0, 0, 0)], [(2, 0, 0), (2, 0, 0), (2, 1, 0)]]
)
def test_awkward_paths(world, model, path):
    car = vehicle(world, model)
    arrived = readings.record(car.arrived)
    car.follow(path)
    world.run_until(lambda: arrived, 30)
    assert arrived == [True]


@pytest.mark.sweep(0)
def test_it_keeps_to_slow_times_and_catches_up_at_most_half_as_fast_again(world):
    car, times = vehicle(world, "car", speed=2), []
    began = world.time
    car.step_reached.connect(lambda *_: times.append(world.time - began))
    car.follow([bm.Waypoint((4, 0, 0), 8), bm.Waypoint((30, 0, 0), 9)])
    speed = readings.peak(readings.track(world, car.body_id, 240 * 18)[::24], 1) / 24
    assert times[0] == pytest.approx(7.5, abs=0.2)
    assert speed == pytest.approx(3, rel=0.03)


@pytest.mark.sweep(1)
@EVERY
@pytest.mark.parametrize("brake", [True, False])
def test_the_hand_brake_on_a_slope(world, model, brake):
    car = vehicle(world, model, CFrame.angles(0, -math.radians(10), 0))
    driver = bm.DirectlyTo(world, (6, 0, 1), 2, vehicle=car, hand_brake_when_finished=brake)
    assert world.run_until(lambda: driver.complete, 6)
    world.run(1)
    before = car.get_position()
    world.run(5)
    moved = np.linalg.norm(car.get_position() - before)
    assert moved < 0.01 if brake else moved > 2


@pytest.mark.sweep(1)
@pytest.mark.parametrize("straighten", [True, False])
def test_straightening_the_wheels(world, straighten):
    car = vehicle(world, "racecar")
    driver = bm.DirectlyTo(
        world, (-1.8, 0.3, 0), vehicle=car, min_distance=1.8, straighten_wheels_when_finished=straighten
    )
    assert world.run_until(lambda: driver.complete, 9)
    world.run(2)
    angle = abs(p.getJointState(car.body_id, 4, world.client)[0])
    assert angle < 0.001 if straighten else angle > 0.1


@pytest.mark.sweep(0)
def test_wheels_that_cannot_be_told_must_be_named(world):
    bodies.ground(world)
    body_id = world.load_urdf("racecar/racecar_differential.urdf", (0, 0, 0.06))
    with pytest.raises(bm.BulletMoversError, match=r"wheels=.*1 left_front_wheel_joint.*9 diff_spiderA_ring"):
        Vehicle(world, body_id)
    with pytest.raises(ValueError, match="'front'.*left_front_wheel_joint"):
        Vehicle(world, body_id, wheels=["front"])
    car = Vehicle(world, body_id, wheels=["left_front_wheel_joint", 3, 11, 13])
    driver = bm.DirectlyTo(world, (0, 8, 0), vehicle=car)
    assert world.run_until(lambda: driver.complete, 9)
    with pytest.raises(bm.BulletMoversError, match="wheels="):
        Vehicle(world, bodies.crate(world, (9, 9, 9)))


@pytest.mark.sweep(1)
@EVERY
def test_a_wall_ends_the_path(world, model):
    car = vehicle(world, model)
    bodies.box(world, (1, 100, 3), (3, 0, 1.5))
    arrived = readings.record(bm.DirectlyTo(world, (15, 0, 0), 2, vehicle=car).arrived)
    world.run(12)
    assert arrived == [False]


@EVERY
def test_a_vehicle_on_its_roof_fails(world, model):
    car = vehicle(world, model)
    p.resetBasePositionAndOrientation(car.body_id, (0, 0, 0.6), (1, 0, 0, 0), world.client)
    arrived = readings.record(car.arrived)
    car.follow([(5, 0, 0)])
    world.run(1)
    assert arrived == [False]


@pytest.mark.sweep(0)
@EVERY
def test_a_braked_vehicle_rides_a_deck(world, model):
    deck = bodies.deck(world, (12, 12, 0.2))
    car = Vehicle(world, world.load_urdf(MODELS[model], (-2, 0, 0.17)))
    driver = bm.DirectlyTo(world, (2, 0, 0), vehicle=car, hand_brake_when_finished=True)
    world.run(5)
    motions.play(deck, motions.six_dof)
    assert driver.complete
    assert readings.max_slip(deck, [car.body_id], 10) < 0.01
