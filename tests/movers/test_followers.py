"""Agents and vehicles on paths: on moving decks, pushed about, blocked, and backing."""

import math

import numpy as np
import pybullet as p
import pytest
from scenes import bodies, motions, readings, vehicle_models

import bulletmovers as bm
from bulletmovers import CFrame

ROUTE = [(3, 0, 0), (3, 3, 0), (-2, 3, 0)]


def follower(world, model, **options):
    if model == "agent":
        return bm.AgentMover(bm.MovementAgent(world, (0, 0, 0)), **options)
    return vehicle_models.vehicle(world, model, **options)


def voyage(t):
    s = motions.ramp(t, 4)
    return CFrame.from_orientation(
        0.05 * (1 - math.cos(1.2 * t)) - 0.05 * min(t, 1), 0.03 * math.sin(s), 0.2 * s
    ) + (2 * s, 0.5 * s, 0)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("model", ["agent", "turtlebot", "racecar", "husky", "car"])
def test_a_path_on_a_deck_that_travels_turns_and_rolls(world, model):
    deck = bodies.deck(world, (12, 12, 0.2))
    mover = follower(world, model, speed=0.8)
    if model != "agent":
        mover.stop(hand_brake=True)
    motions.play(deck, voyage)
    world.run(3)
    arrived, steps, top = (
        readings.record(mover.arrived),
        readings.record(mover.step_reached),
        CFrame((0, 0, 0.1)),
    )
    mover.follow([deck.get_pivot() * top * point for point in ROUTE], relative_to=deck)
    assert world.run_until(lambda: arrived, 20)
    world.run(3)
    assert (arrived, len(steps)) == ([True], 3)
    assert math.dist(deck.get_pivot().point_to_object_space(mover.get_position())[:2], ROUTE[-1][:2]) < 0.08


@pytest.mark.parametrize("model", ["agent", "car"])
def test_a_path_moves_with_a_teleport_and_fails_if_its_deck_is_removed(world, model):
    deck = bodies.deck(world, (12, 12, 0.2))
    mover = follower(world, model)
    arrived = readings.record(mover.arrived)
    mover.follow([(4, 0, 0)], relative_to=deck)
    world.run(1)
    deck.teleport(CFrame.angles(0, 0, math.pi / 2) + (50, 0, 0))
    world.run(4)
    assert (arrived, mover.get_position()[:2]) == ([True], pytest.approx((50, 4), abs=0.06))
    mover.follow([(50, 0, 0)], relative_to=deck)
    p.removeBody(deck.id, world.client)
    world.step(2)
    assert arrived == [True, False]


@pytest.mark.sweep(0)
@pytest.mark.parametrize("model", ["agent", "husky", "car"])
@pytest.mark.parametrize(("push", "first"), [((6, 1.5), 0.1), ((-12, 0), 7)])
def test_one_that_is_pushed_goes_on(world, model, push, first):
    bodies.ground(world)
    mover = follower(world, model, speed=1.5)
    arrived, steps = readings.record(mover.arrived), readings.record(mover.step_reached)
    mover.follow([(2, 0, 0), (4, 0, 0), (9, 0, 0)])
    world.run(0.5)
    body_id = mover.agent.body_id if model == "agent" else mover.body_id
    moved = readings.pose(world, body_id) + (*push, 0)
    p.resetBasePositionAndOrientation(body_id, moved.position, moved.quaternion, world.client)
    world.run(first)
    assert len(steps) == (2 if push[0] > 0 else 0)
    assert world.run_until(lambda: arrived, 12)
    assert (arrived, [index for index, _ in steps]) == ([True], [0, 1, 2])


