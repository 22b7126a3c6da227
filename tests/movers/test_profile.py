import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bulletmovers.movers.profile import SpeedProfile

sizes = st.floats(0.01, 20)


@given(sizes, sizes, sizes)
def test_from_rest_it_takes_the_textbook_time(distance, top, limit):
    expected = distance / top + top / limit if distance > top**2 / limit else 2 * math.sqrt(distance / limit)
    assert SpeedProfile.fastest(distance, 0, top, limit).duration == pytest.approx(expected)


@given(sizes, sizes, sizes, sizes)
def test_from_any_speed_it_is_smooth_and_ends_at_rest_on_the_spot(distance, speed, top, limit):
    profile = SpeedProfile.fastest(distance, speed, top, limit)
    times, dt = np.linspace(0, profile.duration, 200, retstep=True)
    positions, speeds, _ = np.transpose([profile.state_at(t) for t in times])
    left = -positions
    assert profile.sample(times) == pytest.approx(positions, abs=1e-12)
    assert [profile.time_at(position) for position in positions] == pytest.approx(times, abs=1e-6)
    most = max(limit, speed**2 / (2 * distance))
    assert (left[0], speeds[0], left[-1], speeds[-1]) == pytest.approx((distance, speed, 0, 0), abs=1e-8)
    assert speeds.max() <= max(speed, top) + 1e-9
    assert np.abs(np.diff(speeds)).max() <= most * dt + 1e-9
    assert -np.diff(left) == pytest.approx((speeds[1:] + speeds[:-1]) / 2 * dt, abs=most * dt**2)
