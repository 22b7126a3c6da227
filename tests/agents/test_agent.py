import json
import math

import numpy as np
import pybullet as p
import pytest
from scenes import bodies, motions, readings
from scenes.readings import G

import bulletmovers as bm
from bulletmovers import CFrame, MovementAgent


def walk(agent, x, y=0):
    agent.input = (x / (40 / 3), y / (40 / 3))


@pytest.fixture
def agent(world):
    bodies.ground(world)
    agent = MovementAgent(world, (0, 0, 0))
    world.run(0.1)
    return agent


def travel(world, agent, seconds):
    before = readings.position(world, agent.body_id)
    world.run(seconds)
    return readings.position(world, agent.body_id) - before


@pytest.mark.parametrize("rate", [60, 240, 500])
def test_the_law_is_the_same_at_any_physics_rate(rate):
    with bm.World(time_step=1 / rate) as world:
        bodies.ground(world)
        agent = MovementAgent(world, (0, 0, 0))
        agent.impulse = (6, 0, 0)
        assert travel(world, agent, 1) == pytest.approx((6 / 60 / 0.5, 0, 0), abs=1e-3)
        assert not agent.impulse.any()
        agent.input = (0, 1)
        world.run(0.5)
        assert travel(world, agent, 1) == pytest.approx((0, 40 / 3, 0), abs=0.01)
        assert agent.velocity == pytest.approx((0, 40 / 3, 0), abs=0.01)


@pytest.mark.parametrize("rate", [30, 60, 120])
def test_friction_is_per_sixtieth_of_a_second(world, rate):
    bodies.ground(world)
    agent = MovementAgent(world, (0, 0, 0), friction=0.02, rate=rate)
    agent.velocity = (5, 0, 0)
    world.run(1)
    assert readings.velocity(world, agent.body_id)[0] == pytest.approx(5 * 0.98**60)


def test_acceleration(world, agent):
    agent.friction, agent.acceleration = 0, (2, 0, 3)
    assert travel(world, agent, 2) == pytest.approx((4, 0, 0), abs=0.04)
    agent.acceleration = (0, 0, G + 2)
    assert travel(world, agent, 2)[2] == pytest.approx(4, rel=0.05)


def test_the_callback_has_the_last_word(world, agent):
    calls = []

    def callback(*arguments):
        calls.append(arguments)
        return (1, -2)

    agent.custom_velocity_callback = callback
    agent.velocity, agent.input, agent.impulse, agent.acceleration = (4, 0, 0), (7, 8), (1, 0, 0), (0, 60, 0)
    assert travel(world, agent, 1) == pytest.approx((1, -2, 0), abs=1e-4)
    who, velocity, given, dt = calls[0]
    assert (len(calls), who, list(velocity), list(given), dt) == (60, agent, [3, 1], [7, 8], 1 / 60)


@pytest.mark.parametrize(
    ("callback", "error"), [(readings.boom, ZeroDivisionError), (lambda *_: (math.nan, 0), ValueError)]
)
def test_a_failing_callback_leaves_it_standing(world, agent, callback, error):
    agent.custom_velocity_callback = callback
    with pytest.raises(error):
        world.step()
    assert agent.position == pytest.approx((0, 0, 0), abs=1e-6)


def drift(world, agent, frame, seconds):
    start, worst = frame().point_to_object_space(agent.position), 0
    for _ in range(seconds * 10):
        world.run(0.1)
        worst = max(worst, np.linalg.norm(frame().point_to_object_space(agent.position) - start))
    return worst


@pytest.mark.sweep(1)
@pytest.mark.parametrize(
    ("motion", "seconds"), [*((motion, 20) for motion in motions.MOTIONS), (motions.turntable, 60)]
)
def test_it_rides_a_deck(world, motion, seconds):
    deck, agent = bodies.deck(world), MovementAgent(world, (2, 0, 0))
    boarded = readings.record(deck.boarded)
    motions.play(deck, motion)
    assert drift(world, agent, lambda: readings.pose(world, deck.id), seconds) < 0.001
    assert (agent.ground, deck.riders(), boarded) == (deck.id, [agent.body_id], [agent.body_id])
    assert agent.velocity == pytest.approx((0, 0, 0), abs=1e-6)


