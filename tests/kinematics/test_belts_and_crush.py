import pybullet as p
import pytest
from scenes import bodies, motions, readings

import bulletmovers as bm


def belt(world, length=12, at=(0, 0, 0), speed=1):
    deck = bodies.deck(world, (length, 2, 0.2), at)
    deck.surface_velocity = (speed, 0, 0)
    return deck


@pytest.mark.parametrize("motion", [None, *motions.MOTIONS])
@pytest.mark.parametrize("plain_before", [False, True])
def test_a_crate_travels_with_the_belt(world, motion, plain_before):
    deck, crate = belt(world, speed=0 if plain_before else 1), bodies.crate(world, (-2.5, 0, 0.2))
    if motion:
        carrier = bodies.deck(world, at=(0, 0, -1))
        bm.Weld(world, carrier, deck)
        motions.play(carrier, motion)
    world.run(0.5)
    deck.surface_velocity = (1, 0, 0)
    world.run(0.5)
    start = readings.on_deck(deck, crate)
    for _ in range(720):
        world.step()
        assert readings.pose(world, deck.id).is_close(deck.get_pivot(), 1e-12)
    assert readings.on_deck(deck, crate) - start == pytest.approx((3, 0, 0), abs=0.005)


def test_a_stopped_belt_is_a_plain_deck_again(world):
    deck, crate = belt(world), bodies.crate(world)
    world.run(0.5)
    deck.surface_velocity = (0, 0, 0)
    world.run(0.5)
    motions.play(deck, motions.turntable)
    assert readings.max_slip(deck, [crate], 10) < 0.0005


def test_crates_and_agents_pass_from_belt_to_belt(world):
    belt(world, 4)
    second = belt(world, 8, (6, 0, 0))
    crate, agent = bodies.crate(world, (0, 0.5, 0.2)), bm.MovementAgent(world, (0, -0.5, 0))
    world.run(6)
    assert readings.position(world, crate)[0] == pytest.approx(6 - 1 / (2 * 0.8 * readings.G), abs=0.03)
    assert agent.position == pytest.approx((6, -0.5, 0), abs=0.005)
    assert second.riders() == [crate, agent.body_id]


def test_a_held_crate_pulls_with_its_friction(world):
    belt(world)
    crate, stop = (
        bodies.crate(world, (0, 0, 0.2), friction=0.5),
        bodies.box(world, (0.2, 1, 0.3), (0.3, 0, 0.17), friction=0),
    )
    world.run(1)
    forces = []
    for _ in range(240):
        world.step()
        forces.append(sum(c[9] for c in p.getContactPoints(crate, stop, physicsClientId=world.client)))
    assert sum(forces) / 240 == pytest.approx(0.5 * readings.G, rel=0.05)


VICTIMS = {
    "crate": lambda world: (bodies.crate(world, (0, 0, 0.2)), 0.4),
    "tonne": lambda world: (bodies.crate(world, (0, 0, 0.2), mass=1000), 0.4),
    "agent": lambda world: (bm.MovementAgent(world, (0, 0, 0)).body_id, 1.0),
}


def press(world, victim, gap=1.0, **options):
    deck = bodies.deck(world, (2, 2, 0.2), (0, 0, 0))
    body_id, height = VICTIMS[victim](world)
    bodies.box(world, (4, 4, 1), (0, 0, height + gap + 0.5))
    crushed = readings.record(deck.crushed)
    return (
        deck,
        bm.MovingPlatform(deck, [(0, 0, 3)], **{"speed": 0.5, "mode": "once"} | options),
        body_id,
        crushed,
    )


def height(deck):
    return readings.position(deck.world, deck.id)[2] + 0.1


@pytest.mark.sweep(3)
@pytest.mark.parametrize("victim", VICTIMS)
@pytest.mark.parametrize("gap", [1, 1.002, 1.005])
@pytest.mark.parametrize("limit", [1, None])
def test_a_lift_stops_on_a_pinch(world, victim, gap, limit):
    deck, lift, body_id, crushed = press(world, victim, gap, on_crush="stop", max_acceleration=limit)
    world.run(4)
    assert (crushed, lift.is_moving()) == ([body_id], False)
    assert height(deck) - gap == pytest.approx(0.005, abs=0.007)
    lift.resume()
    world.run(1)
    assert height(deck) - gap < 0.02


@pytest.mark.parametrize("victim", VICTIMS)
def test_a_lift_reverses_and_frees_it(world, victim):
    deck, lift, body_id, crushed = press(world, victim, on_crush="reverse")
    assert max(readings.track(world, deck.id, 1500)[:, 2]) + 0.1 < 1.02
    assert (crushed, height(deck), lift.is_moving(), deck.riders()) == ([body_id], 0, False, [body_id])


