import math

import pybullet as p
import pytest
from scenes import bodies, readings

import bulletmovers as bm
from bulletmovers import CFrame


def events_of(zone):
    events = []
    zone.entered.connect(lambda body_id: events.append(("in", body_id)))
    zone.left.connect(lambda body_id: events.append(("out", body_id)))
    return events


def put(world, body_id, position):
    p.resetBasePositionAndOrientation(body_id, position, (0, 0, 0, 1), world.client)
    world.step()


def test_a_falling_ball_enters_and_leaves_in_the_right_ticks(world):
    ball, zone, times = bodies.ball(world, 0.1, (0, 0, 5)), bm.Zone(world, (1, 1, 1), (0, 0, 1)), []
    for signal in (zone.entered, zone.left):
        signal.connect(lambda body_id: times.append(world.time))
    world.run(1.5)
    assert times == pytest.approx([math.sqrt(2 * fall / readings.G) for fall in (3.4, 4.6)], abs=readings.DT)
    assert readings.velocity(world, ball)[:2].tolist() == [0, 0]


def test_it_goes_by_true_shapes(world):
    world.gravity = (0, 0, 0)
    zone = bm.Zone(world, (2, 2, 2), CFrame.angles(0, 0, math.pi / 4))
    ball = bodies.ball(world, 0.5, (9, 0, 0))
    for reach, inside in ((1.51, []), (1.49, [ball]), (0, [ball])):
        put(world, ball, (reach * 0.5**0.5, reach * 0.5**0.5, 0))
        assert zone.bodies() == inside


def test_an_agent_counts_from_its_feet_and_scenery_does_not(world):
    bodies.ground(world)
    agent, lift = bm.MovementAgent(world, (0, 0, 0)), bodies.deck(world, (1, 1, 0.2), (2, 0, 0.2))
    mat, under = bm.Zone(world, (6, 1, 0.1), (0, 0, 0)), bm.Zone(world, (1, 1, 0.1), (0, 0, -0.07))
    world.run(0.2)
    assert (mat.bodies(), under.bodies()) == ([agent.body_id, lift.id], [])


def test_it_moves_with_a_link_and_ignores_its_own_body(world):
    world.gravity = (0, 0, 0)
    machine, ball = bodies.machine(world), bodies.ball(world, 0.1, (0, 1.5, 1.5))
    events = events_of(bm.Zone(world, (0.5, 0.5, 2), (0.5, 0, 0), part=(machine, 2)))
    turn = list(machine.get_joints())[1]
    bm.Playback(machine, None, joints=lambda t: {turn: t})
    world.run(1)
    assert events == []
    world.run(2)
    assert events == [("in", ball), ("out", ball)]


def test_each_entered_gets_one_left(world):
    world.gravity = (0, 0, 0)
    zone = bm.Zone(world, (1, 1, 1), (0, 0, 0))
    events, crate = events_of(zone), bodies.crate(world, (0, 0, 0))
    world.step()
    put(world, crate, (50, 0, 0))
    put(world, crate, (0, 0, 0))
    p.removeBody(crate, world.client)
    assert bodies.crate(world, (0, 0, 0)) == crate  # another body with the same id
    world.step()
    zone.cframe = CFrame((5, 0, 0))
    world.step()
    zone.cframe = CFrame()
    world.step()
    zone.destroy()
    assert events == [("in", crate), ("out", crate)] * 4


@pytest.mark.parametrize("by_state", [False, True])
def test_going_back_takes_up_the_events_of_that_moment(world, by_state):
    crate, zone = bodies.crate(world, (0, 0, 1)), bm.Zone(world, (1, 1, 1), (0, 0, 0))
    events = events_of(zone)
    save, load = (world.get_state, world.set_state) if by_state else (world.snapshot, world.restore)
    before = save()
    world.run(0.4)
    inside = save()
    world.run(0.4)
    for moment, expected in ((inside, [("out", crate)]), (before, [("in", crate), ("out", crate)])):
        events.clear()
        load(moment)
        assert (events, zone.bodies()) == ([], [crate] * (moment is inside))
        world.run(1)
        assert events == expected


def test_a_handler_may_remove_the_body_or_destroy_the_zone(world):
    world.gravity = (0, 0, 0)
    coin, trap = bm.Zone(world, (1, 1, 1), (0, 0, 0)), bm.Zone(world, (1, 1, 1), (0, 0, 0))
    heard = events_of(coin), events_of(trap)
    coin.entered.connect(lambda body_id: coin.destroy())
    trap.entered.connect(lambda body_id: p.removeBody(body_id, world.client))
    a, b = bodies.crate(world, (0.3, 0, 0)), bodies.crate(world, (-0.3, 0, 0))
    world.step(2)
    assert heard == ([("in", a), ("out", a)], [("in", a), ("in", b), ("out", a), ("out", b)])


@pytest.mark.parametrize("hertz", [60, 240])
@pytest.mark.parametrize("speed", [8, 60, 99])
def test_a_body_that_passes_right_through_in_a_tick_enters_and_leaves(hertz, speed):
    with bm.World(time_step=1 / hertz, gravity=(0, 0, 0)) as world:
        events = events_of(bm.Zone(world, (0.005, 2, 2), (3, 0, 0)))
        balls = [bodies.ball(world, 0.005, (0.013 * i, 0.2001 * i - 0.995, 0)) for i in range(11)]
        for ball in balls:
            p.resetBaseVelocity(ball, (speed, 0, 0), physicsClientId=world.client)
        world.run(6 / speed)
        for ball in balls[:-1]:
            assert [way for way, body_id in events if body_id == ball] == ["in", "out"]
        assert len(events) == 20  # the last one misses it by a millimetre


def test_a_zone_that_sweeps_past_a_body_sees_it_but_not_one_that_jumps_over_or_keeps_pace(world):
    world.gravity = (0, 0, 0)
    deck = bodies.deck(world, (0.1, 0.1, 0.1))
    events = events_of(bm.Zone(world, (0.02, 1, 1), (0, 2, 0), part=deck))
    passed, beside, ahead = (
        bodies.ball(world, 0.02, at) for at in ((3.1, 2, 0), (3.1, 2.53, 0), (0.1, 2.3, 0))
    )
    p.resetBaseVelocity(ahead, (60, 0, 0), physicsClientId=world.client)
    bm.Playback(deck, lambda t: (60 * t, 0, -0.05))
    world.run(0.1)
    assert events == [("in", passed), ("out", passed)]
    p.resetBasePositionAndOrientation(beside, (5.7, 2, 0), (0, 0, 0, 1), world.client)
    world.step()
    assert len(events) == 2
