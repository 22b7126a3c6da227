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


@pytest.mark.sweep(1)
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


@pytest.mark.sweep(0)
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


@pytest.mark.sweep(0)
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


@pytest.mark.sweep(0)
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


@pytest.mark.sweep(0)
def test_a_paused_lift_is_waited_for(world):
    site, trip, lift = lift_ride(world, lambda at: at[2] > 1)
    lift.pause()
    world.run(4)
    assert (trip.state, trip.reason) == ("waiting", f"the lift (body {lift.body.id}) is halted")
    lift.resume()
    site.finish(12)


@pytest.mark.sweep(0)
def test_a_lift_that_is_destroyed_on_the_way_fails_its_riders(world):
    _, trip, lift = lift_ride(world, lambda at: at[2] > 1)
    lift.destroy()
    world.run(2)
    assert (trip.state, "destroyed between stops" in trip.reason) == ("failed", True)


@pytest.mark.sweep(0)
@pytest.mark.parametrize(("mishap", "x"), [("pause", 0.6), ("destroy", -2)])
def test_the_other_lift_is_taken(world, mishap, x):
    site, _, lift = lift_ride(world, lambda at: at[0] > x, lifts=(0, 4))
    getattr(lift, mishap)()
    site.finish(25)


@pytest.mark.sweep(0)
@pytest.mark.parametrize("x", [-0.25, -0.1, 0.2])
def test_a_lift_that_leaves_early(world, x):
    site, _, lift = lift_ride(world, lambda at: at[0] > x)
    lift.go_to(1)
    site.finish(30)


@pytest.mark.sweep(0)
def test_one_who_is_cancelled_on_the_threshold_steps_clear(world):
    site, trip, _ = lift_ride(world, lambda at: at[0] > -0.1)
    trip.cancel()
    world.run(4)
    assert site.movers[0].get_position()[0] > 0.5
    site.ends.clear()
    site.send(site.movers[0], (-3, 0, 3))
    site.finish(12)


@pytest.mark.sweep(0)
def test_all_sorts_of_mishaps_and_an_exact_replay():
    reasons = disturbed_trips.play(seed=3)
    assert reasons and all(any(word in reason for word in disturbed_trips.EXPECTED) for reason in reasons)


def passage(world, width, length=16):
    site = Site(world)
    site.slab(-length / 2, -1.5, length / 2, 1.5)
    for side in (-1, 1):
        site.slab(
            -length / 2, side * (width / 2 + 0.1) - 0.1, length / 2, side * (width / 2 + 0.1) + 0.1, 2, 2
        )
    return site.open()


@pytest.mark.sweep(1)
@pytest.mark.parametrize("width", [1.0, 1.1, 1.2, 1.4])
def test_it_gets_past_one_who_stands_in_a_passage_and_truly_arrives(world, width):
    site = passage(world, width)
    site.send(idler := site.person(-1, 0.05, 0), (-1, 0.05, 0))
    site.send(walker := site.person(-2.5, 0, 0), (2, 0, 0))
    site.finish(10)
    assert math.dist(walker.get_position(), (2, 0, 0)) < 0.3
    world.run(6)
    assert math.dist(walker.get_position(), (2, 0, 0)) < 0.3  # the other has not pushed its way back
    if width > 1.3:
        assert math.dist(idler.get_position(), (-1, 0.05, 0)) < 0.3


def test_one_in_a_dead_end_comes_out_to_let_another_in_and_then_goes_back(world):
    site = Site(world)
    site.slab(-4, -3, 4, 3)
    for y0, y1 in ((-3, -0.5), (0.5, 3)):
        site.slab(0, y0, 4, y1, 2, 2)
    site.open().send(idler := site.person(2, 0, 0), (2, 0, 0))
    site.send(walker := site.person(-2, 0, 0), (3.6, 0, 0))
    site.finish(15)
    world.run(7)
    assert walker.get_position()[0] > 3.4
    assert math.dist(idler.get_position(), (2, 0, 0)) < 0.3


def test_one_who_cannot_make_way_is_named(world):
    site = passage(world, 1.0, length=4)
    site.send(idler := site.person(1, 0, 0), (1, 0, 0))
    idler.set_speed(0)
    trip = site.send(site.person(-1, 0, 0), (1.6, 0, 0))
    world.run(16)
    assert trip.state == "waiting"
    assert f"body {site.body_of(idler)}" in trip.reason


