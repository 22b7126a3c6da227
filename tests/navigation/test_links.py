"""Doors, lift doors, jumps, ladders, links of the user's own, and areas."""

import json
import math

import numpy as np
import pybullet as p
import pytest
import shapely
from scenes import bodies, readings
from scenes.floor_plans import sliding_door
from scenes.lifts_and_ferries import Site

import bulletmovers as bm


def rooms(world, doors=(0,), width=1.6):
    site = Site(world)
    site.slab(-7, -5, 7, 5)
    edges = [-5, *(y + side * width / 2 for y in doors for side in (-1, 1)), 5]
    for y0, y1 in zip(edges[::2], edges[1::2], strict=True):
        site.slab(-0.1, y0, 0.1, y1, 2, 2)
    return site.open()


def door_in(site, y=0, width=1.6, **options):
    door = sliding_door(site.world, (0.06, width, 2), (0, y, 1.01), (0, width + 0.05, 0), **options)
    site.navigator.add_door(door)
    return door


def touches_of(world, *platforms):
    touches = []
    world.stepped.connect(
        lambda dt: touches.extend(
            c[2]
            for each in platforms
            for c in p.getContactPoints(each.body.id, physicsClientId=world.client)
            if c[9]
        )
    )
    return touches


def test_a_door_opens_for_people_and_a_husky_in_both_directions_and_shuts_again(world):
    site = rooms(world)
    door = door_in(site)
    touches = touches_of(world, door)
    for side in (-1, 1):
        for y in (-2, 2):
            site.send(site.person(5 * side, y, 0), (-5 * side, -y, 0))
    site.send(site.husky(-5, 0, 0), (4, 0, 0))
    world.run(0.5)
    assert door.current_stop == 0
    site.finish(30)
    world.run(2)
    assert (door.current_stop, touches) == (0, [])


def test_a_door_never_shuts_on_one_who_stands_in_it(world):
    site = rooms(world)
    door = door_in(site)
    site.send(porter := site.person(-2, 0, 0), (0, 0, 0))
    site.finish(5)
    world.run(3)
    assert door.current_stop == 1
    site.send(porter, (2, 0, 0))
    world.run(4)
    assert door.current_stop == 0


def test_a_door_that_is_stuck_is_gone_round_or_explained(world):
    site = rooms(world, doors=(-3, 2))
    near, far = door_in(site, -3), door_in(site, 2)
    near.pause(), far.pause()
    trip = site.send(walker := site.person(-4, -3, 0), (3, -3, 0))
    world.run(14)
    assert f"let the door (body {near.body.id}) move again" in trip.reason
    assert walker.get_position()[0] > -1
    far.resume()
    site.finish(15)


def test_a_slow_door_is_dearer_than_a_detour(world):
    site = rooms(world, doors=(-3, 2))
    slow = door_in(site, -3, speed=0.1)
    site.send(site.person(-4, -3, 0), (3, -3, 0))
    site.finish(12)
    assert slow.current_stop == 0


def lift_with_doors(world):
    site = Site(world)
    for z in (0, 3):
        site.slab(-7, -4, 0, 4, z)
    lift = site.platform([(1.55, 0, 0), (1.55, 0, 3)], mode="call")
    site.navigator = bm.Navigator(world, bm.bake_navmesh(world))
    cabin = sliding_door(world, (0.06, 3, 2), (0.1, 0, 1.01), (0, 3, 0), relative_to=lift.body)
    halls = [sliding_door(world, (0.06, 3, 2), (-0.05, 0, z + 1.01), (0, 3, 0)) for z in (0, 3)]
    site.navigator.add_carrier(lift, doors={stop: [cabin, halls[stop]] for stop in (0, 1)})
    return site, lift, cabin, halls


@pytest.mark.sweep(0)
@pytest.mark.parametrize("husky", [False, True])
def test_a_lift_moves_only_with_its_doors_shut_and_opens_them_only_where_it_stands(world, husky):
    site, lift, cabin, halls = lift_with_doors(world)
    touches = touches_of(world, cabin, *halls)

    def interlock(dt):
        assert lift.current_stop is not None or cabin.current_stop == 0
        assert all(hall.current_stop == 0 or lift.current_stop == stop for stop, hall in enumerate(halls))

    world.stepped.connect(interlock)
    for z in (0, 3):
        site.send(site.person(-3, 2, z), (-4, -2, 3 - z))
    if husky:
        site.send(site.husky(-5, 0, 0), (-5, 1, 3))
    site.finish(60)
    world.run(3)
    assert ([door.current_stop for door in (cabin, *halls)], touches) == ([0, 0, 0], [])


