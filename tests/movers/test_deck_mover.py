"""A new mover is its options, its progress and `_next_motion`. DeckMover gives it all the rest."""

import json
import math

import pytest
from scenes import bodies, readings

import bulletmovers as bm
from bulletmovers.core import checks
from bulletmovers.core.pose import NO_TWIST
from bulletmovers.core.stored import Count, stored
from bulletmovers.movers.deck_mover import DeckMover
from bulletmovers.movers.primitives import Leg
from bulletmovers.movers.profile import Limits
from bulletmovers.world.options import declared, option, signal


@declared
class Stairs(DeckMover):
    """Takes a deck up by steps of one height, each from rest to rest."""

    __module__ = "bulletmovers.movers.deck_mover"  # as if it were one of the library's

    rise: float = option(checks.positive, default=0.25)
    _climbed: Count = stored(0)
    _motion: Leg | None = stored(None, "leg")
    landed: bm.Signal = signal()

    def _next_motion(self):
        if self._motion is not None:
            return self._motion
        (x, y, z), turn = start = self._handle.pose()
        return Leg(
            start, ((x, y, z + self.rise), turn), Limits(1.0, 1.0, 1.0, None), NO_TWIST, math.inf, NO_TWIST
        )

    def _motion_ended(self):
        self._motion, self._climbed = None, self._climbed + 1
        self.landed.fire(self._climbed)


def build(world):
    ship = bodies.deck(world, at=(0, 50, 0))
    bm.Spinner(ship, (0, 0, 0.001))
    decks = [bodies.deck(world, at=(9 * number, 0, 0)) for number in range(5)]
    return [Stairs(deck, relative_to=ship if deck is decks[0] else None) for deck in decks]


def poses(world, movers):
    return [readings.pose(world, mover.body.id) for mover in movers]


def test_it_is_forecast_batched_and_carried(world):
    movers = build(world)
    landings = readings.record(movers[0].landed)
    world.run(0.5)
    forecasts = [mover.body.forecast(2.5) for mover in movers]
    assert (landings, len(world._subsystems.poses._batch.decks())) == ([], 4)
    world.run(2.5)
    assert all(map(bm.CFrame.is_close, poses(world, movers), forecasts))
    assert len(landings) == 3  # a step of 0.25 m takes 1 s at 1 m/s²
    assert poses(world, movers)[0].position == pytest.approx((0.15, 0, -0.1 + 0.75), abs=0.001)


def test_it_is_in_snapshots_and_world_states(world):
    movers = build(world)
    world.run(1.3)
    state, snapshot = json.loads(json.dumps(world.get_state())), world.snapshot()
    assert {key: state["controllers"][1][key] for key in ("rise", "climbed")} == {"rise": 0.25, "climbed": 1}
    world.run(1)
    first = poses(world, movers)
    world.restore(snapshot)
    world.run(1)
    assert poses(world, movers) == first
    with bm.World() as other:
        twins = build(other)
        other.set_state(state)
        other.run(1)
        assert all(map(bm.CFrame.is_close, poses(other, twins), first))
