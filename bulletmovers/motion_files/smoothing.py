"""Smooth functions through recorded samples.

A smooth function is kept as the value and the slope at each sample, with a cubic from each sample to the
next.
"""

import numpy as np

from bulletmovers.core.checks import Array
from bulletmovers.motion_files.options import MAX_LINES
from bulletmovers.motion_files.samples import GAP

_BLOCK, _OVERLAP = 4096, 64  # samples. One's pull on a slope at least halves with each sample between them.
_FILTER_ORDER = 4  # of the Butterworth filter, which is run both ways and so adds no delay
_PADDING = 3.0  # periods of the cutoff that are mirrored at each end, for the filter to settle in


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