def ledges(world, gap, height):
    site = Site(world)
    site.slab(-6, -3, 0, 3, height, 0.2 + max(0, height))
    site.slab(gap, -3, gap + 6, 3)
    site.watching.disconnect()  # here they are meant to fall
    return site.open()


@pytest.mark.parametrize(
    ("gap", "height"), [(1.5, 0), (1, 3), (0, 2), (1, -1)], ids=["level", "drop", "steep", "up"]
)
def test_a_jump_is_ballistic_and_lands_at_its_end(world, gap, height):
    site, end = ledges(world, gap, height), (gap + 0.5, 1, 0)
    site.navigator.add_link((0, 0, height), end)
    site.send(walker := site.person(-3, 0, height), (gap + 3, 0, 0))
    agent, flight = walker.agent, []
    assert world.run_until(lambda: world.time > 0.1 and agent.ground is None, 5)
    while agent.ground is None:
        flight.append(readings.velocity(world, agent.body_id))
        world.step()
    assert np.diff(flight, axis=0) / readings.DT == pytest.approx(
        np.tile((0, 0, -readings.G), (len(flight) - 1, 1)), abs=1e-6
    )
    assert math.dist(agent.position, end) < 0.3
    site.finish(5)
    assert agent.air_friction is None


@pytest.mark.sweep(0)
@pytest.mark.parametrize(("how", "gap", "height"), [("jump", 1.5, 0), ("climb", 0, 2.5)])
def test_they_cross_one_at_a_time_in_both_directions(world, how, gap, height):
    site = ledges(world, gap, height)
    site.navigator.add_link((-0.3, 0, height), (gap + 0.3, 0, 0), how=how)
    for y in (-1, 1):
        site.send(site.person(-3, y, height), (gap + 3, y, 0))
        site.send(site.person(gap + 3, y, 0), (-3, y, height))
    site.send(idler := site.person(gap + 0.4, 0, 0), (gap + 0.4, 0, 0))
    world.run(0.2)
    in_the_air = []
    world.stepped.connect(
        lambda dt: in_the_air.append(sum(each.agent.ground is None for each in site.movers))
    )
    site.finish(40)
    world.run(4)
    assert max(in_the_air) == 1
    assert math.dist(idler.get_position(), (gap + 0.4, 0, 0)) < 0.3


def test_a_ladder_goes_straight_up_and_then_across(world):
    site = ledges(world, 0, 3)
    site.navigator.add_link((0.4, 0, 0), (-0.5, 0, 3), how="climb")
    site.send(walker := site.person(3, 0, 0), (-3, 0, 3))
    track = readings.track(world, walker.agent.body_id, 2200) - (0, 0, 0.6275)
    rungs = track[(track[:, 2] > 0.5) & (track[:, 2] < 2.8)]
    assert np.ptp(rungs[:, :2], axis=0).max() < 0.03
    assert site.ends == [[True]]


def test_a_drop_leads_one_way_and_a_vehicle_takes_no_jump(world):
    site = ledges(world, 1, 2)
    site.navigator.add_link((0, 0, 2), (1.5, 0, 0), both_ways=False)
    up, husky = site.send(site.person(3, 0, 0), (-3, 0, 2)), site.send(site.husky(-3, 0, 2), (4, 0, 0))
    world.step()
    assert (up.state, husky.state) == ("failed", "failed")
    assert "no route leads to the goal: a vehicle cannot take the jump from (0, 0, 2)" in husky.reason


