"""Rides on carriers that forces move: carts, robots and arms, watched in the user's own loop."""

import math
import pickle

import gymnasium
import numpy as np
import pybullet as p
import pytest
from scenes import bodies
from scenes.readings import G

import bulletmovers as bm
from bulletmovers.testing import assert_rides, measure_ride, watch_ride

CART, BOX = 20.0, 2.0  # kg


def cart_with_box(world, friction):
    bodies.ground(world, friction=0)
    cart = bodies.box(world, (4, 1, 0.2), (0, 0, 0.1), CART)
    box = bodies.box(world, (0.3, 0.3, 0.2), (1, 0, 0.3), BOX, friction)
    world.run(0.3)
    return cart, box


def push(world, body_id, force):
    p.applyExternalForce(body_id, -1, (force, 0, 0), (0, 0, 0), p.LINK_FRAME, world.client)


def husky_with_box(world, friction=0.5):
    bodies.ground(world)
    husky = world.load_urdf("husky/husky.urdf")
    world.run(0.5)
    box = world.add_box((0.2, 0.2, 0.2), (0.05, 0, 0.51), friction=friction)
    world.run(0.5)
    return husky, box


def drive(world, husky, left, right):
    p.setJointMotorControlArray(
        husky, range(2, 6), p.VELOCITY_CONTROL, targetVelocities=[left, right] * 2, forces=[200] * 4,
        physicsClientId=world.client,
    )  # fmt: skip


@pytest.mark.parametrize(("force", "friction"), [(40, 0.5), (60, 0.1), (100, 0.3), (200, 0.4)])
def test_a_pushed_cart_agrees_with_the_closed_form(world, force, friction):
    cart, box = cart_with_box(world, friction)
    world.heartbeat.connect(lambda dt: push(world, cart, force))
    report = measure_ride(cart, box, 0.8, world=world)
    acceleration = max(force / (CART + BOX), (force - friction * BOX * G) / CART)
    slip = max(0, acceleration - friction * G) * 0.8**2 / 2
    assert report.max_slip == pytest.approx(slip, rel=0.02, abs=5e-4)
    assert report.friction_needed == pytest.approx(acceleration / G, rel=0.02)
    assert (report.outcome(), report.doubt) == ("slipped" if slip else "held", None)


def test_a_spike_of_one_tick_does_not_set_the_friction_needed(world):
    cart, box = cart_with_box(world, 0.5)
    with watch_ride(cart, box, world=world) as ride:
        for tick in range(120):
            push(world, cart, 400 * (tick == 60))  # 2 g
            world.step()
    assert ride.check().friction_needed == pytest.approx(400 / (CART + BOX) / 240 / 0.05 / G, rel=0.1)


def test_jolts_that_add_up_are_named(world):
    cart, box = cart_with_box(world, 0.5)
    with watch_ride(cart, box, world=world) as ride:
        for tick in range(1200):
            push(world, cart, -700 if tick % 12 == 0 else 700 / 11)
            world.step()
    assert ride.report.friction_needed < 0.1
    assert ride.report.verdict().endswith("but jolts of under 0.05 s shook it along")


@pytest.mark.sweep(1)
@pytest.mark.parametrize(
    ("friction", "anchor", "end"), [(0.8, 0, "held"), (0.8, 1, "held"), (0.08, 0, "slipped")]
)
@pytest.mark.parametrize("substeps", [1, 4])
def test_creep_on_a_motors_turntable_is_no_slip(world, friction, anchor, end, substeps):
    p.setPhysicsEngineParameter(numSubSteps=substeps, physicsClientId=world.client)
    table = bodies.chain(world, [(p.JOINT_REVOLUTE, (0, 0, 1), (0, 0, -0.1), (6, 6, 0.2), (0, 0, 0))])
    bodies.change(world, table, 0, lateralFriction=1)
    crate = bodies.crate(world, friction=friction)
    bodies.change(world, crate, frictionAnchor=anchor)
    with watch_ride(table, crate, world=world) as ride:
        for tick in range(240 * 9):
            p.setJointMotorControl2(
                table,
                0,
                p.VELOCITY_CONTROL,
                targetVelocity=min(1, tick / 480),
                force=1e4,
                physicsClientId=world.client,
            )
            world.step()
    assert (ride.report.outcome(max_slip=0.001), ride.report.doubt) == (end, None), ride.report.verdict()
    assert ride.report.friction_needed == pytest.approx(math.hypot(1, 0.5) / G, rel=0.05)


def test_a_dynamic_carrier_that_is_moved_by_resets_hides_no_slip(world):
    cart, box = cart_with_box(world, 0.5)
    with watch_ride(cart, box, world=world) as ride:
        for _ in range(100):
            (x, y, z), turn = p.getBasePositionAndOrientation(cart, world.client)
            p.resetBasePositionAndOrientation(cart, (x + 0.001, y, z), turn, world.client)
            world.step()
    assert ride.report.max_slip == pytest.approx(0.1, rel=0.05)


@pytest.mark.parametrize(("ramp", "outcome"), [(2, "held"), (0.15, "slipped")])
def test_a_box_on_a_husky(world, ramp, outcome):
    husky, box = husky_with_box(world)
    with watch_ride(husky, box, world=world) as ride:
        for tick in range(600):
            drive(world, husky, *[5 * min(1, tick / 240 / ramp)] * 2)
            world.step()
    assert ride.report.outcome() == outcome
    during = ride.report.frictions_needed[1 : round(240 * ramp)]  # its wheels have facets, so it judders
    assert np.median(during) == pytest.approx(5 * 0.178 / ramp / G, rel=0.2)
    assert (ride.report.friction_needed < 0.25) == (outcome == "held")
    if outcome != "held":
        with pytest.raises(AssertionError, match=r"slipped .* the contact has 0\.25$"):
            ride.check()


