"""Each option can be read. Setting one takes effect, or says what to do instead."""

import inspect
import math

import numpy as np
import pytest
from scenes import bodies, motions, readings

import bulletmovers as bm
from bulletmovers import CFrame
from bulletmovers.core.checks import VectorLike


def every_controller(world):
    """Each with the options that it was given."""
    decks = [bodies.deck(world, at=(10 * i, 0, 0)) for i in range(5)]
    ghost, noise = bm.CFrameMover(bm.Pivot(), world=world), bm.MoverNoise(bm.Signal())
    car, agent = world.load_urdf("car.urdf"), bm.MovementAgent(world, (0, 0, 0))
    given = {
        bm.MovingPlatform: {"body": decks[0], "stops": [(1, 0, 0), (2, 0, 0)], "mode": "call"},
        bm.CFrameMover: {"target": decks[1], "world": world, "noise": noise},
        bm.Spinner: {"body": decks[2], "angular_velocity": (0, 0, 1), "about": (1, 2, 3)},
        bm.Playback: {"body": decks[3], "motion": motions.lift},
        bm.CurveFollower: {"body": decks[4], "curve": bm.Curve([(0, 0, 0), (1, 0, 0)])},
        bm.DirectlyTo: {"world": world, "target": (1, 2, 3), "vehicle": ghost},
        bm.Weld: {
            "world": world,
            "part0": decks[0],
            "part1": bodies.crate(world),
            "c0": CFrame(),
            "c1": CFrame(),
        },
        bm.Motor6D: {
            "world": world,
            "part0": (car, 1),
            "part1": bodies.crate(world),
            "c0": CFrame(),
            "c1": CFrame(),
        },
        bm.Vehicle: {"world": world, "body_id": car, "wheels": [2, 5], "steering": [], "wheel_radius": 0.2},
        bm.MovementAgent: {"world": world, "position": (1, 2, 0), "navmeshes": []},
        bm.Imu: {"attachment": bm.Attachment(world, car, (0, 0, 0))},
        bm.AgentMover: {"agent": agent},
        bm.Navigator: {"world": world, "navmesh": bm.Navmesh.from_polygon([(0, 0), (1, 0), (0, 1)])},
        bm.Predictor: {"agent": agent},
    }
    for kind, options in given.items():
        bound = inspect.signature(kind).bind(**options)
        bound.apply_defaults()
        yield kind(**options), bound.arguments


def test_every_option_can_be_read_and_set_to_what_it_is(world):
    for controller, options in every_controller(world):
        for name, value in options.items():
            assert np.array_equal(getattr(controller, name), value), (controller, name)
            if not getattr(type(controller), name).is_fixed:
                setattr(controller, name, value)
                assert np.array_equal(getattr(controller, name), value), (controller, name)


def test_no_option_swallows_a_value(world):
    for controller, options in every_controller(world):
        for name in options:
            with pytest.raises((TypeError, ValueError, AttributeError), match=name) as caught:
                setattr(controller, name, object())
            assert caught.type is not AttributeError or "make another" in str(caught.value)


def test_a_subclass_may_keep_its_body_and_add_attributes(world):
    class Shuttle(bm.MovingPlatform):
        def __init__(self, body, stops, speed):
            super().__init__(body, stops, speed=speed, max_acceleration=None)
            self.body, self.world = body, body.world

    deck = bodies.deck(world)
    Shuttle(deck, [(9, 0, -0.1), CFrame()], 2)
    world.run(1)
    assert readings.position(world, deck.id)[0] == pytest.approx(2)


def test_a_platforms_options_take_effect_within_its_limit(world):
    deck = bodies.deck(world)
    platform = bm.MovingPlatform(deck, [(6, 0, -0.1), (0, 0, -0.1)], speed=1, dwell=9)
    world.run(1.5)
    platform.speed, platform.max_acceleration = 2, 4
    points = readings.track(world, deck.id, 720)
    assert (readings.peak(points, 1), readings.peak(points, 2)) == pytest.approx((2, 4))
    assert (platform.current_stop, platform.calls) == (0, [1])
    platform.dwell = 0
    world.step(2)
    assert platform.current_stop is None


def test_a_limit_that_is_lowered_too_late_does_not_jolt(world):
    deck = bodies.deck(world)
    platform = bm.MovingPlatform(deck, [(4, 0, -0.1)], speed=2, max_acceleration=2)
    before = readings.track(world, deck.id, 470)
    platform.max_acceleration = 0.1
    points = np.concatenate([before, readings.track(world, deck.id, 400)[1:]])
    assert readings.peak(points, 2) < 2 + 1e-6
    assert points[:, 0].max() == points[-1, 0] == 4


def test_on_crush_can_be_switched_on(world):
    deck = bodies.deck(world)
    bodies.crate(world)
    bodies.box(world, (4, 4, 1), (0, 0, 1.4))
    bm.MovingPlatform(deck, [(0, 0, 3)], speed=0.5).on_crush = "stop"
    world.run(3)
    assert readings.position(world, deck.id)[2] == pytest.approx(0.4, abs=0.02)