@pytest.mark.sweep(1)
@pytest.mark.parametrize("kind", ["teleport", "follow", "husky"])
def test_a_function_takes_it_across(world, kind):
    site, calls = ledges(world, 2, 0), []
    site.slab(0, -1, 2, 1)  # a bridge that the mesh does not have

    def across(mover, start, end):
        calls.append((mover, tuple(start), tuple(end)))
        mover.teleport(end) if kind == "teleport" else mover.follow([end])

    site.navigator.add_link((-0.8, 0, 0), (2.8, 0, 0), how=across)
    site.wide = bm.bake_navmesh(world, [0, 1], agent_radius=0.65, step_height=0.1)
    site.send(mover := (site.husky if kind == "husky" else site.person)(-3, 0, 0), (6, 1, 0))
    site.finish(20)
    assert calls == [(mover, (-0.8, 0, 0), (2.8, 0, 0))]
    assert math.dist(mover.get_position(), (6, 1, 0)) < 0.3


def test_a_link_that_leads_nowhere_is_explained(world):
    site = ledges(world, 2, 0)
    site.navigator.add_link((-0.5, 0, 0), (2.5, 0, 0), how=lambda mover, start, end: None)
    idle = site.send(site.person(-1, 0, 0), (5, 0, 0))
    world.run(17)
    assert "the link's function must bring it to (2.5, 0, 0)" in idle.reason


def test_a_jump_that_a_wall_stops_is_not_tried_for_ever(world):
    site = ledges(world, 2, 0)
    site.slab(-0.1, -3, 0, 3, 3, 3)  # a wall that the mesh does not have
    site.navigator.add_link((-0.5, 2, 0), (2.5, 2, 0))
    thwarted = site.send(site.person(-1, 2, 0), (5, 2, 0))
    world.run(4)
    assert "the jump from (-0.5, 2, 0) has failed to take it across" in thwarted.reason
    assert site.movers[0].get_position()[0] < 0


def test_disabling_a_link_makes_it_plan_again(world):
    site = ledges(world, 1.5, 0)
    near, far = (site.navigator.add_link((-0.3, y, 0), (1.8, y, 0)) for y in (-2, 2))
    trip = site.send(walker := site.person(-5, -2, 0), (4, -2, 0))
    world.run(1)
    near.enabled = far.enabled = False
    world.run(13)
    assert (
        trip.reason == "the jump from (-0.3, -2, 0) is disabled; set its enabled to True, or add another way"
    )
    far.enabled = True
    assert world.run_until(lambda: walker.get_position()[0] > 0.7, 8)
    assert walker.get_position()[1] > 1.7
    site.finish(8)


def walked(world, site, walker, cost_at):
    cost, last = 0.0, walker.get_position()
    while not all(site.ends):
        world.step(6)
        here = walker.get_position()
        cost, last = cost + math.dist(here, last) * cost_at(here), here
    return cost


@pytest.mark.sweep(1)
@pytest.mark.parametrize("cost", [1.2, 2, 5, math.inf])
@pytest.mark.parametrize(("start", "goal"), [((-6, 0), (6, 0)), ((-6, -3), (5, 3))], ids=["square", "slant"])
def test_a_route_is_within_a_tenth_of_the_cheapest(world, cost, start, goal):
    """The cheapest way bends only on the area's outline, so all pairs of points there are tried."""
    site = Site(world)
    site.slab(-8, -8, 8, 8)
    site.open().navigator.add_area(bm.Zone(world, (4, 8, 2), (0, 0, 1)), cost=cost)
    site.send(walker := site.person(*start, 0), (*goal, 0))
    paid = walked(world, site, walker, lambda at: cost if abs(at[0]) < 2 and abs(at[1]) < 4 else 1)
    a, b = np.meshgrid(np.linspace(-4, 4, 161), np.linspace(-4, 4, 161))
    across = np.hypot(4, a - b) * np.where((a == b) & (np.abs(a) == 4), 1, cost)
    cheapest = (np.hypot(start[0] + 2, start[1] - a) + across + np.hypot(goal[0] - 2, goal[1] - b)).min()
    assert 0.98 * cheapest < paid < 1.1 * cheapest


def test_moving_an_area_makes_it_plan_again(world):
    site = rooms(world, doors=(-3, 3))
    zone = bm.Zone(world, (1, 2, 2), (0, 3, 1))
    site.navigator.add_area(zone, cost=math.inf)
    entered = readings.record(zone.entered)
    site.send(walker := site.person(-6, -1, 0), (5, -1, 0))
    world.run(1)
    zone.cframe = bm.CFrame((0, -3, 1))
    assert world.run_until(lambda: walker.get_position()[0] > 0, 9)
    assert (walker.get_position()[1] > 2, entered) == (True, [])