def test_a_reversed_loop_tries_again(world):
    deck = bodies.deck(world, (2, 2, 0.2))
    bodies.crate(world, (0, 0, 0.2))
    ceiling = bodies.box(world, (4, 4, 1), (0, 0, 1.4))
    lift = bm.MovingPlatform(deck, [(0, 0, -0.1), (0, 0, 2)], speed=0.5, on_crush="reverse")
    reached = readings.record(lift.stop_reached)
    world.run(2)
    p.removeBody(ceiling, world.client)
    world.run(7)
    assert reached == [0, 0, 1]


@pytest.mark.parametrize("victim", VICTIMS)
@pytest.mark.parametrize("speed", [0.1, 0.5, 1])
def test_crushed_fires_once_and_at_once(world, victim, speed):
    deck, _, body_id, crushed = press(world, victim, gap=0.6, speed=speed)
    assert world.run_until(lambda: height(deck) >= 0.6 or crushed, 9)
    world.run(0.02)
    assert crushed == [body_id]
    world.run(0.05 / speed)
    assert crushed == [body_id]


def test_a_handler_that_was_connected_after_a_snapshot_outlives_the_restore(world):
    deck, crate = bodies.deck(world, (2, 2, 0.2), (0, 0, 0)), bodies.crate(world, (0, 0, 0.2))
    bodies.box(world, (4, 4, 1), (0, 0, 1.1))
    bm.MovingPlatform(deck, [(0, 0, 3)], speed=0.5)
    start = world.snapshot()
    crushed = readings.record(deck.crushed)
    world.restore(start)
    world.run_until(lambda: crushed, 2)
    assert crushed == [crate]


def test_pinches_from_above_and_against_a_wall(world):
    bodies.ground(world)
    bodies.box(world, (1, 4, 2), (2.5, 0, 1))
    row, agent = [bodies.crate(world, (x, 0, 0.2)) for x in (0.5, 1)], bm.MovementAgent(world, (0, 9, 0))
    ram, stamp = (world.kinematic(bodies.box(world, (0.4, 1, 0.3), at)) for at in [(0, 0, 0.2), (0, 9, 2)])
    rammed, stamped = readings.record(ram.crushed), readings.record(stamp.crushed)
    bm.MovingPlatform(ram, [(3, 0, 0.2)], speed=0.5, on_crush="stop")
    bm.MovingPlatform(stamp, [(0, 9, 0)], speed=0.5, on_crush="stop")
    world.run(4)
    assert (rammed, stamped) == (row, [agent.body_id])
    assert readings.position(world, ram.id)[0] == pytest.approx(1, abs=0.02)
    assert readings.position(world, stamp.id)[2] == pytest.approx(1.15, abs=0.02)


def test_no_alarm_for_heavy_or_dropped_loads_free_hits_or_shoved_rows(world):
    bodies.box(world, (200, 200, 1), (0, 0, -0.7))
    lift = bodies.deck(world, (3, 3, 0.2))
    bodies.crate(world, (0, 0, 0.2))
    bodies.crate(world, (0, 0, 0.6), mass=50)
    bodies.crate(world, (1, 0, 0.2), mass=2000)
    bodies.crate(world, (-1, 0, 6), mass=100)
    bm.MovementAgent(world, (0, 1, 3))
    bat, plough = (world.kinematic(bodies.box(world, (0.4, 1, 0.3), (0, y, 0))) for y in (10, 20))
    bodies.crate(world, (1, 10, 0))
    for x, mass in [(1, 1), (1.6, 50), (2.2, 1), (2.8, 50)]:
        bodies.crate(world, (x, 20, 0), mass=mass)
    alarms = [readings.record(deck.crushed) for deck in (lift, bat, plough)]
    bm.MovingPlatform(lift, [(0, 0, 3)], speed=0.5)
    bm.MovingPlatform(bat, [(20, 10, 0)], speed=2, max_acceleration=None)
    bm.MovingPlatform(plough, [(20, 20, 0)], speed=1, max_acceleration=None)
    world.run(6)
    assert alarms == [[], [], []]


def test_no_alarm_when_the_ceiling_moves_along(world):
    deck, roof = bodies.deck(world), bodies.deck(world, at=(0, 0, 0.598))
    bodies.crate(world)
    bm.Weld(world, deck, roof)
    alarms = readings.record(deck.crushed)
    motions.play(deck, motions.lift)
    world.run(3)
    assert alarms == []


def test_a_mistyped_option_of_a_belt_raises(world):
    with pytest.raises(AttributeError, match="surface_speed"):
        bodies.deck(world).surface_speed = 1.0
