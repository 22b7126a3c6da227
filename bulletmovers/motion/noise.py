"""Telling when a recording's accelerations come from its sensor or its clock, and not from its motion."""

import math
from typing import NamedTuple

import numpy as np

from bulletmovers.core.checks import Array

_HARMLESS = 0.1  # m/s², which is 0.01 of friction
_SHARE = 0.15  # of the peak acceleration, above which noise counts as making it up
_ORDER = 8  # of the differences that show noise. They all but remove motion with five samples a cycle.
_FEWEST, _MOST_WINDOWS = 20, 20_000
_PEAK = 2.6  # standard deviations, which is the 99th percentile of noise
_CUTOFFS = [step * 10.0**power for power in range(-3, 4) for step in (1, 1.5, 2, 3, 5, 7)]  # Hz


def doubt_about_stamps(times: Array, poses: Array) -> str | None:
    """Says so if the samples were taken at a steady rate, and stamped when they arrived."""
    count, intervals = len(times), np.diff(times)
    if count < _FEWEST or np.ptp(intervals) < 0.01 * intervals.mean():
        return None
    interval, first = np.polyfit(np.arange(count), times, 1)
    even = first + interval * np.arange(count)
    if np.abs(times - even).max() > max(0.25, 10 * interval):
        return None  # samples are missing, or the rate really changes
    fresh = np.diff(times, prepend=-1.0) > 1e-9
    stamped, steady = (
        _accelerations(times[fresh], poses[fresh]).max(initial=0),
        _accelerations(even, poses).max(),
    )
    if steady > 0.5 * stamped or stamped - steady < _HARMLESS:
        return None
    rate = 1 / interval
    cutoff = Scatter.of(even, poses).cure(even, poses, None)
    return (
        f"its time stamps are bunched or uneven, and they make up the accelerations; give rate={rate:.4g}"
        + ("" if cutoff is None else f" and cutoff={cutoff:g}")
    )


class Scatter(NamedTuple):
    """How far the samples lie from a smooth motion."""

    size: float  # m; a standard deviation
    rate: float  # Hz
    acceleration: float  # m/s², at the peaks that it causes

    @staticmethod
    def of(times: Array, poses: Array) -> "Scatter":
        if len(times) < _FEWEST:
            return Scatter(0.0, 1.0, 0.0)
        starts = np.arange(0, len(times) - _ORDER, 1 + len(times) // _MOST_WINDOWS)
        windows = starts[:, None] + np.arange(_ORDER + 1)
        at = (times[windows] - times[starts, None]) / (times[starts + _ORDER] - times[starts])[:, None]
        # A divided difference, scaled so that white noise keeps its size.
        weights = 1 / (at[:, :, None] - at[:, None, :] + np.eye(_ORDER + 1)).prod(axis=2)
        weights /= np.linalg.norm(weights, axis=1, keepdims=True)
        residuals = np.einsum("ij,ijk->ik", weights, poses[windows] - poses[starts, None])
        size = float(np.quantile(np.linalg.norm(residuals, axis=1), 0.7))  # a few real jolts do not count
        intervals = np.diff(times)
        tight = float(np.quantile(intervals[1:] * intervals[:-1], 0.1))
        usual = float(np.median(times[starts + _ORDER] - times[starts])) / _ORDER
        return Scatter(size, 1 / usual, _PEAK * math.sqrt(6) * size / tight)

    def doubt(self, times: Array, poses: Array, cutoff: float | None) -> str | None:
        """Says so if it makes up much of the accelerations of these samples, which `cutoff` has filtered."""
        if (cure := self.cure(times, poses, cutoff)) is None:
            return None
        size = np.format_float_positional(1000 * self.size, 2, fractional=False, trim="-")
        return f"noise of {size} mm in its samples makes up the accelerations; give cutoff={cure:g}"

    def cure(self, times: Array, poses: Array, cutoff: float | None) -> float | None:
        """The highest cutoff that makes it harmless, or None if it does no harm now."""
        made = self.acceleration if cutoff is None else self._filtered(cutoff)
        if made <= _HARMLESS or made < _SHARE * np.quantile(_accelerations(times, poses), 0.99):
            return None
        allowed = [hz for hz in _CUTOFFS if 0.5 / times[-1] <= hz < 0.4 * self.rate]
        return max(
            (hz for hz in allowed if self._filtered(hz) <= _HARMLESS), default=min(allowed, default=None)
        )

    def _filtered(self, cutoff: float) -> float:
        """Its peak acceleration below a cutoff: the integral of ω⁴ over white noise's spectrum."""
        return _PEAK * self.size * (2 * math.pi * cutoff) ** 2 * math.sqrt(2 * cutoff / (5 * self.rate))


def _accelerations(times: Array, poses: Array) -> Array:
    """At each inner sample, by differences. A turn counts as it would move a load half a metre out."""
    intervals, squares = np.diff(times), np.zeros(max(len(times) - 2, 0))
    for column in poses.T:  # one at a time, to spare memory
        squares += np.diff(np.diff(column) / intervals) ** 2
    return np.asarray(2 * np.sqrt(squares) / (intervals[1:] + intervals[:-1]))