def test_one_that_is_in_a_forbidden_area_leaves_it_and_waits_for_the_way_to_open(world):
    site = rooms(world)
    site.navigator.add_area(zone := bm.Zone(world, (6, 6, 2), (0, 0, 1)), cost=math.inf)
    trip = site.send(walker := site.person(-1, 0, 0), (6, 0, 0))
    world.run(5)
    assert (trip.reason, zone.bodies()) == ("a forbidden area shuts the way", [])
    assert walker.get_position()[0] < -3
    zone.destroy()
    site.finish(9)


def test_bad_links_doors_and_areas_are_refused(world):
    site = rooms(world)
    navigator, leaf = site.navigator, bodies.deck(world, (0.1, 1, 1), (0, 0, 2))
    with pytest.raises(ValueError, match=r"end is 3\.\d+ m off the navmesh"):
        navigator.add_link((-1, 0, 0), (10, 0, 0))
    with pytest.raises(ValueError, match="cost must be 1 or more"):
        navigator.add_area(bm.Zone(world, (1, 1, 1), (0, 0, 0)), cost=0.5)
    with pytest.raises(ValueError, match="must have mode='call'"):
        navigator.add_door(bm.MovingPlatform(leaf, [(0, 0, 1), (0, 1, 1)]))
    with pytest.raises(bm.BulletMoversError, match="is a carrier or a door already"):
        navigator.add_door(door_in(site))


class Ship:
    """A deck at sea, with a bridge that has a hoist and a drop, a cabin with a door, and a crate."""

    def __init__(self, world, ashore=False):
        self.world, self.body = world, bodies.deck(world, (16, 8, 0.2))
        fixed = [((4, 8, 0.2), (6, 0, 2.4)), ((0.2, 3.3, 2), (-3, 2.35, 1)), ((0.2, 3.3, 2), (-3, -2.35, 1))]
        parts = [world.add_box(size, at, mass=0) for size, at in fixed]
        mesh = bm.bake_navmesh(world, [self.body, *parts]).attached_to(self.body)
        for part in parts:
            bm.Weld(world, self.body, part)
        cage = bodies.deck(world, (2, 2, 0.1), (2.95, 2, 0.11))
        hoist = bm.MovingPlatform(
            cage, [(2.95, 2, 0.06), (2.95, 2, 2.45)], mode="call", relative_to=self.body
        )
        self.navigator = bm.Navigator(world, mesh)
        self.navigator.add_carrier(hoist)
        self.navigator.add_door(
            sliding_door(world, (0.06, 1.4, 2), (-3, 0, 1.01), (0, 1.45, 0), relative_to=self.body)
        )
        self.navigator.add_link((4, -2, 2.5), (2.5, -2, 0), both_ways=False)
        self.navigator.add_obstacle(world.add_box((0.8, 0.8, 0.8), (0, 0, 0.4), mass=300))
        self.walkers = [bm.AgentMover(bm.MovementAgent(world, at)) for at in ((-6, 1, 0), (6, 0, 2.5))]
        self.rest = self.body.get_pivot()
        bm.Playback(self.body, lambda t: swell(t) * self.rest)

    def send(self):
        self.goals = (6, -1, 2.5), (-6, -2, 0)
        return [
            self.navigator.send(w, self.frame() * goal)
            for w, goal in zip(self.walkers, self.goals, strict=True)
        ]

    def frame(self):
        return self.body.get_pivot() * self.rest.inverse()

    def places(self):
        return np.array([self.frame().point_to_object_space(each.get_position()) for each in self.walkers])


def swell(t):
    s = [1 - math.cos(rate * t) for rate in (0.3, 0.25, 0.9, 0.8, 0.6, 0.2)]
    return bm.CFrame.from_orientation(0.05 * s[3], 0.03 * s[4], 0.8 * s[5]) + (6 * s[0], 3 * s[1], 0.5 * s[2])