def test_it_rides_in_a_host_with_twenty_substeps(client):
    world = bm.World.attach(client)
    p.setPhysicsEngineParameter(fixedTimeStep=1 / 25, numSubSteps=20, physicsClientId=client)
    deck, agent = bodies.deck(world), MovementAgent(world, (2, 0, 0))
    motions.play(deck, motions.six_dof)
    world.step(250)
    assert deck.get_pivot().point_to_object_space(agent.position) == pytest.approx((2, 0, 0.1), abs=0.001)


@pytest.mark.sweep(0)
def test_it_stays_on_a_thin_lift_that_reverses_at_once(world):
    deck, agent = bodies.deck(world, (2, 2, 0.1)), MovementAgent(world, (0, 0, 0))
    world.step()
    motions.play(deck, lambda t: CFrame((0, 0, 2 * abs(math.remainder(t, 0.5)))))
    for _ in range(100 * 120):
        world.step()
        assert agent.ground == deck.id
    assert agent.position[2] == pytest.approx(readings.position(world, deck.id)[2] + 0.05, abs=1e-4)


def test_it_rides_a_dynamic_body(world):
    deck = bodies.deck(world)
    pallet = bodies.box(world, (3, 3, 0.2), (0, 0, 0.1), mass=20)
    agent = MovementAgent(world, (1, 0, 0.2))
    world.run(0.5)
    motions.play(deck, motions.six_dof)
    assert drift(world, agent, lambda: readings.pose(world, pallet), 10) < 0.001
    assert deck.riders() == [pallet, agent.body_id]


def test_it_rides_a_moving_link(world):
    client = world.client
    arm = p.createCollisionShape(
        p.GEOM_BOX, halfExtents=(2, 1, 0.1), collisionFramePosition=(2, 0, 0), physicsClientId=client
    )
    links = {"Masses": 10, "CollisionShapeIndices": arm, "VisualShapeIndices": -1, "Positions": (0, 0, -0.1)}
    links |= {"Orientations": (0, 0, 0, 1), "InertialFramePositions": (2, 0, 0), "ParentIndices": 0}
    links |= {
        "InertialFrameOrientations": (0, 0, 0, 1),
        "JointTypes": p.JOINT_REVOLUTE,
        "JointAxis": (0, 0, 1),
    }
    crane = p.createMultiBody(
        0, **{f"link{key}": [value] for key, value in links.items()}, physicsClientId=client
    )
    p.setJointMotorControl2(crane, 0, p.VELOCITY_CONTROL, targetVelocity=1, force=50, physicsClientId=client)
    agent = MovementAgent(world, (3, 0, 0))
    assert drift(world, agent, lambda: CFrame(*p.getLinkState(crane, 0, 0, 1, client)[:2]), 5) < 0.001
    assert abs(agent.position[1]) > 1


def test_it_walks_onto_a_deck_and_off_again(world):
    for x in (-2, 4.1):
        bodies.box(world, (4, 40, 1), (x, 0, -0.5))
    deck, agent, grounds = (
        bodies.deck(world, (2, 20, 0.2), (1.05, 0, 0)),
        MovementAgent(world, (-1, 0, 0)),
        [],
    )
    motions.play(deck, lambda t: CFrame((0, t, 0)))
    walk(agent, 1)
    for _ in range(1000):
        world.step()
        assert abs(agent.position[2]) < 0.005
        grounds += [agent.ground] if agent.ground not in grounds[-1:] else []
    assert grounds == [0, deck.id, 1]
    assert agent.position[1] == pytest.approx(2, abs=0.11)