@pytest.mark.parametrize(("belt", "reached"), [((2, 0, 0), True), ((0, 1, 0), True), ((-2, 0, 0), False)])
def test_a_walker_on_a_belt(world, belt, reached):
    bodies.deck(world, (60, 9, 0.2)).surface_velocity = belt
    walker = follower(world, "agent")
    arrived = readings.record(walker.arrived)
    walker.follow([(1, 1, 0), (10, 1, 0)])
    assert world.run_until(lambda: arrived, 14)
    assert arrived == [reached]


def test_the_last_step_is_never_skipped(world):
    bodies.ground(world)
    walker = follower(world, "agent")
    walker.follow([(1, 0, 0), (2, 0, 0)])
    world.run(0.2)
    walker.agent.teleport((4, 1, 0))
    assert world.run_until(lambda: not walker.is_moving(), 3)
    assert walker.get_position() == pytest.approx((2, 0, 0), abs=0.05)


def test_a_walker_faces_its_way_and_takes_a_nudge_a_point_to_face_and_a_teleport(world):
    bodies.ground(world)
    walker = follower(world, "agent")
    arrived, places = readings.record(walker.arrived), []
    walker.step_reached.connect(lambda *_: places.append((*walker.get_position()[:2], walker.agent.yaw)))
    walker.set_nudge((0, 1, 0))
    walker.face((-9, 0, 0))
    walker.follow([(1, 0, 0), (1, -2, 0)])
    world.run(4)
    assert places == [pytest.approx(at, abs=0.05) for at in ((1, 1, math.pi / 4), (1, -2, -math.pi / 2))]
    assert walker.get_pivot().look_vector == pytest.approx(
        np.divide((-10, 2, 0), math.hypot(10, 2)), abs=0.01
    )
    walker.face(None)
    walker.follow([(9, 9, 0)])
    yaw = walker.agent.yaw
    walker.teleport((5, 5, 0))
    world.run(0.5)
    assert (arrived, walker.agent.yaw, walker.get_position()) == (
        [True, False],
        yaw,
        pytest.approx((5, 5, 0), abs=1e-6),
    )


@pytest.mark.sweep(1)
@pytest.mark.parametrize(
    ("model", "distance", "degrees", "directly"),
    [
        ("turtlebot", 1, 170, True),
        ("small car", 0.6, 90, False),
        ("van", 2, -100, True),
        ("road car", 20, 90, True),
        ("road car", 20, 180, False),
        ("road car", 3, 60, False),
        ("road car", 5, -90, True),
        ("loader", 5, 130, True),
    ],
)
def test_a_vehicle_of_any_size_reaches_a_target_in_any_direction(model, distance, degrees, directly):
    assert vehicle_models.drive(model, distance, degrees, directly)


OBSTACLES = {
    "person": lambda world, x: bm.MovementAgent(world, (x, 0, 0), height=1.75, step_height=0.05),
    "wall": lambda world, x: bodies.box(world, (0.4, 99, 9), (x, 0, 4.5)),
    "rail": lambda world, x: bodies.box(world, (0.1, 99, 0.1), (x, 0, 0.3)),
}


@pytest.mark.sweep(1)
@pytest.mark.parametrize(
    ("model", "obstacle"),
    [
        ("husky", "person"),
        ("husky", "wall"),
        ("husky", "rail"),
        ("turtlebot", "wall"),
        ("racecar", "wall"),
        ("road car", "wall"),
    ],
)
def test_one_that_is_blocked_stays_level_and_gives_up(world, model, obstacle):
    bodies.ground(world)
    OBSTACLES[obstacle](world, 4 if model == "road car" else 1)
    car = vehicle_models.vehicle(world, model, stuck_timeout=2)
    arrived = readings.record(car.arrived)
    car.follow([(9, 0, 0)])
    while not arrived:
        world.step(8)
        assert car.get_pivot().up_vector[2] > math.cos(math.radians(8))
        assert world.time < 9
    assert arrived == [False]