def test_one_who_is_blocked_waits_near_the_blockage_and_is_told_the_cure(world):
    site = rooms(world)
    site.navigator.add_obstacle(bodies.box(world, (0.6, 0.6, 1), (-2.5, 0, 0.5)))  # which it can go round
    site.navigator.add_obstacle(door := bodies.deck(world, (0.1, 1.3, 2), (0.2, 0, 2)))
    trip = site.send(walker := site.person(-4, 0, 0), (3, 0, 0))
    world.run(14)
    assert walker.get_position()[0] > -1
    assert trip.reason == f"an obstacle shuts the way; move body {door.id}"


def test_no_route_says_what_is_too_small(world):
    site = rooms(world)
    trip = site.send(site.husky(-3, 0, 0), (3, 0, 0))
    world.step()
    assert "doorway there is too small for a navmesh with agent_radius=0.65" in trip.reason
    with bm.World() as other:
        site = Site(other)
        site.slab(-6, -3, 0, 3), site.slab(-6, -3, 0, 3, 3)
        site.platform([(0.6, 0, 0), (0.6, 0, 3)], size=(1.1, 1.1), mode="call")
        trip = site.open().send(site.husky(-3, 0, 0), (-3, 0, 3))
        other.step()
        assert "the lift (body 2) or its landings are too small for a radius of 0.65 m" in trip.reason


@pytest.mark.sweep(0)
def test_a_goal_on_a_deck_fails(world):
    site = building(world).open()
    trips = [site.send(site.person(-3, y, 0), goal) for y, goal in enumerate([(0.5, 0, 0), (1.5, 0, 6)])]
    world.step()
    assert all("the goal is on the lift" in trip.reason for trip in trips)


@pytest.mark.sweep(1)
@pytest.mark.parametrize(
    ("yaw", "reverses", "arrives"),
    [(math.pi, False, True), (0, True, True), (0, False, False)],
    ids=["out", "back", "stuck"],
)
def test_a_vehicle_drives_out_of_a_garage_that_is_too_narrow_for_its_mesh(world, yaw, reverses, arrives):
    site = Site(world)
    site.slab(-6, -4, 4, 4)
    for y0, y1 in ((-4, -0.55), (0.55, 4)):
        site.slab(0, y0, 4, y1, 1, 1)
    body = world.load_urdf("husky/husky.urdf", bm.CFrame.angles(0, 0, yaw) + (2.5, 0, 0))
    trip = site.open().send(bm.Vehicle(world, body, can_reverse=reverses), (-4, 2, 0))
    world.run_until(lambda: site.ends[0], 25)
    assert site.ends == [[arrives]], trip
    assert arrives or "can_reverse=True" in trip.reason


def test_one_who_starts_on_an_edge_between_triangles_has_a_route(world):
    bodies.ground(world)
    mesh = bm.Navmesh.from_triangles([(0, 0, 0), (4, 0, 0), (4, 4, 0), (0, 4, 0)], [(0, 1, 2), (0, 2, 3)])
    navigator = bm.Navigator(world, mesh)
    trips = [
        navigator.send(bm.AgentMover(bm.MovementAgent(world, (x, x, 0))), goal)
        for x, goal in ((1, (3, 1, 0)), (2, (1, 3, 0)))
    ]
    assert world.run_until(lambda: all(trip.state == "arrived" for trip in trips), 4)


@pytest.mark.parametrize("end", ["close", "navigator", "mover"])
@pytest.mark.parametrize("signal", ["trip", "mover"])
def test_a_patrol_hears_of_the_end_and_does_not_raise(world, end, signal):
    site = rooms(world)
    walker, trips = site.person(-3, 0, 0), []

    def patrol(reached=True):
        trips.append(site.navigator.send(walker, (3, 0, 0)))
        if signal == "trip":
            trips[-1].arrived.connect(patrol)

    patrol()
    if signal == "mover":
        walker.arrived.connect(patrol)
    world.run(0.2)
    {"close": world.close, "navigator": site.navigator.destroy, "mover": walker.destroy}[end]()
    if end != "close":
        world.run(0.2)
    assert [trip.state for trip in trips] == ["failed", "failed"]
