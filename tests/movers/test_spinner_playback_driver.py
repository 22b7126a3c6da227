import pytest
from scenes import bodies, motions, readings

import bulletmovers as bm
from bulletmovers import CFrame

HOME = CFrame.angles(0.5, 0, 0) + (2, 0, 0)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, HOME * CFrame.angles(0, 0, 3)),
        ({"space": "world"}, CFrame.angles(0, 0, 3) * HOME.rotation + (2, 0, 0)),
        ({"space": "world", "about": (0, 0, 0)}, CFrame.angles(0, 0, 3) * HOME),
        ({"about": (0, 0, 0)}, HOME.rotation * CFrame.angles(0, 0, 3) * HOME.rotation.inverse() * HOME),
    ],
)
def test_spinner(world, options, expected):
    deck = bodies.deck(world)
    deck.teleport(HOME)
    spinner = bm.Spinner(deck, (0, 0, 1), **options)
    for rate in (1, 0, 2, 0):
        spinner.angular_velocity = (0, 0, rate)
        world.run(1)
    assert readings.pose(world, deck.id).is_close(expected)


class Run:
    duration = 1.0

    def __call__(self, t):
        assert 0 <= t <= 1
        return CFrame((10 + 0.2 * t, 0, 0))


def test_playback_starts_with_a_teleport_and_keeps_its_own_time(world):
    deck, crate = bodies.deck(world), bodies.crate(world)
    world.run(0.7)
    playback = bm.Playback(deck, Run())
    finished = readings.record(playback.finished)
    assert readings.position(world, crate) == pytest.approx((11, 0, 0.3), abs=1e-3)
    world.step(239)
    assert finished == []
    world.step()
    assert finished == [()]
    world.run(1)
    assert finished == [()]
    assert readings.position(world, deck.id) == pytest.approx((10.2, 0, 0))


def test_a_loop_jumps_back_with_its_riders(world):
    deck, crate = bodies.deck(world), bodies.crate(world)
    bm.Playback(deck, Run(), loop=True)
    world.run(0.5)
    assert readings.max_slip(deck, [crate], 3) < 0.0005
    assert readings.position(world, deck.id)[0] == pytest.approx(10.1)


def test_a_bad_motion_is_refused_and_leaves_the_body_free(world):
    deck = bodies.deck(world)
    with pytest.raises(ValueError, match="duration"):
        bm.Playback(deck, motions.shuttle, loop=True)
    with pytest.raises(TypeError, match="motion"):
        bm.Playback(deck, lambda t: None)
    bm.Playback(deck, lambda t: (t, 0, 0) if t < 0.1 else (float("nan"), 0, 0))
    with pytest.raises(ValueError, match="motion"):
        world.run(1)
    assert readings.position(world, deck.id)[0] < 0.1


@pytest.fixture
def mover(world):
    return bm.CFrameMover(bm.Pivot(), world=world)


def test_directly_to_starts_on_the_next_tick(world, mover):
    driver = bm.DirectlyTo(world, (12, 0, 0), 3, vehicle=mover)
    assert (driver.path, mover.get_speed()) == ([], 8)
    world.step()
    assert driver.path == bm.straight_line_path((0, 0, 0), (12, 0, 0), 3, overshoot=3)
    assert mover.get_speed() == 3
    world.run_until(lambda: driver.complete, 9)
    assert world.time == pytest.approx(10.5 / 3, abs=0.03)


def test_directly_to_sees_a_pass_between_two_ticks(world):
    mover = bm.CFrameMover(bm.Pivot(), world=world, step_distance=3)
    driver = bm.DirectlyTo(world, (10.2, 0, 0), 240, vehicle=mover, min_distance=0.01)
    arrived = readings.record(driver.arrived)
    world.run(1)
    assert arrived == [True]
    assert 10.2 < mover.get_position()[0] < 12


def test_directly_to_keeps_the_movers_height(world):
    mover = bm.CFrameMover(bm.Pivot(CFrame((0, 0, 1))), world=world, height_offset=1)
    driver = bm.DirectlyTo(world, (5, 0, 0), 5, vehicle=mover)
    while not driver.complete:
        world.step()
        assert mover.get_position()[2] == 1


@pytest.mark.parametrize(
    "interrupt", [lambda m: m.stop(), lambda m: m.follow([(9, 0, 0)]), lambda m: m.destroy()]
)
def test_directly_to_fails_with_its_path(world, mover, interrupt):
    driver = bm.DirectlyTo(world, (9, 0, 0), 5, vehicle=mover)
    arrived = readings.record(driver.arrived)
    world.run(0.5)
    interrupt(mover)
    world.run(3)
    assert (arrived, driver.complete) == ([False], False)


def test_directly_to_is_not_fooled_by_the_paths_that_it_replaces(world, mover):
    mover.follow([(0, 50, 0)])
    mover.arrived.once(lambda _: mover.follow([(0, -50, 0)]))
    arrived = readings.record(bm.DirectlyTo(world, (5, 0, 0), 5, vehicle=mover).arrived)
    world.run(2)
    assert arrived == [True]


def test_directly_to_reset(world, mover):
    driver = bm.DirectlyTo(world, (0.5, 0, 0), 5, vehicle=mover)
    arrived = readings.record(driver.arrived)
    world.step()
    assert driver.complete
    driver.reset((0, 50, 0))
    world.run(0.5)
    assert not driver.complete
    driver.reset((-5, 0, 0))
    assert not mover.is_moving()
    world.run(2)
    assert (arrived, driver.complete) == ([True, True], True)


def test_directly_to_needs_a_vehicle(world):
    with pytest.raises(bm.BulletMoversError, match="world.player"):
        bm.DirectlyTo(world, (1, 0, 0))
