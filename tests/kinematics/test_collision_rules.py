"""Pairs of bodies that pass through each other, and decks that agents pass from below."""

import pybullet as p
import pytest
from scenes import bodies, readings

import bulletmovers as bm


def test_an_agent_and_a_crate_fall_through_an_open_trapdoor(world):
    ground, trapdoor = bodies.ground(world), bodies.deck(world, at=(0, 0, 2))
    agent, crate = bm.MovementAgent(world, (0, 0, 2)), bodies.crate(world, (1, 0, 2.2))
    world.run(0.3)
    shut = world.snapshot()
    for body in (agent, crate):
        world.set_collision(trapdoor, body, False)
    world.run(1.5)
    assert (agent.ground, trapdoor.riders()) == (ground, [])
    assert readings.position(world, crate)[2] == pytest.approx(0.2, abs=0.01)
    world.restore(shut)
    world.run(0.5)
    assert trapdoor.riders() == [agent.body_id, crate]


def test_an_agent_walks_through_a_wall_that_is_switched_off(world):
    bodies.ground(world)
    wall, agent = bodies.box(world, (0.2, 4, 2), (1, 0, 1)), bm.MovementAgent(world, (0, 0, 0))
    agent.input = (0.1, 0)
    world.run(1)
    assert agent.position[0] == pytest.approx(0.65, abs=0.01)
    world.set_collision(agent, wall, False)
    world.run(1)
    assert agent.position[0] == pytest.approx(0.65 + 4 / 3, abs=0.05)


def test_a_rule_ends_with_its_body_and_outlasts_a_weld(world):
    deck, crate = bodies.deck(world), bodies.crate(world)
    world.set_collision(deck, crate, False)
    bm.Weld(world, deck, crate).destroy()
    world.run(0.5)
    assert readings.position(world, crate)[2] < -0.9
    p.removeBody(crate, world.client)
    assert bodies.crate(world) == crate
    world.run(0.5)
    assert deck.riders() == [crate]


@pytest.mark.parametrize("rise", [0, 0.3, -0.3])
@pytest.mark.parametrize(("jump", "clears"), [(7.5, True), (4.5, False)])
def test_an_agent_lands_on_a_one_way_deck_only_if_its_feet_clear_it(world, jump, clears, rise):
    ground, shelf = bodies.ground(world), bodies.deck(world, at=(0, 0, 1.5))
    shelf.one_way = True
    bm.Playback(shelf, lambda t: (0.5 * t, 0, 1.4 + rise * min(t, 1.5)))
    agent = bm.MovementAgent(world, (0, 0, 0), air_friction=0)
    world.run(0.1)
    agent.impulse = (0, 0, jump)
    top = readings.track(world, agent.body_id, 480)[:, 2]
    assert top.max() - top[0] == pytest.approx(jump**2 / 2 / readings.G, abs=0.03)  # nothing has slowed it
    assert agent.ground == (shelf.id if clears else ground)
    assert shelf.riders() == [agent.body_id] * clears
    if clears:
        place = readings.on_deck(shelf, agent.body_id)
        world.run(1)
        assert readings.on_deck(shelf, agent.body_id) == pytest.approx(place, abs=0.001)


def test_a_one_way_deck_is_open_from_the_side_and_solid_for_crates(world):
    bodies.ground(world)
    shelf = bodies.deck(world, (2, 2, 0.2), (2, 0, 0.7))
    shelf.one_way = True
    agent, crate = bm.MovementAgent(world, (0, 0, 0)), bodies.crate(world, (2, 0.7, 1))
    agent.input = (0.15, 0)
    world.run(2)
    assert agent.position == pytest.approx((4, 0, 0), abs=0.05)
    assert shelf.riders() == [crate]


def test_a_one_way_lift_passes_down_over_an_agent_and_takes_it_up(world):
    bodies.ground(world)
    lift = bodies.deck(world, (2, 2, 0.2), (0, 0, 2))
    lift.one_way = True
    platform = bm.MovingPlatform(lift, [(0, 0, -0.12), (0, 0, 2)], mode="once", max_acceleration=4)
    agent, crushed = bm.MovementAgent(world, (0, 0, 0)), readings.record(lift.crushed)
    world.run(4)
    assert (platform.current_stop, crushed) == (1, [])
    assert agent.position == pytest.approx((0, 0, 2.1), abs=0.001)
