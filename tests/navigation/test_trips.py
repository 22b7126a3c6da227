"""Trips on which things go wrong."""

import math

import numpy as np
import pybullet as p
import pytest
from scenes import bodies, disturbed_trips, readings
from scenes.lifts_and_ferries import Site, building

import bulletmovers as bm


def rooms(world, doors=(0,)):
    """Two rooms, with doorways of 1.2 m at these y."""
    site = Site(world)
    site.slab(-5, -5, 5, 5)
    edges = [-5, *(y + side for y in doors for side in (-0.6, 0.6)), 5]
    for y0, y1 in zip(edges[::2], edges[1::2], strict=True):
        site.slab(-0.1, y0, 0.1, y1, 2, 2)
    return site.open()


def test_a_trip_ends_once_at_its_goal_and_so_does_its_movers_path(world):
    site = rooms(world)
    walker = site.person(-3, 3, 0)
    arrived, trip = readings.record(walker.arrived), site.send(walker, (3, 3, 0))
    assert (trip.state, trip.reason, walker.is_moving()) == ("moving", None, True)
    site.finish(7)
    trip.cancel()
    world.run(1)
    assert (trip.state, site.ends, arrived, walker.is_moving()) == ("arrived", [[True]], [True], False)
    assert walker.get_position() == pytest.approx((3, 3, 0), abs=0.1)


@pytest.mark.parametrize(
    ("goal", "words"),
    [((9, 0, 0), "m off the navmesh"), ((3, 3, 2), "m off the navmesh"), ((3, 0, 0), "no route")],
)
@pytest.mark.parametrize("in_tick", [False, True])
def test_a_goal_that_cannot_be_reached_fails_on_the_next_tick(world, goal, words, in_tick):
    site = rooms(world, doors=())
    walker = site.person(-3, 0, 0)
    world.step(5)
    if in_tick:
        world.heartbeat.once(lambda dt: site.send(walker, goal))
        world.step()
    else:
        site.send(walker, goal)
    assert site.ends == [[]]
    world.step()
    assert (site.ends, site.trips[0].state, words in site.trips[0].reason) == ([[False]], "failed", True)


def test_it_waits_for_a_door_and_goes_round_one_that_stays_shut(world):
    site = rooms(world, doors=(-3, 3))
    near, far = (bodies.deck(world, (0.1, 1.3, 2), (0.2, y, 4.5)) for y in (-3, 3))
    for door in (near, far):
        site.navigator.add_obstacle(door)
    trip = site.send(walker := site.person(-4, -3, 0), (3, -3, 0))
    world.run(1)
    for door in (near, far):
        door.teleport(door.get_pivot() - (0, 0, 2.5))
    world.run(3)
    assert (trip.state, trip.reason) == ("waiting", "an obstacle shuts the way")
    far.teleport(far.get_pivot() + (0, 0, 2.5))
    assert world.run_until(lambda: walker.get_position()[0] > 0, 8)
    assert walker.get_position()[1] > 2.5
    site.finish(8)


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize("doors", [(0,), (0, 3)])
def test_a_crate_in_the_doorway(world, doors, known):
    site = rooms(world, doors)
    crate = bodies.box(world, (0.8, 0.8, 0.8), (0, 0, 0.4), mass=900)
    if known:
        site.navigator.add_obstacle(crate)
    trip = site.send(site.person(-3, 0, 0), (3, 0, 0))
    if len(doors) == 1:
        world.run(5)
        assert (trip.state, trip.reason) == ("waiting", "an obstacle shuts the way")
        p.removeBody(crate, world.client)
    site.finish(12)


def test_one_who_has_arrived_steps_aside_and_goes_back(world):
    site = rooms(world)
    site.send(porter := site.person(-2, 0, 0), (0, 0, 0))
    site.finish(3)
    site.send(site.person(-3, 0, 0), (3, 0, 0))
    site.finish(10)
    world.run(5)
    assert math.dist(porter.get_position(), (0, 0, 0)) < 0.3


def test_people_and_huskies_keep_clear_of_each_other(world):
    site = Site(world)
    site.slab(-7, -7, 7, 7)
    site.open()
    huskies = [site.husky(-5, 0, 0), site.husky(0, 5, 0), site.husky(5, 0.2, 0)]
    for mover in huskies + [site.person(4 * math.cos(a), 4 * math.sin(a), 0) for a in 0.5 + np.arange(6)]:
        site.send(mover, -mover.get_position() * (1, 1, 0))
    body_ids, touches = [site.body_of(mover) for mover in site.movers], []
    world.stepped.connect(
        lambda dt: touches.extend(
            c for c in p.getContactPoints(physicsClientId=world.client) if c[9] and min(c[1:3]) in body_ids
        )
    )
    site.finish(30)
    assert touches == []