def test_a_jump_on_a_moving_deck_lands_where_it_left(world):
    deck, agent = bodies.deck(world), MovementAgent(world, (0, 0, 0))
    motions.play(deck, lambda t: CFrame((4 * t, 0, 0)))
    world.run(0.5)
    agent.impulse = (0, 0, 5)
    world.run(0.5)
    assert agent.ground is None
    assert agent.position[2] == pytest.approx(5**2 / (2 * G), rel=0.02)
    assert world.run_until(lambda: agent.ground == deck.id, 0.55)
    world.run(0.1)
    assert deck.get_pivot().point_to_object_space(agent.position) == pytest.approx((0, 0, 0.1), abs=0.002)


def test_a_teleport_of_its_deck_takes_it_along_upright(world):
    deck, agent = bodies.deck(world), MovementAgent(world, (2, 0, 0))
    world.run(0.1)
    deck.teleport(CFrame.angles(0.2, 0.1, 2) + (30, 0, 5))
    world.run(0.5)
    assert deck.get_pivot().point_to_object_space(agent.position) == pytest.approx((2, 0, 0.1), abs=0.001)
    assert readings.pose(world, agent.body_id).rotation.is_close(CFrame())


def adopted(world, at=(0, 0, 0), **options):
    shape = p.createCollisionShape(p.GEOM_CAPSULE, radius=0.25, height=0.8, physicsClientId=world.client)
    return MovementAgent.from_body(
        world, bodies.body(world, shape, np.add(at, (0, 0, 0.65)), 70, 0.7), **options
    )


KINDS = pytest.mark.parametrize(
    "make", [lambda world, at=(0, 0, 0): MovementAgent(world, at), adopted], ids=["new", "adopted"]
)


@KINDS
@pytest.mark.parametrize("speed", [0.5, 6])
@pytest.mark.parametrize(("height", "climbs"), [(0.2, True), (0.25, True), (0.3, False)])
def test_steps(world, make, speed, height, climbs):
    bodies.ground(world)
    bodies.box(world, (40, 4, height), (21, 0, height / 2))
    agent = make(world)
    walk(agent, speed)
    world.run(4)
    x, _, z = agent.position
    assert (x > 1.5, z) == (climbs, pytest.approx(height * climbs, abs=0.005))


@KINDS
@pytest.mark.parametrize("speed", [1, 4])
def test_stairs_up_and_down(world, make, speed):
    bodies.ground(world)
    for step in range(8):
        bodies.box(world, (20, 4, 0.18), (11 + 0.25 * step, 0, 0.09 + 0.18 * step))
    agent = make(world)
    walk(agent, speed)
    assert world.run_until(lambda: agent.position[0] > 4, 6)
    assert agent.position[2] == pytest.approx(8 * 0.18, abs=0.01)
    walk(agent, -speed)
    assert world.run_until(lambda: agent.position[0] < -1, 6)
    assert agent.position[2] == pytest.approx(0, abs=0.01)


def ramp(world, degrees):
    """A slope that rises from x = 1."""
    bodies.ground(world)
    frame = CFrame((1, 0, 0)) * CFrame.angles(0, -math.radians(degrees), 0) * CFrame((10, 0, -0.5))
    bodies.box(world, (20, 20, 1), frame.position, orientation=frame.quaternion)


@KINDS
@pytest.mark.parametrize("degrees", [30, 44])
def test_it_walks_up_a_slope_and_stands_still_there(world, make, degrees):
    ramp(world, degrees)
    agent = make(world)
    walk(agent, 2)
    assert travel(world, agent, 2)[0] == pytest.approx(4, abs=0.15)
    walk(agent, 0)
    world.run(0.5)
    assert np.linalg.norm(travel(world, agent, 5)) < 1e-4


@KINDS
@pytest.mark.parametrize(("x", "y"), [(0.5, 0), (6, 0), (13, 0), (3, 1.5), (0.4, 1.9)])
def test_it_cannot_walk_up_sixty_degrees(world, make, x, y):
    ramp(world, 60)
    agent = make(world)
    walk(agent, x, y)
    for _ in range(960):
        world.step()
        assert agent.position[2] < 0.1


def test_it_slides_down_sixty_degrees_however_it_tries(world):
    ramp(world, 60)
    agent = MovementAgent(world, (3, 0, 3.8))
    walk(agent, 3)
    assert world.run_until(lambda: agent.ground == 0, 2)


