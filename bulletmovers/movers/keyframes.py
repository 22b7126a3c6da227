"""Keyframes: a motion that goes straight from one pose to the next, each at its own time."""

from __future__ import annotations

import bisect
import functools
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.pose import Pose, Quat, Vec

Easing: TypeAlias = Callable[[float], float]

MAX_KEYS = 100_000
_CURVES = {"smooth": np.array([6.0, -15.0, 10.0, 0.0, 0.0, 0.0]), "linear": np.array([1.0, 0.0])}
"""The share of the way as a polynomial in the share of the time, with the highest power first."""
_ROUNDING = 1e-9
_NUDGE = 1e-4  # of an interval, for the derivatives of a user's easing


class Keyframes:
    """A motion that goes straight from key to key. It never overshoots, and holds still between equal keys.

    Call it with a time to get a CFrame, or give it to a `Playback`. It turns the short way, in step with its
    travel. It can be pickled if its easing can.

    Args:
        keys: maps up to 100,000 times (s, from 0) to CFrames or points. A point keeps the orientation of the
            key before. Points at the start have none, or under a Playback that of its deck.
        easing: "smooth" is at rest, with no acceleration, at each key. "linear" keeps a steady speed between
            keys. A function takes the share of the time between two keys to the share of the way, from 0 to
            1.

    Raises:
        ValueError: there are no keys, or the easing function does not lead from 0 to 1 within that range.
    """

    def __init__(self, keys: Mapping[float, CFrame | VectorLike], *, easing: str | Easing = "smooth") -> None:
        if not isinstance(keys, Mapping):
            raise TypeError(f"keys must map times to poses or points, got {checks.show(keys)}")
        if not 0 < len(keys) <= MAX_KEYS:
            raise ValueError(f"keys must have from 1 to {MAX_KEYS:,} items, got {len(keys):,}")
        self._keys = sorted(_checked_key(time, key) for time, key in keys.items())
        self._easing = _checked_easing(easing)
        self._lay_out(pm.NO_TURN)

    @property
    def duration(self) -> float:
        """The time of its last key (s)."""
        return self._keys[-1][0]

    def __call__(self, t: float) -> CFrame:
        """Return the pose at `t` seconds. Before the first key and after the last, it rests."""
        return from_pose(self._pose_at(checks.number("t", t)))

    def velocity(self, t: float) -> Array:
        """Return the pivot's velocity at `t` seconds (m/s, world axes)."""
        key, rate = self._rate(t, 1)
        return np.asarray(rate * self._travels[:, key])

    def angular_velocity(self, t: float) -> Array:
        """Return the angular velocity at `t` seconds (rad/s, world axes)."""
        key, rate = self._rate(t, 1)
        half_turn, turn = (tuple(column[-4:, key].tolist()) for column in (self._half_turns, self._poses))
        return np.array(pm.scale(pm.multiply(half_turn, pm.conjugate(turn))[:3], rate * self._angles[key]))

    def acceleration(self, t: float) -> Array:
        """Return the pivot's acceleration at `t` seconds (m/s², world axes), without gravity."""
        key, rate = self._rate(t, 2)
        return np.asarray(rate * self._travels[:, key])

    def _rate(self, t: float, derivative: int) -> tuple[int, float]:
        key, share, span = self._place(t := checks.number("t", t))
        return key, self._eased(share, derivative) / span**derivative if t >= self._keys[0][0] else 0.0

    def _lay_out(self, orientation: Quat) -> None:
        """Work out a column for each key, about the way to the next. Leading points get `orientation`."""
        turn, poses = orientation, []
        for _, point, own in self._keys:
            poses.append((point, turn := own or turn))
        pairs = list(zip(poses, [*poses[1:], poses[-1]], strict=True))
        turns = [pm.ZERO if a[1] == b[1] else pm.turn_between(a[1], b[1]) for a, b in pairs]
        self._times = [time for time, _, _ in self._keys]
        self._poses = np.transpose([position + turn for position, turn in poses])
        self._travels = np.transpose([pm.sub(b[0], a[0]) for a, b in pairs])
        self._angles = np.linalg.norm(turns, axis=1)
        self._half_turns = np.transpose(
            [pm.multiply((*pm.unit(turn), 0.0), pose[1]) for turn, pose in zip(turns, poses, strict=True)]
        )
        """The orientations that are half a turn on, about the axis that leads to the next key."""

    def _place(self, t: float) -> tuple[int, float, float]:
        """Return the key before a time, the share of its interval that has passed, and that interval (s)."""
        key = max(0, bisect.bisect_right(self._times, t) - 1)
        span = self._times[key + 1] - self._times[key] if key + 1 < len(self._times) else 1.0
        return key, min(1.0, max(0.0, (t - self._times[key]) / span)), span

    def _pose_at(self, t: float) -> Pose:
        key, share, _ = self._place(t)
        x, y, z, a, b, c, d = self._poses_at(key, self._eased(share)).tolist()
        return (x, y, z), (a, b, c, d)

    def _sample(self, times: Array) -> Array:
        keys = np.maximum(0, np.searchsorted(self._times, times, "right") - 1)
        spans = np.diff(self._times, append=self._times[-1] + 1.0)[keys]
        shares = np.clip((times - np.take(self._times, keys)) / spans, 0.0, 1.0)
        if isinstance(self._easing, str):
            return self._poses_at(keys, np.polyval(_CURVES[self._easing], shares))
        return self._poses_at(keys, np.array([self._eased(share) for share in shares.tolist()]))

    def _eased(self, share: float, derivative: int = 0) -> float:
        """Return the share of the way at a share of the time, or its first or second derivative."""
        if isinstance(self._easing, str):
            curve = _CURVES[self._easing]
            return float(np.polyval(np.polyder(curve, derivative) if derivative else curve, share))
        if not derivative:
            return min(1.0, max(0.0, float(self._easing(share))))
        middle = min(1.0 - _NUDGE, max(_NUDGE, share))
        before, at, after = (self._eased(middle + side * _NUDGE) for side in (-1, 0, 1))
        return (after - before) / (2 * _NUDGE) if derivative == 1 else (after - 2 * at + before) / _NUDGE**2

    def _poses_at(self, keys: Any, ways: Any) -> Array:
        halves = 0.5 * ways * self._angles[keys]
        turns = np.cos(halves) * self._poses[3:, keys] + np.sin(halves) * self._half_turns[:, keys]
        return np.concatenate([self._poses[:3, keys] + ways * self._travels[:, keys], turns])

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle it as its arguments."""
        keys = {time: point if turn is None else from_pose((point, turn)) for time, point, turn in self._keys}
        return functools.partial(type(self), easing=self._easing), (keys,)

    def __repr__(self) -> str:
        return f"<Keyframes of {len(self._keys):,} keys, {self.duration:g} s>"


def _checked_key(time: Any, key: Any) -> tuple[float, Vec, Quat | None]:
    seconds = checks.non_negative("a time in keys", time)
    if isinstance(key, CFrame):
        return seconds, *key._pose
    return seconds, checks.vector(f"keys[{time}]", key), None


def _checked_easing(easing: Any) -> str | Easing:
    if not callable(easing):
        return checks.choice("easing", easing, list(_CURVES))
    ways = [checks.number("the result of easing", easing(share / 64)) for share in range(65)]
    if max(abs(ways[0]), abs(ways[-1] - 1.0), -min(ways), max(ways) - 1.0) > _ROUNDING:
        raise ValueError(
            f"easing must lead from 0 to 1, and stay between them; it goes from {ways[0]:g} to {ways[-1]:g}, "
            f"and ranges from {min(ways):g} to {max(ways):g}"
        )
    function: Easing = easing
    return function
