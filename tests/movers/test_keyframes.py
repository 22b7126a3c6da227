import pickle

import numpy as np
import pytest
from scenes import bodies, readings

import bulletmovers as bm
from bulletmovers import CFrame

KEYS = {0: (0, 0, 0), 2: (0, 0, 3), 5: (0, 0, 3), 6: CFrame.angles(0, 0, 1) + (1, 0, 3)}


def square(share):
    return share * share


@pytest.mark.parametrize(("easing", "way"), [("smooth", 0.103515625), ("linear", 0.25), (square, 0.0625)])
def test_it_goes_from_key_to_key_and_never_overshoots(easing, way):
    motion = pickle.loads(pickle.dumps(bm.Keyframes(KEYS, easing=easing)))
    heights = np.array([motion(t).position[2] for t in np.linspace(-1, 7, 801)])
    assert (heights.min(), heights.max(), motion.duration) == (0, 3, 6)
    assert (heights[300:] == 3).all()
    assert motion(5.25).is_close(CFrame.angles(0, 0, way) + (way, 0, 3))
    for t in (0.7, 5.4):
        before, at, after = (motion(t + step).position for step in (-1e-4, 0, 1e-4))
        assert motion.velocity(t) == pytest.approx((after - before) / 2e-4, abs=1e-5)
        assert motion.acceleration(t) == pytest.approx((after - 2 * at + before) / 1e-8, abs=1e-4)
    assert motion.angular_velocity(5.4) == pytest.approx((0, 0, motion.velocity(5.4)[0]))


def test_smooth_is_at_rest_with_no_acceleration_at_each_key():
    motion = bm.Keyframes(KEYS)
    assert not np.any([(motion.velocity(t), motion.acceleration(t)) for t in KEYS])


def test_points_keep_the_decks_orientation(world):
    (deck := bodies.deck(world)).teleport(turned := CFrame.angles(0, 0, 1))
    bm.Playback(deck, bm.Keyframes({1: (0, 0, 0), 2: (1, 0, 0)}))
    world.run(2.1)
    assert readings.pose(world, deck.id).is_close(turned + (1, 0, 0))


def test_many_are_batched_and_match_one(world, monkeypatch):
    motion = bm.Keyframes(KEYS)
    decks = [bodies.deck(world) for _ in range(6)]
    for deck in decks:
        bm.Playback(deck, motion)
    ticks, tick = [], bm.Playback.tick
    monkeypatch.setattr(bm.Playback, "tick", lambda self, dt: ticks.append(tick(self, dt)))
    for _ in range(15):
        world.step(24)
        assert readings.pose(world, decks[-1].id).is_close(motion(world.time), 1e-9)
    assert len(ticks) < 0.1 * 6 * 360


@pytest.mark.parametrize(
    ("keys", "easing", "message"),
    [
        ({}, "smooth", "from 1 to 100,000"),
        ({-1: (0, 0, 0)}, "smooth", "a time in keys must not be negative"),
        ({0: (0, 0)}, "smooth", r"keys\[0\] must be a sequence of 3"),
        (KEYS, "bounce", "easing must be one of"),
        (KEYS, lambda share: 1.2 * share, "easing must lead from 0 to 1"),
    ],
)
def test_bad_keys_are_refused(keys, easing, message):
    with pytest.raises(ValueError, match=message):
        bm.Keyframes(keys, easing=easing)