def test_a_car_takes_a_trip(world):
    site = Site(world)
    site.slab(-9, -9, 9, 9)
    site.slab(-0.2, -9, 0.2, 2, 1, 1)
    car = bm.Vehicle(world, world.load_urdf("car.urdf", (-5, -4, 0.16)), can_reverse=True)
    site.open().send(car, (5, -4, 0))
    site.finish(30)


@pytest.mark.parametrize(
    ("mishap", "words"),
    [
        (lambda site: site.trips[0].cancel(), "cancelled"),
        (lambda site: site.send(site.movers[0], (-3, 3, 0)), "replaced"),
        (lambda site: site.movers[0].stop(), "another order"),
        (lambda site: site.movers[0].follow([(-3, 3, 0)]), "another order"),
        (lambda site: site.movers[0].destroy(), "destroyed"),
        (lambda site: site.navigator.destroy(), "Navigator was destroyed"),
        (lambda site: site.world.clear_controllers(), "destroyed"),
        (lambda site: site.movers.pop().agent.teleport((30, 0, 0)), "off the navmesh"),
    ],
)
def test_a_trip_that_is_ended_says_why(world, mishap, words):
    site = rooms(world)
    trip = site.send(walker := site.person(-4, 0, 0), (4, 0, 0))
    world.run(1)
    mishap(site)
    world.run(3)
    assert (trip.state, site.ends[0], words in trip.reason) == ("failed", [False], True)
    assert walker.get_position()[0] < -2.4 or words == "off the navmesh"


def test_a_body_that_is_removed_fails_its_trip_alone(world):
    site = rooms(world)
    trips = [site.send(site.person(-3, y, 0), (3, y, 0)) for y in (0, 1)]
    world.run(1)
    p.removeBody(site.body_of(site.movers.pop(0)), world.client)
    with pytest.raises(bm.StaleBodyError):
        world.step()
    world.run(6)
    assert [trip.state for trip in trips] == ["failed", "arrived"]


def test_one_who_is_put_elsewhere_plans_again(world):
    site = building(world).open()
    site.send(walker := site.person(-6, 0, 0), (-3, 0, 3))
    world.run(1)
    walker.agent.teleport((-5, 4, 6))
    site.finish(25)


def test_a_handler_may_send_it_on(world):
    site = rooms(world)
    walker = site.person(-1, 0, 0)
    site.send(walker, (1, 0, 0)).arrived.connect(lambda _: site.send(walker, (-1, 0, 0)))
    site.finish(5)
    assert len(site.trips) == 2


def lift_ride(world, until, **options):
    site = building(world, **options).open()
    trip = site.send(walker := site.person(-3, 0, 0), (-3, 0, 6))
    assert world.run_until(lambda: until(walker.get_position()), 10)
    return site, trip, site.platforms[0]


def test_a_paused_lift_is_waited_for(world):
    site, trip, lift = lift_ride(world, lambda at: at[2] > 1)
    lift.pause()
    world.run(4)
    assert (trip.state, trip.reason) == ("waiting", f"the lift (body {lift.body.id}) is halted")
    lift.resume()
    site.finish(12)


def test_a_lift_that_is_destroyed_on_the_way_fails_its_riders(world):
    _, trip, lift = lift_ride(world, lambda at: at[2] > 1)
    lift.destroy()
    world.run(2)
    assert (trip.state, "destroyed between stops" in trip.reason) == ("failed", True)


@pytest.mark.sweep(1)
@pytest.mark.parametrize(("mishap", "x"), [("pause", 0.6), ("destroy", -2)])
def test_the_other_lift_is_taken(world, mishap, x):
    site, _, lift = lift_ride(world, lambda at: at[0] > x, lifts=(0, 4))
    getattr(lift, mishap)()
    site.finish(25)


@pytest.mark.sweep(2)
@pytest.mark.parametrize("x", [-0.25, -0.1, 0.2])
def test_a_lift_that_leaves_early(world, x):
    site, _, lift = lift_ride(world, lambda at: at[0] > x)
    lift.go_to(1)
    site.finish(30)


def test_one_who_is_cancelled_on_the_threshold_steps_clear(world):
    site, trip, _ = lift_ride(world, lambda at: at[0] > -0.1)
    trip.cancel()
    world.run(4)
    assert site.movers[0].get_position()[0] > 0.5
    site.ends.clear()
    site.send(site.movers[0], (-3, 0, 3))
    site.finish(12)


def test_all_sorts_of_mishaps_and_an_exact_replay():
    reasons = disturbed_trips.play(seed=3)
    assert reasons and all(any(word in reason for word in disturbed_trips.EXPECTED) for reason in reasons)
