"""Oscillation: a sum of sines, which serves as a roll, a ship at sea, or a random vibration."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.polynomial import Polynomial, polynomial
from numpy.typing import NDArray

from bulletmovers.core import checks, turns
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose, placement
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.pose import Pose
from bulletmovers.motion_files.samples import GRAVITY

Sines: TypeAlias = Sequence[float] | Sequence[Sequence[float]]
Spectrum: TypeAlias = Sequence[Sequence[float]]
Phasors: TypeAlias = NDArray[np.complex128]

_MOST_SINES = 4096  # on one axis
_WAVES = 200  # in a sea, between these multiples of its peak frequency
_BAND = 0.5, 3.0
_SPACING, _FEWEST_LINES = 0.1, 200  # Hz between the sines of a vibration, and how many it has at least
_AT_ONCE = 250_000  # sines times samples, which is 4 MB
_SHARE = Polynomial([0.0, 1.0])
_FADE: Any = sum(
    height * math.comb(8, k) * _SHARE**k * (1 - _SHARE) ** (8 - k)
    for k, height in enumerate((0, 0, 0, 0.97, 0.83, 0.94, 1, 1, 1))
)
"""The share of the motion at each share of the fade, as a Bézier curve. Its ends have no slope or bend.

Its inner heights keep the acceleration of the slowest sine within 4% of its steady peak, whatever the phase.
The usual quintic overshoots by 12%, which would pass for the worst moment of a ride.
"""
_FADE_RATES = [_FADE.deriv(order).coef for order in range(3)]


class Oscillation:
    """A sum of sines about the origin. It never ends, and can be pickled.

    Call it with a time to get a CFrame, or give it to a `Playback` or a `RideCase`. Each axis takes
    `(amplitude, period)`, `(amplitude, period, phase)` or a list of those, which stand for
    amplitude·sin(2πt/period + phase). Periods are in seconds, and phases in radians.

    Args:
        x: the sines along X (m).
        y: those along Y.
        z: those along Z.
        roll: those about X (rad). The three angles are as for `CFrame.from_orientation`.
        pitch: those about Y.
        yaw: those about Z.
        fade_in: the seconds over which it grows from rest, with no jump in acceleration. None is its longest
            period. With 0 it begins under way.
    """

    def __init__(
        self,
        *,
        x: Sines | None = None,
        y: Sines | None = None,
        z: Sines | None = None,
        roll: Sines | None = None,
        pitch: Sines | None = None,
        yaw: Sines | None = None,
        fade_in: float | None = None,
    ) -> None:
        given = {"x": x, "y": y, "z": z, "roll": roll, "pitch": pitch, "yaw": yaw}
        axes = {
            axis: _checked_sines(name, each)
            for axis, (name, each) in enumerate(given.items())
            if each is not None
        }
        if not axes:
            raise ValueError("an Oscillation needs sines for at least one of x, y, z, roll, pitch and yaw")
        self._take(*_side_by_side(axes), checks.optional(checks.non_negative)("fade_in", fade_in))

    @staticmethod
    def sea(
        height: float,
        period: float,
        *,
        ship: VectorLike | Callable[[Array], Any],
        heading: float = math.pi,
        roll_period: float | None = None,
        seed: int = 0,
    ) -> Oscillation:
        """Return the motion of a ship that lies in a long-crested JONSWAP sea, about its waterline's middle.

        Args:
            height: the significant wave height (m).
            period: the period of the spectrum's peak (s).
            ship: its length, breadth and draught (m), which give a first estimate, for a box-shaped hull at
                rest. Or a function that takes an array of frequencies (rad/s), and returns six rows of
                complex responses, from x to yaw, in m or rad for each metre of wave. Where the water at the
                origin has the height Re(a·exp(iωt)), the response r gives Re(r·a·exp(iωt)).
            heading: the way that the waves travel, in rad from +X. π is a head sea, and π/2 comes from the
                right.
            roll_period: its natural period of roll (s). None is 2.8 times the root of its breadth.
            seed: picks one of the seas of this kind. The same seed gives the same motion.

        Raises:
            ValueError: `ship` is a function, which has its own heading and roll period, and one is given.
        """
        height, peak = checks.positive("height", height), math.tau / checks.positive("period", period)
        heading, random = checks.number("heading", heading), _generator(seed)
        roll_period = checks.optional(checks.positive)("roll_period", roll_period)
        places = np.arange(_WAVES) + random.random(_WAVES)  # uneven, so that it never repeats
        shares = np.interp(places, (0, _WAVES), _BAND)
        sharpening = 3.3 ** np.exp(-0.5 * ((shares - 1.0) / np.where(shares < 1.0, 0.07, 0.09)) ** 2)
        power = shares**-5.0 * np.exp(-1.25 * shares**-4.0) * sharpening
        waves = 0.25 * height * np.sqrt(2.0 * power / power.sum()) * _phases(random, _WAVES)
        if not callable(ship):
            responses = _box_responses(peak * shares, _checked_hull(ship), heading, roll_period)
        elif heading != math.pi or roll_period is not None:
            raise ValueError("ship is a function of your own, so it cannot go with heading or roll_period")
        else:
            responses = _checked_responses(ship(peak * shares))
        return _oscillation(peak * shares, responses * waves)

    @staticmethod
    def random(
        *, x: Spectrum | None = None, y: Spectrum | None = None, z: Spectrum | None = None, seed: int = 0
    ) -> Oscillation:
        """Return a random vibration whose acceleration has a given spectrum, as transport standards give one.

        Args:
            x: a list of `(Hz, (m/s²)²/Hz)`, which are joined by straight lines on log axes. For a table in
                g²/Hz, multiply by 96.2.
            y: the same along Y.
            z: the same along Z.
            seed: picks one of the vibrations of this kind. The same seed gives the same motion.
        """
        random, given = _generator(seed), {"x": x, "y": y, "z": z}
        axes = {
            axis: _vibration(name, each, random)
            for axis, (name, each) in enumerate(given.items())
            if each is not None
        }
        if not axes:
            raise ValueError("a vibration needs a spectrum for at least one of x, y and z")
        return _oscillation(*_side_by_side(axes))

    def _take(self, rates: Array, phasors: Phasors, fade_in: float | None) -> None:
        """Be the real part of `phasors @ exp(i·rates·t)`, which has a row for each of the six axes."""
        self._rates, self._phasors = rates, phasors
        self._fade_in = math.tau / float(rates.min()) if fade_in is None else fade_in
        self._frame = pm.IDENTITY  # the transform that takes all the poses to the world

    @property
    def duration(self) -> float:
        """Infinity, as it never ends."""
        return math.inf

    def __call__(self, t: float) -> CFrame:
        """Return the pose at `t` seconds. Before 0, it stays as it is then."""
        return from_pose(self._pose_at(max(0.0, checks.number("t", t))))

    def velocity(self, t: float) -> Array:
        """Return the pivot's velocity at `t` seconds (m/s, world axes)."""
        return self._in_world(self._derivative(t, 1)[:3])

    def angular_velocity(self, t: float) -> Array:
        """Return the angular velocity at `t` seconds (rad/s, world axes)."""
        (pitch, yaw), (rolling, pitching, yawing) = self._derivative(t, 0)[4:], self._derivative(t, 1)[3:]
        spin = rolling * math.cos(pitch), pitching, yawing - rolling * math.sin(pitch)
        return self._in_world(pm.rotate(pm.from_yaw(yaw), spin))

    def acceleration(self, t: float) -> Array:
        """Return the pivot's acceleration at `t` seconds (m/s², world axes), without gravity."""
        return self._in_world(self._derivative(t, 2)[:3])

    def relative_to(self, cframe: CFrame | VectorLike) -> Oscillation:
        """Return the whole motion moved so that it starts at `cframe`. A point shifts it, without a turn."""
        start = self._pose_at(0.0)
        moved: Oscillation = copy.copy(self)
        shift = pm.compose(placement("cframe", cframe, start[1]), pm.invert(start))
        moved._frame = pm.compose(shift, self._frame)
        return moved

    def _pose_at(self, t: float) -> Pose:
        x, y, z, *angles = self._derivative(t, 0)
        return pm.compose(self._frame, ((x, y, z), _turn(math, *angles)))

    def _sample(self, times: Array) -> Array:
        blocks = np.array_split(times, 1 + len(times) * len(self._rates) // _AT_ONCE)
        values = np.hstack([self._summed(np.exp(1j * np.outer(each, self._rates))) for each in blocks])
        if (fading := times < self._fade_in).any():
            values[:, fading] *= polynomial.polyval(times[fading] / self._fade_in, _FADE_RATES[0])
        poses = np.column_stack([*values[:3], *_turn(np, *values[3:])])
        return turns.composed(np.concatenate(self._frame), poses).T

    def _derivative(self, t: float, order: int) -> list[float]:
        """Return the six coordinates at a time, or their first or second derivatives."""
        if checks.number("t", t) < 0.0:
            return [0.0] * 6 if order else self._derivative(0.0, 0)
        spins = 1j * self._rates
        waves = np.exp(spins * t)
        if t < self._fade_in:  # by Leibniz's rule
            fades = (
                polynomial.polyval(t / self._fade_in, _FADE_RATES[k]) / self._fade_in**k
                for k in range(order + 1)
            )
            waves *= sum(math.comb(order, k) * fade * spins ** (order - k) for k, fade in enumerate(fades))
        elif order:
            waves *= spins**order
        values: list[float] = self._summed(waves).tolist()
        return values

    def _summed(self, waves: Phasors) -> Array:
        """Return the six sums of some waves. The last digits of `@` would depend on the number of threads."""
        pairs = np.conjugate(self._phasors).view(float)
        return np.asarray(np.einsum("ak,...k->a...", pairs, waves.view(float)))

    def _in_world(self, vector: Sequence[float]) -> Array:
        x, y, z = vector
        return np.array(pm.rotate(self._frame[1], (x, y, z)))

    def __repr__(self) -> str:
        return f"<Oscillation of {len(self._rates):,} frequencies>"


def _oscillation(rates: Array, phasors: Phasors) -> Oscillation:
    made: Oscillation = Oscillation.__new__(Oscillation)
    made._take(rates, phasors, None)
    return made


def _turn(maths: Any, roll: Any, pitch: Any, yaw: Any) -> tuple[Any, Any, Any, Any]:
    """Return the quaternion of Euler angles. `maths` is the module math, or numpy for arrays."""
    a, b, c = maths.cos(0.5 * roll), maths.cos(0.5 * pitch), maths.cos(0.5 * yaw)
    x, y, z = maths.sin(0.5 * roll), maths.sin(0.5 * pitch), maths.sin(0.5 * yaw)
    return x * b * c - a * y * z, a * y * c + x * b * z, a * b * z - x * y * c, a * b * c + x * y * z


def _side_by_side(axes: dict[int, tuple[Array, Phasors]]) -> tuple[Array, Phasors]:
    """Return the rates of some axes' sines together, and a row of phasors for each of the six."""
    rates, phasors = (np.concatenate(each) for each in zip(*axes.values(), strict=True))
    owners = np.repeat(list(axes), [len(own) for own, _ in axes.values()])
    return rates, phasors * (np.arange(6)[:, None] == owners)


def _checked_sines(name: str, value: Any) -> tuple[Array, Phasors]:
    rows = checks.items(name, value, most=_MOST_SINES)
    sines = []
    for row in rows if rows and np.iterable(rows[0]) else [rows]:
        if len(numbers := checks.items(name, row)) not in (2, 3):
            raise ValueError(
                f"{name} must be (amplitude, period), (amplitude, period, phase) or a list of those, "
                f"got {checks.show(value)}"
            )
        amplitude, period, phase, *_ = (*checks.floats(name, numbers, len(numbers)), 0.0)
        sines.append((amplitude, math.tau / checks.positive(f"the period of {name}", period), phase))
    amplitudes, rates, phases = np.transpose(sines)
    return rates, -1j * amplitudes * np.exp(1j * phases)


def _generator(seed: int) -> np.random.Generator:
    return np.random.default_rng(checks.integer("seed", seed, most=2**64 - 1))


def _phases(random: np.random.Generator, count: int) -> Phasors:
    return np.asarray(np.exp(1j * math.tau * random.random(count)))


def _vibration(name: str, spectrum: Any, random: np.random.Generator) -> tuple[Array, Phasors]:
    """Check a spectrum of accelerations, and return its sines: one somewhere in each narrow band."""
    hertz, densities = checks.table(name, spectrum, 2).T
    if len(hertz) < 2 or (np.diff(hertz) <= 0.0).any() or min(hertz.min(), densities.min()) <= 0.0:
        raise ValueError(f"{name} must have two or more rows of positive numbers, by ascending frequency")
    low, high = hertz[[0, -1]]
    width = np.clip(_SPACING, (high - low) / _MOST_SINES, (high - low) / _FEWEST_LINES)
    edges = [low]
    while edges[-1] < high:  # the lowest bands are narrower, where the spectrum changes fast
        edges.append(min(high, edges[-1] + min(width, 0.05 * edges[-1])))
    widths = np.diff(edges)
    lines = edges[:-1] + widths * random.uniform(0.25, 0.75, len(widths))
    powers = widths * np.exp(np.interp(np.log(lines), np.log(hertz), np.log(densities)))
    rates = math.tau * lines
    return rates, np.sqrt(2.0 * powers) / rates**2 * _phases(random, len(rates))


def _checked_hull(ship: Any) -> pm.Vec:
    if ship is None:
        raise TypeError(
            "a sea needs a ship: its length, breadth and draught, or a function for its responses"
        )
    checks.positive("ship", min(hull := checks.vector("ship", ship)))
    return hull


def _checked_responses(given: Any) -> Phasors:
    wanted = f"ship(frequencies) must return six rows of {_WAVES} finite numbers"
    try:
        responses = np.array([np.broadcast_to(row, _WAVES) for row in given], dtype=complex)
    except (TypeError, ValueError):
        raise ValueError(f"{wanted}, got {checks.show(given)}") from None
    if len(responses) != 6 or not np.isfinite(responses).all():
        raise ValueError(f"{wanted}, got {checks.show(given)}")
    return responses


def _box_responses(rates: Array, hull: pm.Vec, heading: float, roll_period: float | None) -> Phasors:
    """Return the responses of a box-shaped hull. In long waves they follow the water's surface.

    Heave and pitch are after Jensen, Mansour and Olsen (Ocean Engineering 31, 2004). Roll is a damped
    oscillator that the wave's slope drives, and surge and sway go with the water's orbit.
    """
    (length, breadth, draught), k = hull, rates**2 / GRAVITY
    fading, along = np.exp(-k * draught), 0.5 * k * length * math.cos(heading)
    mean = np.sinc(along / math.pi)  # of the wave over the hull's length
    safe = np.where(np.abs(along) < 1e-3, 1.0, along)
    slope = np.where(np.abs(along) < 1e-3, along / 3.0, (mean - np.cos(along)) / safe) * 6.0 / length
    damping = (2.0 * np.sin(0.5 * k * breadth) * fading) ** 2 / (k * breadth)
    lift = fading * np.hypot(1.0 - k * draught, damping) / (1.0 - 2.0 * k * draught + 1j * damping)
    tuning, orbit = rates * (roll_period or 2.8 * math.sqrt(breadth)) / math.tau, -1j * fading * mean
    surge, sway = orbit * math.cos(heading), orbit * math.sin(heading)
    roll = k * sway / (1.0 - tuning**2 + 0.2j * tuning)
    return np.array([surge, sway, lift * mean, roll, 1j * lift * slope, 0.0 * k])
