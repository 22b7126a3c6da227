"""A forecast comes true, and changes nothing."""

import math

import numpy as np
import pytest
from scenes import bodies, motions, readings
from scenes.driven_decks import DRIVES, lift_with_calls

import bulletmovers as bm
from bulletmovers import CFrame


def check(body, ticks=(0, 1, 2, 50, 333, 700, 1300)):
    world, now = body.world, 0
    forecasts = [body.forecast(count * world.time_step) for count in ticks]
    for count, forecast in zip(ticks, forecasts, strict=True):
        world.step(count - now)
        now = count
        assert readings.pose(world, body.id).is_close(forecast, 1e-6), count


@pytest.mark.sweep(16)
@pytest.mark.parametrize("company", [0, 4], ids=["alone", "batched"])
@pytest.mark.parametrize("name", DRIVES)
def test_it_comes_true(world, name, company):
    for number in range(company):
        bm.Spinner(bodies.deck(world, at=(50 + 10 * number, 0, 0)), (0, 0, 1))
    deck = bodies.deck(world)
    DRIVES[name](deck)
    check(deck, (0, 1, 77))
    check(deck)
    check(deck, (500,))


@pytest.mark.parametrize("name", ["loop", "calls", "spinner", "plan", "laps"])
def test_just_after_someone_moved_the_deck(world, name):
    deck = bodies.deck(world)
    DRIVES[name](deck)
    for move in (deck.teleport, deck.pivot_to):
        world.step(100)
        move(deck.get_pivot() + (0.01, 0.02, 0))
        check(deck, (1, 2, 400))


def test_welds_and_motors_on_a_moving_deck(world):
    deck, arm, tray = (bodies.deck(world, (1, 1, 0.2), (0, 0, z)) for z in range(3))
    DRIVES["loop"](deck)
    bm.Motor6D(world, deck, arm, c0=CFrame((0, 0, 1)), desired_angle=3)
    bm.Weld(world, arm, tray, c0=CFrame((1, 0, 1)))
    world.step(3)
    check(tray)


def test_a_weld_on_a_scripted_link(world):
    machine, tray = bodies.machine(world), bodies.deck(world, (1, 1, 0.2), (1, 0, 2))
    bm.Playback(machine, motions.shuttle, joints=motions.work)
    bm.Weld(world, (machine.id, 2), tray)
    world.step(3)
    check(tray)


def test_it_fires_nothing_and_changes_nothing():
    tracks = []
    for asks in (False, True):
        with bm.World() as world:
            deck = bodies.deck(world)
            stops = readings.record(lift_with_calls(deck).stop_reached)
            world.heartbeat.connect(lambda dt, deck=deck, asks=asks: asks and deck.forecast(9))
            tracks.append((readings.track(world, deck.id, 600).tolist(), stops))
    assert tracks[0] == tracks[1]


def test_a_users_controller_may_tell_its_own(world):
    class Bob(bm.Controller):
        def __init__(self, body):
            super().__init__(body.world, body)
            self.body, self.t = body, 0.0

        def tick(self, dt):
            self.t += dt
            self.body.pivot_to(self.forecast(0))

        def forecast(self, seconds):
            return CFrame((0, 0, math.sin(self.t + seconds)))

    Bob(deck := bodies.deck(world, at=(0, 0, 0.1)))
    check(deck)


def test_otherwise_the_present_twist_continues(world):
    deck = bodies.deck(world, at=(0, 0, 0.1))
    assert deck.forecast(5) == deck.get_pivot()
    world.heartbeat.connect(
        lambda dt: deck.pivot_to(
            CFrame.angles(0, 0, dt) * deck.get_pivot().rotation
            + deck.get_pivot().position
            + np.multiply((1, 0, 2), dt)
        )
    )
    world.step(2)
    check(deck)


def test_a_follower_that_has_ended_is_forecast_a_day_ahead_at_once(world):
    deck = bodies.deck(world)
    bm.CurveFollower(deck, bm.Curve([(0, 0, 0), (1, 0, 0)]))
    assert deck.forecast(86_400).position == pytest.approx((1, 0, 0))
