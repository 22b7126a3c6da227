"""Smooth functions through recorded samples, and telling a recording's motion from its noise.

A smooth function is kept as the value and the slope at each sample, with a cubic from each sample to the
next.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bulletmovers.core.checks import Array
from bulletmovers.formats.options import MAX_LINES
from bulletmovers.formats.samples import GAP

_BLOCK, _OVERLAP = 4096, 64  # samples. One's pull on a slope at least halves with each sample between them.
_FILTER_ORDER = 4  # of the Butterworth filter, which is run both ways and so adds no delay
_PADDING = 3.0  # periods of the cutoff that are mirrored at each end, for the filter to settle in

_HARMLESS = 0.1  # m/s², which is 0.01 of friction
_SHARE = 0.15  # of the peak acceleration, above which noise counts as making it up
_ORDER = 8  # of the differences that show noise. They all but remove motion with five samples a cycle.
_FEWEST, _MOST_WINDOWS = 20, 20_000
_PEAK = 2.6  # standard deviations, which is the 99th percentile of noise
_CUTOFFS = [step * 10.0**power for power in range(-3, 4) for step in (1, 1.5, 2, 3, 5, 7)]  # Hz


def usual_interval(times: Array) -> float:
    """Return the median time between two samples."""
    return float(np.quantile(np.diff(times), 0.5, method="lower"))


def slopes(times: Array, values: Array) -> Array:
    """Return the slope at each sample, for a curve that keeps the recording's acceleration true.

    These are the slopes of a cubic spline. At a gap they are held back, so that the curve does not overshoot.
    """
    intervals = np.diff(times)
    padded = np.pad(intervals, 1, constant_values=np.inf)
    shortest = np.minimum(usual_interval(times), np.minimum(padded[:-2], padded[2:]))
    gaps = np.flatnonzero(intervals > GAP * shortest)
    result = _spline_slopes(times, values)
    most = 3.0 * (values[gaps + 1] - values[gaps]) / intervals[gaps, None]  # Fritsch and Carlson 1980
    for end in (gaps, gaps + 1):
        result[end] = np.clip(result[end], np.minimum(most, 0.0), np.maximum(most, 0.0))
    return result


def _spline_slopes(times: Array, values: Array) -> Array:
    """Return a cubic spline's slopes. It is fitted a block at a time, which is quicker and spares memory."""
    from scipy.interpolate import CubicSpline

    result = np.empty_like(values)
    for start in range(0, len(times), _BLOCK):
        around = slice(max(0, start - _OVERLAP), start + _BLOCK + _OVERLAP)
        curve = CubicSpline(times[around], values[around])
        result[start : start + _BLOCK] = curve(times[start : start + _BLOCK], 1)
    return result


def hermite(times: Array, values: Array, rates: Array, t: float) -> Array:
    """Return the value of the cubic between two samples at `t`, and its first and second derivatives."""
    h, t = times[1] - times[0], t - times[0]
    mean = (values[1] - values[0]) / h
    square, cube = (3.0 * mean - 2.0 * rates[0] - rates[1]) / h, (rates[0] + rates[1] - 2.0 * mean) / h**2
    powers = [[1.0, t, t * t, t**3], [0.0, 1.0, 2.0 * t, 3.0 * t * t], [0.0, 0.0, 2.0, 6.0 * t]]
    return np.asarray(np.dot(powers, [values[0], rates[0], square, cube]))


def low_pass(times: Array, values: Array, cutoff: float, *, smooth: bool = True) -> tuple[Array, Array]:
    """Return evenly spaced times and values, with all motion above `cutoff` (Hz) filtered out.

    Poses are `smooth`: they are resampled on their curve, and keep their velocity at each end. Accelerations
    are resampled on straight lines, and mirrored at each end, or the first sample's noise would stay.
    """
    from scipy.interpolate import CubicHermiteSpline
    from scipy.signal import butter, sosfiltfilt

    count = round(times[-1] / usual_interval(times)) + 1
    if count > MAX_LINES:
        raise ValueError(f"cutoff needs even samples, and filling the gaps makes more than {MAX_LINES:,}")
    even, rate = np.linspace(0.0, times[-1], count), (count - 1) / times[-1]
    if cutoff >= rate / 2:
        raise ValueError(f"cutoff must be below half the sample rate, {rate / 2:.3g} Hz; got {cutoff:g}")
    if cutoff * times[-1] < 0.5:
        raise ValueError(
            f"cutoff must be at least {0.5 / times[-1]:.3g} Hz for so short a motion; got {cutoff:g}"
        )
    sections = butter(_FILTER_ORDER, cutoff, fs=rate, output="sos")
    padding = min(count - 1, int(_PADDING * rate / cutoff))
    result = np.empty((count, values.shape[1]))
    rates = slopes(times, values).T if smooth else None
    for axis, column in enumerate(values.T):
        spaced = (
            np.interp(even, times, column)
            if rates is None
            else CubicHermiteSpline(times, column, rates[axis])(even)
        )
        result[:, axis] = sosfiltfilt(sections, spaced, padtype="odd" if smooth else "even", padlen=padding)
    return even, result