def test_current_stop_and_calls(world):
    deck = bodies.deck(world, at=(0, 0, 0.1))
    lift, seen = bm.MovingPlatform(deck, [(0, 0, 1), (0, 0, 0), (0, 0, 0.5)], mode="call"), []
    lift.go_to(0)
    lift.go_to(2)
    for _ in range(1000):
        seen += [now] if [now := (lift.current_stop, lift.calls)] != seen[-1:] else []
        world.step()
    assert seen == [(1, [0, 2]), (None, [0, 2]), (0, [2]), (None, [2]), (2, [])]
    deck.teleport((5, 5, 5))
    assert lift.current_stop is None


def test_a_cframe_movers_options_take_effect_on_the_path_under_way(world):
    deck = bodies.deck(world, at=(0, 0, 0.1))
    mover = bm.CFrameMover(deck, speed=1)
    mover.follow([(5, 0, 0)])
    world.run(1)
    mover.speed, mover.max_acceleration = 2, 1
    points = readings.track(world, deck.id, 120)
    assert np.diff(points[:, 0])[[0, -1]] * 240 == pytest.approx((1, 1.5), abs=0.005)
    mover.max_acceleration, mover.height_offset, mover.step_distance = None, 1, 0
    world.run(2)
    assert readings.position(world, deck.id) == pytest.approx((5, 0, 1))


def test_spinner_and_playback_options(world):
    spun, played = bodies.deck(world, at=(0, 0, 0.1)), bodies.deck(world, at=(20, 0, 0))
    spinner = bm.Spinner(spun, (0, 0, math.pi))
    playback = bm.Playback(played, bm.Trajectory([0, 0.8], [(20, 0, 0), (20.8, 0, 0)]))
    world.run(1)
    spinner.about, playback.loop = (1, 0, 0), True
    world.run(1)
    assert readings.position(world, spun.id) == pytest.approx((2, 0, 0), abs=1e-9)
    assert readings.position(world, played.id) == pytest.approx((20.2, 0, 0))
    with pytest.raises(ValueError, match="duration"):
        motions.play(bodies.deck(world), motions.lift).loop = True


@pytest.mark.parametrize("ticks", [0, 30, 600])
def test_a_drivers_target_can_be_set_before_during_and_after_a_drive(world, ticks):
    mover = bm.CFrameMover(bm.Pivot(), world=world)
    driver = bm.DirectlyTo(world, (10, 0, 0), 5, vehicle=mover)
    world.step(ticks)
    arrived = readings.record(driver.arrived)
    driver.target = (0, 10, 0)
    world.step(10)
    driver.target_velocity, driver.min_distance = 10, 0.5
    world.run(1.4)
    assert arrived == [True]
    assert np.linalg.norm(mover.get_position() - (0, 10, 0)) == pytest.approx(0.5, abs=0.05)


def test_an_agents_options(world):
    bodies.ground(world)
    agent, steps = bm.MovementAgent(world, (0, 0, 0)), []
    agent.position, agent.rate = (3, 0, 0), 20
    agent.custom_velocity_callback = lambda agent, velocity, given, dt: (steps.append(dt), (1, 0))[1]
    world.run(1)
    assert (steps, agent.position) == ([0.05] * 20, pytest.approx((4, 0, 0), abs=1e-6))


@pytest.mark.parametrize(
    "switch",
    [lambda deck: setattr(deck, "anchor", False), lambda deck: deck.world.kinematic(deck.id, anchor=False)],
)
def test_anchors_can_be_switched_off_later(world, switch):
    deck, crate = bodies.deck(world), bodies.crate(world)
    world.run(0.5)
    switch(deck)
    motions.play(deck, motions.turntable)
    assert readings.max_slip(deck, [crate], 10) > 0.01
    assert not world.kinematic(deck.id).anchor


def test_gravity(world):
    crate = bodies.crate(world)
    world.gravity = (0, 0, -2)
    world.run(1)
    assert readings.velocity(world, crate) == pytest.approx(world.gravity)


def test_a_constructor_shows_the_types_that_it_takes():
    parameters = inspect.signature(bm.Spinner).parameters
    assert list(parameters) == ["body", "angular_velocity", "relative_to", "space", "about"]
    assert (parameters["space"].kind, parameters["space"].default) == (
        inspect.Parameter.KEYWORD_ONLY,
        "local",
    )
    assert (parameters["space"].annotation, parameters["angular_velocity"].annotation) == (str, VectorLike)


def test_from_body_checks_the_options_that_it_passes_on(world):
    crate = bodies.crate(world)
    for name, value in ("radius", 1), ("rate", -1), ("colour", 0):
        with pytest.raises((TypeError, ValueError), match=name):
            bm.MovementAgent.from_body(world, crate, **{name: value})
    assert bm.MovementAgent.from_body(world, crate, friction=0.2).friction == 0.2


def test_a_subclass_may_not_hide_an_option():
    with pytest.raises(TypeError, match="Fast.speed would hide the option"):
        type("Fast", (bm.MovingPlatform,), {"speed": 9, "__module__": __name__})
