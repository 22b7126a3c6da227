"""Trips by lift and ferry."""

import math

import pytest
from scenes import bodies
from scenes.lifts_and_ferries import Site, building, islands

import bulletmovers as bm


@pytest.mark.sweep(0)
def test_four_people_and_two_huskies_reach_the_top_floor(world):
    site = building(world).open()
    for i in range(4):
        site.send(site.person(-6, i - 1.5, 0), (-7, i - 1.5, 6))
    for y in (-4, 4):
        site.send(site.husky(-5, y, 0), (-5, y, 6))
    site.finish(90)
    assert [mover.get_position()[2] for mover in site.movers] == pytest.approx([6] * 6, abs=0.02)


@pytest.mark.sweep(0)
def test_twelve_queue_for_a_lift_for_four(world):
    site = building(world, floors=2).open(capacity=4)
    for i in range(12):
        site.send(site.person(-4 - i // 4, i % 4 - 1.5, 0), (-5 - i // 4, i % 4 - 1.5, 3))
    states = set()
    world.stepped.connect(lambda dt: states.add((site.trips[-1].state, site.trips[-1].reason)))
    site.finish(70)
    assert site.most_aboard == 4
    assert {
        ("riding", None),
        ("waiting", f"it waits for the lift (body {site.platforms[0].body.id})"),
    } < states


@pytest.mark.sweep(0)
def test_up_and_down_at_once(world):
    site = building(world).open()
    for i, (start, goal) in enumerate([(0, 2), (2, 0), (1, 2), (1, 0), (0, 1), (2, 1)]):
        site.send(site.person(-3, i - 2.5, 3 * start), (-4, 2.5 - i, 3 * goal))
    site.finish(90)


@pytest.mark.sweep(0)
def test_each_takes_the_quicker_lift(world):
    site = building(world, lifts=(-4, 4)).open()
    for y in (-5, 5):
        site.send(site.person(-3, y, 0), (-3, y, 6))
    site.finish(20)
    assert [site.rode[lift] for lift in site.platforms] == [{site.body_of(mover)} for mover in site.movers]


def test_a_crowd_shares_two_lifts(world):
    site = building(world, lifts=(-2, 2), floors=2).open(capacity=2)
    for i in range(4):
        site.send(site.person(-3 - i, -2, 0), (-3 - i, -2, 3))
    site.finish(25)
    assert [len(site.rode[lift]) for lift in site.platforms] == [2, 2]


@pytest.mark.sweep(0)
@pytest.mark.parametrize(("speed", "riders"), [(2, 1), (0.1, 0)])
def test_stairs_or_the_lift(world, speed, riders):
    site = building(world, stairs=True, floors=2, speed=speed).open()
    site.send(site.person(-9, -5, 0), (-9, 2, 3))
    site.send(by_the_lift := site.person(-2, 0, 0), (-2, 0, 3))
    site.finish(35)
    assert site.rode[site.platforms[0]] == set([site.body_of(by_the_lift)][:riders])


@pytest.mark.sweep(0)
def test_two_ferries_in_both_directions_are_boarded_only_at_rest(world):
    site = islands(world, 3).open()
    for i in range(3):
        site.send(site.person(-1, i - 1, 0), (33, i - 1, 0))
        site.send(site.person(31, i - 1, 0), (-2, i - 1, 0))
    moving = []
    for ferry in site.platforms:
        for signal in (ferry.body.boarded, ferry.body.left):
            signal.connect(lambda _, ferry=ferry: moving.append(ferry.current_stop is None))
    site.finish(100)
    assert moving == [False] * 24


def test_a_ferry_that_never_rests_is_not_boarded(world):
    site = islands(world, dwell=0.5).open()
    trip = site.send(site.person(0, 0, 0), (16, 0, 0), timeout=15)
    world.run(15.1)
    assert (trip.state, "timed out, as it waits for the ferry" in trip.reason) == ("failed", True)
    assert site.movers[0].get_position()[0] < 2.8


def test_a_cage_that_turns_and_is_open_on_two_sides(world):
    site = Site(world)
    site.slab(-6, -3, -1.05, 3)
    site.slab(-3, 1.05, 3, 6, 4)
    cage = world.kinematic(world.load_urdf("lift_cage.urdf", (0, 0, -0.1)))
    stops = [bm.CFrame((0, 0, -0.1)), bm.CFrame.angles(0, 0, -math.pi / 2) + (0, 0, 3.9)]
    site.platforms.append(bm.MovingPlatform(cage, stops, mode="call"))
    site.open()
    for y in (-2, 2):
        site.send(site.person(-3, y, 0), (y, 4, 4))
    site.finish(25)


@pytest.mark.sweep(0)
def test_one_who_is_sent_from_aboard(world):
    site = building(world).open()
    site.platforms[0].go_to(1)
    site.send(site.person(1.5, 0, 0), (-3, 0, 6))
    site.finish(20)


@pytest.mark.parametrize(("gap", "rise", "wall"), [(0.16, 0, False), (0.05, 0.3, False), (0.05, 0, True)])
def test_a_deck_that_meets_no_second_floor_is_refused(world, gap, rise, wall):
    site = Site(world)
    site.slab(-5, -3, 0, 3)
    site.slab(-5, -3, 0.05 - gap, 3, 3 + rise)
    if wall:
        bodies.box(world, (0.02, 6, 2), (0, 0, 4))
    site.platform([(1.55, 0, 0), (1.55, 0, 3)], mode="call")
    with pytest.raises(bm.BulletMoversError, match="fewer than two of its stops"):
        site.open()


def test_a_gap_of_ten_centimetres_and_a_step_are_crossed(world):
    site = Site(world)
    site.slab(-5, -3, -0.05, 3, 0.2)
    site.slab(-5, -3, -0.05, 3, 2.8)
    site.platform([(1.55, 0, 0), (1.55, 0, 3)], mode="call")
    site.open().send(site.person(-3, 0, 0.2), (-3, 0, 2.8))
    site.finish(15)


@pytest.mark.sweep(0)
def test_a_ferry_that_rests_too_briefly_says_what_dwell_it_needs(world):
    site = islands(world, dwell=0.5).open()
    trip = site.send(site.person(2, 0, 0), (16, 0, 0))
    world.run(11)
    site.platforms[0].dwell = float(
        trip.reason.partition("its dwell of 0.5 s is too brief, so give it ")[2][:-2]
    )
    site.finish(40)


@pytest.mark.sweep(0)
def test_a_lift_waits_for_doors_that_its_user_works(world):
    site = building(world, floors=2).open()
    lift, leaves = site.platforms[0], [bodies.deck(world, (0.1, 3.2, 2), (-0.1, 0, z + 2.02)) for z in (0, 3)]
    for stop, leaf in enumerate(leaves):
        shut = leaf.get_pivot()
        door = bm.MovingPlatform(leaf, [shut, shut + (0, 3.4, 0)], mode="call", max_acceleration=4)
        site.navigator.add_obstacle(leaf)
        world.heartbeat.connect(
            lambda dt, door=door, stop=stop: door.calls or door.go_to(int(lift.current_stop == stop))
        )
    for z in (0, 3):
        site.send(site.person(-3, 0, z), (-4, -2, 3 - z))
    site.finish(40)