def test_a_husky_still_climbs_a_kerb(world):
    bodies.ground(world)
    bodies.box(world, (9, 9, 0.1), (5.5, 0, 0.05))
    car = vehicle_models.vehicle(world, "husky")
    car.follow([(3, 0, 0)])
    world.run(4)
    assert car.get_position() == pytest.approx((3, 0, 0.1), abs=0.2)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("late", [False, True])
def test_substeps_do_not_change_its_rolling_resistance(late):
    def rolled(substeps):
        with bm.World() as world:
            bodies.ground(world)
            p.setPhysicsEngineParameter(numSubSteps=0 if late else substeps, physicsClientId=world.client)
            car = vehicle_models.vehicle(world, "car")
            car.stop()
            world.run(0.6)
            p.setPhysicsEngineParameter(numSubSteps=substeps, physicsClientId=world.client)
            p.resetBaseVelocity(car.body_id, (1, 0, 0), (0, 0, 0), world.client)
            world.run(4)
            return car.get_position()[0]

    assert rolled(4) == pytest.approx(rolled(0), rel=0.1)


def dead_end(world, width, depth, nose):
    walls = [
        bodies.box(world, (depth, 0.2, 2), (nose - depth / 2, side * (width / 2 + 0.1), 1))
        for side in (-1, 1)
    ]
    return [*walls, bodies.box(world, (0.2, width, 2), (nose + 0.1, 0, 1))]


def drive_clear(world, car, path, walls, seconds):
    """Returns how often it changed between forward and backward."""
    arrived, signs = readings.record(car.arrived), []
    car.follow(path)
    while not arrived:
        world.step(6)
        assert not any(
            p.getClosestPoints(car.body_id, wall, 0, physicsClientId=world.client) for wall in walls
        )
        assert world.time < seconds
        speed = readings.velocity(world, car.body_id) @ car.get_pivot().look_vector
        signs += [np.sign(speed)] if abs(speed) > 0.15 else []
    assert arrived == [True]
    return np.count_nonzero(np.diff(signs))


@pytest.mark.sweep(1)
@pytest.mark.parametrize(("model", "width"), [("husky", 1.1), ("car", 1.1)])
@pytest.mark.parametrize("path", [[(-9, 0, 0)], [(-3.5, 0, 0), (-3.5, 4, 0)]])
def test_it_backs_out_of_a_dead_end(world, model, width, path):
    bodies.ground(world)
    walls, car = dead_end(world, width, 3, 0.6), vehicle_models.vehicle(world, model, can_reverse=True)
    drive_clear(world, car, path, walls, 25)
    if len(path) == 1:
        assert car.get_pivot().look_vector[0] < -0.9  # it turned round once it had room


@pytest.mark.sweep(1)
@pytest.mark.parametrize(
    ("model", "scale", "width", "changes"),
    [("car", 1, 2.4, [2]), ("car", 1, 1.8, range(3, 9)), ("road car", 4.3, 2.4, [2])],
)
def test_a_three_point_turn(world, model, scale, width, changes):
    bodies.ground(world)
    walls = [bodies.box(world, (99, 0.2, 9), (0, y * scale, 4.5)) for y in (-0.55, width - 0.35)]
    car = vehicle_models.vehicle(world, model, can_reverse=True)
    assert drive_clear(world, car, [(-8 * scale, 0.5 * scale, 0)], walls, 40) in changes
    assert car.get_pivot().look_vector[0] < -0.9


@pytest.mark.sweep(1)
@pytest.mark.parametrize("model", ["husky", "road car"])
def test_it_backs_to_a_step_just_behind_it_only_if_it_may(model):
    assert (
        vehicle_models.drive(model, 1, 180, False, can_reverse=True)
        < 2.8
        < vehicle_models.drive(model, 1, 180, False)
    )


@pytest.mark.sweep(1)
@pytest.mark.parametrize("degrees", [-55, 90])
def test_it_shunts_to_a_step_inside_its_turning_circle(degrees):
    assert vehicle_models.drive("van", 2, degrees, False, can_reverse=True) < 5