@pytest.mark.parametrize("rate", [60, 240])
@pytest.mark.parametrize("start", [0, 0.03, 0.11, 0.2])
def test_it_stops_at_a_thin_wall_without_a_bounce(rate, start):
    with bm.World(time_step=1 / rate) as world:
        bodies.ground(world)
        bodies.box(world, (0.01, 10, 3), (5, 0, 1.5))
        agent = MovementAgent(world, (start, 0, 0), friction=0)
        agent.velocity = (20, 0, 0)
        world.run(1)
        assert agent.position[0] == pytest.approx(4.745, abs=0.01)
        assert agent.velocity == pytest.approx((0, 0, 0), abs=0.01)


def test_it_slides_along_a_wall(world, agent):
    bodies.box(world, (1, 100, 3), (1.5, 0, 1.5))
    walk(agent, 2, 2)
    world.run(1)
    assert travel(world, agent, 2) == pytest.approx((0, 4, 0), abs=0.1)


@pytest.mark.parametrize("speed", [1.5, 13])
@pytest.mark.parametrize("mass", [5, 1000])
def test_it_pushes_a_light_crate_and_not_a_heavy_one(world, agent, mass, speed):
    crate = bodies.box(world, (0.8, 0.8, 0.6), (1.5, 0, 0.3), mass=mass, friction=0.25)
    walk(agent, speed)
    world.run(2)
    moved = readings.position(world, crate)[0] - 1.5
    assert moved > 1.5 if mass == 5 else moved < 0.01


def test_a_shove_is_felt(world, agent):
    p.resetBaseVelocity(agent.body_id, (0, 6, 0), physicsClientId=world.client)
    assert travel(world, agent, 1)[1] > 0.4
    assert agent.velocity == pytest.approx((0, 0, 0), abs=1e-6)


def test_teleport_and_fall(world, agent):
    agent.teleport((3, 4, 20))
    world.run(1)
    assert (agent.ground, agent.velocity[2]) == (None, pytest.approx(-G))
    assert min(readings.track(world, agent.body_id, 400)[:, 2]) == pytest.approx(
        readings.position(world, agent.body_id)[2], abs=1e-3
    )
    assert agent.position == pytest.approx((3, 4, 0), abs=1e-4)


def test_state_survives_json_and_a_change_of_world(world, agent):
    agent.input, agent.impulse, agent.friction = (0.1, 0.2), (1, 0, 4), 0.1
    world.step(31)
    with bm.World() as other:
        bodies.ground(other)
        twin = MovementAgent(other, (9, 9, 9))
        twin.set_state(json.loads(json.dumps(agent.get_state())))
        world.run(2)
        other.run(2)
        assert twin.position == pytest.approx(agent.position, abs=1e-9)
    with pytest.raises(ValueError, match=r"state\['position'\]"):
        agent.set_state(agent.get_state() | {"position": [0, math.inf, 0]})


def test_destroy_gives_an_adopted_body_back(world):
    agent = adopted(world)
    with pytest.raises(bm.BulletMoversError, match="MovementAgent"):
        world.kinematic(agent.body_id)
    mover = bm.AgentMover(agent)
    arrived = readings.record(mover.arrived)
    mover.follow([(5, 0, 0)])
    agent.destroy()
    _, friction, inertia = p.getDynamicsInfo(agent.body_id, -1, world.client)[:3]
    assert (friction, max(inertia) < 100, arrived) == (0.7, True, [False])


@pytest.mark.parametrize("walking", [False, True])
def test_a_removed_agent_raises_once(world, agent, walking):
    mover = bm.AgentMover(agent)
    if walking:
        bm.DirectlyTo(world, (9, 0, 0), vehicle=mover)
    world.run(0.1)
    p.removeBody(agent.body_id, world.client)
    newcomer = bodies.box(world, (1, 1, 1), (5, 5, 5))
    with pytest.raises(bm.StaleBodyError):
        world.step()
    world.run(0.1)
    assert tuple(readings.position(world, newcomer)) == (5, 5, 5)