@pytest.mark.sweep(0)
def test_it_all_works_on_a_deck_that_moves_in_six_axes(world):
    ship = Ship(world)
    world.run(2)
    trips = ship.send()
    assert world.run_until(lambda: all(trip.state == "arrived" for trip in trips), 30), trips
    world.run(1)
    assert ship.places() == pytest.approx(np.array(ship.goals), abs=0.15)
    with pytest.raises(ValueError, match=f"navmesh must be attached to body {ship.body.id}"):
        ship.navigator.send(
            ship.walkers[0], (0, 0, 0), navmesh=bm.Navmesh.from_polygon([(0, 0), (1, 0), (0, 1)])
        )
    with pytest.raises(ValueError, match=f"its MovingPlatform needs relative_to body {ship.body.id}"):
        ship.navigator.add_door(sliding_door(world, (1, 1, 1), (0, 0, 9), (0, 1, 0)))


@pytest.mark.sweep(0)
@pytest.mark.parametrize("seconds", [2.4, 0, 1.2, 7, 9.5], ids=["drop", "sent", "walk", "boarding", "hoist"])
def test_trips_go_on_the_same_in_a_world_that_loads_them(world, seconds):
    first = Ship(world)
    world.run(0.5)
    first.send()
    world.run(seconds)
    with bm.World() as other:
        second = Ship(other)
        other.set_state(json.loads(json.dumps(world.get_state(), allow_nan=False)))
        ends = [[readings.record(walker.arrived) for walker in ship.walkers] for ship in (first, second)]
        for _ in range(5):
            world.run(2), other.run(2)
            assert second.places() == pytest.approx(first.places(), abs=0.02)
        assert ends[0] == ends[1]


@pytest.mark.sweep(0)
def test_a_load_brings_back_the_trip_that_one_holds_and_any_navmesh(world):
    site = rooms(world)
    husky = site.husky(-4, 2, 0)
    trip = site.send(husky, (4, 2, 0))
    world.run(1)
    state = json.loads(json.dumps(world.get_state()))
    trip.cancel()
    later = site.navigator.send(husky, (-4, -3, 0), navmesh=site.wide)
    world.set_state(state)
    assert (trip.state, later.state, site.ends) == ("moving", "failed", [[False]])
    with bm.World() as other:
        twin = rooms(other).husky(-4, 2, 0)
        other.set_state(state)
        world.run(10), other.run(10)
        assert math.dist(twin.get_position(), husky.get_position()) < 0.02
    assert world.run_until(lambda: trip.state == "arrived", 10)


def test_a_correction_keeps_a_trip_that_was_sent_between_inputs(world):
    site = rooms(world)
    player, walker = bm.MovementAgent(world, (-6, 4, 0)), site.person(-3, 0, 0)
    predictor = bm.Predictor(player)
    predictor.apply((0, 0))
    state = player.get_state()
    predictor.apply((0, 0))
    trip = site.send(walker, (-1, 0, 0))
    predictor.apply((0, 0))
    state["position"][0] += 0.1
    predictor.reconcile(0, state)
    assert trip.state == "moving"
    site.finish(3)


def test_the_way_among_many_dear_areas_is_nearly_the_shortest_that_avoids_them():
    random, outline = np.random.default_rng(1), shapely.box(-20, -20, 20, 20)
    places = [(x, y) + random.uniform(-1, 1, 2) for x in range(-15, 16, 5) for y in range(-15, 16, 5)]
    clear = outline.difference(shapely.union_all([shapely.box(*(at - 1.3), *(at + 1.3)) for at in places]))
    shortest = bm.Navmesh.from_polygon(clear).find_path((-19, -18, 0), (19, 17, 0))
    with bm.World(time_step=1 / 30) as world:
        bodies.ground(world)
        navigator = bm.Navigator(world, bm.Navmesh.from_polygon(outline))
        for at in places:
            navigator.add_area(bm.Zone(world, (2.6, 2.6, 2), (*at, 1)), cost=50)
        agent = bm.MovementAgent(world, (-19, -18, 0))
        trip = navigator.send(bm.AgentMover(agent, speed=4), (19, 17, 0))
        track = readings.track(world, agent.body_id, 30 * 16)
        assert trip.state == "arrived"
    lengths = [np.linalg.norm(np.diff(line[:, :2], axis=0), axis=1).sum() for line in (track, shortest)]
    assert lengths[0] == pytest.approx(lengths[1], rel=0.04)