def doubt_about_stamps(times: Array, poses: Array) -> str | None:
    """Return a warning with its cure, if samples that were taken at a steady rate have uneven stamps.

    A logger that stamps each sample when it arrives does that, and the jitter then looks like acceleration.
    """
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
    cutoff = SensorNoise.of(even, poses).cure(even, poses, None)
    return (
        f"its time stamps are bunched or uneven, and they make up the accelerations; give rate={rate:.4g}"
        + ("" if cutoff is None else f" and cutoff={cutoff:g}")
    )


class SensorNoise(NamedTuple):
    """How far a recording's samples lie from a smooth motion."""

    size: float  # m; a standard deviation
    rate: float  # Hz
    acceleration: float  # m/s², at the peaks that it causes

    @staticmethod
    def of(times: Array, poses: Array) -> "SensorNoise":
        """Estimate the noise from high-order differences, which smooth motion hardly shows in."""
        if len(times) < _FEWEST:
            return SensorNoise(0.0, 1.0, 0.0)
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
        return SensorNoise(size, 1 / usual, _PEAK * math.sqrt(6) * size / tight)

    def doubt(self, times: Array, poses: Array, cutoff: float | None) -> str | None:
        """Return a warning with its cure, if the noise makes up much of these samples' accelerations.

        `cutoff` is the frequency above which they have already been filtered, if any.
        """
        if (cure := self.cure(times, poses, cutoff)) is None:
            return None
        size = np.format_float_positional(1000 * self.size, 2, fractional=False, trim="-")
        return f"noise of {size} mm in its samples makes up the accelerations; give cutoff={cure:g}"

    def cure(self, times: Array, poses: Array, cutoff: float | None) -> float | None:
        """Return the highest cutoff (Hz) that makes the noise harmless, or None if it does no harm now."""
        made = self.acceleration if cutoff is None else self._filtered(cutoff)
        if made <= _HARMLESS or made < _SHARE * np.quantile(_accelerations(times, poses), 0.99):
            return None
        return _highest_cutoff(times[-1], self.rate, lambda hz: self._filtered(hz) <= _HARMLESS)

    def _filtered(self, cutoff: float) -> float:
        """Return the noise's peak acceleration below a cutoff: the integral of ω⁴ over a white spectrum."""
        return _PEAK * self.size * (2 * math.pi * cutoff) ** 2 * math.sqrt(2 * cutoff / (5 * self.rate))


def doubt_about_readings(times: Array, sideways: Array, cutoff: float | None, peak: float) -> str | None:
    """Return a warning with its cure, if an accelerometer's noise makes up much of the load on the friction.

    Args:
        times: those of its samples.
        sideways: their X and Y, as they were read (m/s²).
        cutoff: the frequency above which they are filtered, if any (Hz).
        peak: their largest size after that filter, with the odd jolt left out (m/s²).
    """
    size, rate, _ = SensorNoise.of(times, sideways)

    def made(hz: float | None) -> float:
        return _PEAK * size * (1.0 if hz is None else math.sqrt(2 * hz / rate))

    if made(cutoff) <= max(_HARMLESS, _SHARE * peak):
        return None
    # The real motion is what the noise leaves of the peak. A cutoff that is lower than need be would remove
    # it.
    real = math.sqrt(max(0.0, peak**2 - made(cutoff) ** 2))
    cure = _highest_cutoff(times[-1], rate, lambda hz: made(hz) <= max(_HARMLESS, 0.7 * _SHARE * real))
    if cure is None or (cutoff is not None and cure >= cutoff):
        return None
    return f"noise of {size:.2g} m/s^2 in its readings makes up the friction needed; give cutoff={cure:g}"


def _highest_cutoff(duration: float, rate: float, cures: Callable[[float], bool]) -> float | None:
    """Return the highest round cutoff (Hz) that cures, or else the lowest that such a recording allows."""
    allowed = [hz for hz in _CUTOFFS if 0.5 / duration <= hz < 0.4 * rate]
    return max(filter(cures, allowed), default=min(allowed, default=None))


def _accelerations(times: Array, poses: Array) -> Array:
    """Return the size of the acceleration at each inner sample, by differences.

    A turn counts as much as it would move a load half a metre from the axis.
    """
    intervals, squares = np.diff(times), np.zeros(max(len(times) - 2, 0))
    for column in poses.T:  # one at a time, to spare memory
        squares += np.diff(np.diff(column) / intervals) ** 2
    return np.asarray(2 * np.sqrt(squares) / (intervals[1:] + intervals[:-1]))