@pytest.mark.parametrize(("rate", "outcome"), [(2, "held"), (7, "slipped")])
@pytest.mark.parametrize("link", [8, None])
def test_a_cup_on_a_panda(world, rate, outcome, link):
    arm, cup = bodies.waiter(world, friction=0.3)
    with watch_ride(arm if link is None else (arm, link), cup, world=world) as ride:
        for tick in range(240):
            swing = 0.12 * (1 - math.cos(rate * tick / 240))
            bodies.drive_arm(world, arm, (swing, *bodies.PANDA_HOME[1:]))
            world.step()
    assert ride.report.outcome() == outcome
    assert ride.report.friction_needed == pytest.approx(0.12 * rate**2 * 0.757 / G, rel=0.15)


def test_a_body_in_a_gymnasium_environment_with_its_own_steps():
    class Cart(gymnasium.Env):
        def __init__(self):
            self.client = p.connect(p.DIRECT)
            p.setGravity(0, 0, -G, self.client)
            self.world = bm.World.attach(self.client)
            self.cart, self.box = cart_with_box(self.world, 0.5)

        def step(self, action):
            for _ in range(8):
                with self.world.tick():
                    push(self.world, self.cart, action)
                    p.stepSimulation(self.client)
            return np.zeros(1), 0.0, False, False, {}

    env = Cart()
    with watch_ride(env.cart, [env.box], world=env.world) as ride:
        for _ in range(30):
            env.step(44)
    p.disconnect(env.client)
    (report,) = ride.check()
    assert (report.seconds, report.peak_acceleration) == pytest.approx((1, 2), rel=0.01)
    assert pickle.loads(pickle.dumps(report)) == report


@pytest.mark.parametrize("scene", [husky_with_box, bodies.waiter])
def test_watching_changes_nothing(scene):
    def run(watched):
        with bm.World() as world:
            carrier, rider = scene(world)
            if scene is husky_with_box:
                drive(world, carrier, 9, 3)
            else:
                bodies.drive_arm(world, carrier, (1, 0.5, *bodies.PANDA_HOME[2:]))
            measure_ride(carrier, rider, 1.5, world=world) if watched else world.run(1.5)
            return [
                p.getBasePositionAndOrientation(i, world.client) for i in range(p.getNumBodies(world.client))
            ]

    assert run(True) == run(False)


def test_a_vehicle_knows_its_world(world):
    husky, box = husky_with_box(world)
    assert assert_rides(bm.Vehicle(world, husky), box, 0.2).max_slip < 1e-3
    with pytest.raises(TypeError, match="give world="):
        measure_ride(husky, box, 1)


def test_a_rider_that_is_not_aboard_is_refused(world):
    cart, _ = cart_with_box(world, 0.5)
    crate = bodies.crate(world, (0, 3, 0.2))
    with pytest.raises(ValueError, match=f"body {crate} does not rest on body {cart}; it is on body 0"):
        measure_ride(cart, crate, 1, world=world)
    with pytest.raises(ValueError, match="cannot ride itself"), watch_ride(cart, cart, world=world):
        pass


def test_a_watch_that_saw_no_tick_says_how_to_step(world):
    cart, box = cart_with_box(world, 0.5)
    with pytest.raises(bm.BulletMoversError, match=r"world\.tick"), watch_ride(cart, box, world=world):
        p.stepSimulation(world.client)


@pytest.mark.parametrize("which", [0, 1])
def test_a_removal_ends_a_watch_and_raises_in_a_measurement(world, which):
    pair = cart_with_box(world, 0.5)
    with watch_ride(*pair, world=world) as ride:
        world.run(0.5)
        world.stepped.once(lambda dt: p.removeBody(pair[which], world.client))
        with pytest.raises(bm.StaleBodyError, match=f"body {pair[which]}, was removed"):
            measure_ride(*pair, 1, world=world)
        bodies.crate(world, (0, 0, 5))  # which gets the same id
        world.run(0.5)
    assert (ride.report.outcome(), ride.report.seconds) == ("unsure", pytest.approx(0.5, abs=0.01))
    assert f"body {pair[which]}, was removed at t = 0.50 s" in ride.report.doubt


def test_a_restore_is_no_acceleration(world):
    cart, box = cart_with_box(world, 0.5)
    world.heartbeat.connect(lambda dt: push(world, cart, 22))
    snapshot = world.snapshot()
    with watch_ride(cart, box, world=world) as ride:
        world.run(0.5)
        world.restore(snapshot)
        world.run(0.5)
    assert (ride.check().seconds, ride.report.peak_acceleration) == pytest.approx((1, 1), rel=0.05)


def test_a_fixed_body_that_is_moved_by_resets_alone_is_in_doubt(world):
    slab, crate = bodies.box(world, (6, 6, 0.2), (0, 0, -0.1)), bodies.crate(world)
    with watch_ride(slab, crate, world=world) as ride:
        for tick in range(240):
            p.resetBasePositionAndOrientation(
                slab, ((tick / 240) ** 2 / 4, 0, -0.1), (0, 0, 0, 1), world.client
            )
            world.step()
    assert f"move it with world.kinematic({slab})" in ride.report.doubt
