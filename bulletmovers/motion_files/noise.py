"""Telling a recording's noise from its motion, taking it out, and saying how much is left.

Noise is the white scatter of the samples. Only what cannot be told from that in any window is taken out.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bulletmovers.core.checks import Array
from bulletmovers.motion_files.smoothing import low_pass, usual_interval

_HARMLESS = 0.1  # m/s², which is 0.01 of friction
_SHARE = 0.15  # of the peak acceleration, from which the notes speak of noise
_PEAK = 2.6  # standard deviations, which is the 99th percentile of noise
_ORDER = 8  # of the differences that show noise. They all but remove motion with five samples a cycle.
_FEWEST, _MOST = 20, 20_000  # samples from which the scatter is estimated
_WINDOWS = (4, 16, 64, 256, 2048)  # samples in which a remainder must look like noise
_BLOCK = 16_384  # samples that are smoothed at once
_KINK = 250.0  # a step in speed shows in the remainder from this many mean scatters for each span, by trial
_BUMP = 1.25  # and is at most this many times its bump in the acceleration, times the span
_SLIGHT = 0.1  # m/s; a step in speed that slides a load by 2.5 mm on a friction of 0.2
_CUTOFFS = [step * 10.0**power for power in range(4) for step in (2, 3, 5, 7, 10, 15)]  # Hz that are advised


class Noise(NamedTuple):
    """What a recording's noise could do to a ride. It is pickled, so a new field needs a default."""

    doubt: str
    """The noise and its cure, in words."""
    speed: float
    """The peak error that it leaves in the deck's velocity (m/s). It slides no load faster. 0 is harmless."""
    jolt: float = 0.0
    """The largest step in speed that could have been smoothed along with it (m/s)."""
    is_plain: bool = True
    """Whether it makes up a good part of the accelerations."""


class Scatter(NamedTuple):
    """How far one column's samples lie from a smooth curve."""

    size: float  # a standard deviation
    rounding: float  # the most by which a number was rounded

    @staticmethod
    def of(times: Array, values: Array) -> "Scatter":
        """Estimate it from high-order differences, and from the spectrum, where a vibration is one line."""
        if len(times) < _FEWEST or not np.ptp(values):
            return Scatter(0.0, 0.0)
        starts = np.arange(0, len(times) - _ORDER, 1 + len(times) // _MOST)
        windows = starts[:, None] + np.arange(_ORDER + 1)
        at = (times[windows] - times[starts, None]) / (times[starts + _ORDER] - times[starts])[:, None]
        # A divided difference, scaled so that white noise keeps its size.
        weights = 1 / (at[:, :, None] - at[:, None, :] + np.eye(_ORDER + 1)).prod(axis=2)
        weights /= np.linalg.norm(weights, axis=1, keepdims=True)
        differences = np.einsum("ij,ij->i", weights, values[windows] - values[starts, None])
        rough, rounding = np.quantile(np.abs(differences), 0.68), _rounding(values)
        return Scatter(max(min(_floor(values), 1.4 * float(rough)), rounding / math.sqrt(3)), rounding)

    def misfits(self, remainder: Array) -> NDArray[np.bool_]:
        """Return which samples are in a window where a remainder is more than this scatter."""
        from scipy.fft import rfft

        count, bad = len(remainder), np.full(len(remainder), False)
        beyond_rounding = remainder - np.clip(remainder, -self.rounding, self.rounding)
        excess = (beyond_rounding / self.size).astype(np.float32)
        most = math.log(count) + 6.0  # a power that noise reaches in one recording of a hundred
        for length in sorted({min(length, count) for length in _WINDOWS}):
            starts = np.append(np.arange(0, count - length, length // 2), count - length)
            windows = np.lib.stride_tricks.sliding_window_view(excess, length)[starts]
            energies = np.einsum("ij,ij->i", windows, windows)
            fails = energies > 1.3 * (length + 2 * math.sqrt(length * most) + most)
            strong = energies > 2.4 * most  # no weaker window has a line of that power
            powers = np.abs(rfft(windows[strong])) ** 2 / length
            powers[:, [0, -1]] /= 2  # these two are real, so that noise reaches twice as much
            fails[strong] |= powers.max(axis=1) > 1.2 * most
            # A jolt shows in long windows too, but it is the short ones that say where it is.
            rows = starts[fails, None] + np.arange(length)
            bad[rows[~bad[rows].any(axis=1)]] = True
        return bad


def _floor(values: Array) -> float:
    """Return the size of the white noise that the upper half of the spectrum shows."""
    length = min(len(values) - 2, 256)
    starts = np.linspace(
        0, len(values) - 2 - length, min(2 * len(values) // length, _MOST // length), dtype=int
    )
    taper, turns = np.hanning(length), np.fft.rfftfreq(length)[length // 6 :]
    bends = np.diff(values[starts[:, None] + np.arange(length + 2)], 2)
    sizes = np.abs(np.fft.rfft(bends * taper))[:, length // 6 :] / (2 * np.sin(math.pi * turns)) ** 2
    return float(np.median(sizes) / math.sqrt(math.log(2) * (taper @ taper)))


def _rounding(values: Array) -> float:
    """Return half the unit to which numbers were rounded, or 0 unless they often go up in stairs of it."""
    steps = np.diff(np.unique(values[:: 1 + len(values) // _MOST]))
    unit = float(steps.min(initial=np.inf))
    if not 0 < unit < np.inf or np.abs(steps / unit - np.round(steps / unit)).max() > 0.01:
        return 0.0
    bends = np.round(np.diff(values, 2) / unit)
    return unit / 2 if np.count_nonzero(np.isin(bends[1:] * bends[:-1], (-1, -2))) >= 10 else 0.0


def _hidden_jolt(times: Array, values: Array, size: float, spans: Array | float, interval: float) -> float:
    """Return the largest step in speed (m/s) that one column could have had before it was smoothed.

    The step would still show as a bump in the acceleration, about a span of the smoothing wide. A large one
    would also show in the remainder.
    """
    bends = 2 * np.diff(np.diff(values) / np.diff(times)) / (times[2:] - times[:-2])
    rows, reach = np.arange(len(bends)), np.round(np.divide(spans, interval)).astype(int)
    bumps = np.abs(
        bends - 0.5 * (bends.take(rows - reach, mode="clip") + bends.take(rows + reach, mode="clip"))
    )
    hidden = np.minimum(_BUMP * bumps * spans, _KINK * size * np.sqrt(interval / spans) / spans)
    return float(hidden.max(initial=0.0))


def _spline_fitter(times: Array, knots: NDArray[np.intp]) -> Callable[[Array], Array]:
    """Return a function that gives a column's least-squares cubic spline, with knots at these samples."""
    from scipy.interpolate import BSpline
    from scipy.linalg import cho_solve_banded, cholesky_banded

    last = len(times) - 1
    places = np.r_[[0] * 4, knots[(knots > 1) & (knots < last - 1)], [last] * 4]
    basis = BSpline.design_matrix(times, times[places], 3, extrapolate=True)
    normal = basis.T @ basis
    factor = cholesky_banded([np.pad(normal.diagonal(k), (k, 0)) for k in (3, 2, 1, 0)]), False
    return lambda values: values[0] + basis @ cho_solve_banded(factor, basis.T @ (values - values[0]))


def _splines(
    times: Array, columns: Array, scatters: list[Scatter], apart: int
) -> Iterator[tuple[Array, Array, float]]:
    """Yield each column smoothed, with the samples between its knots at each, and the jolt that it may hide.

    The knots start `apart`. They are doubled wherever the remainder is more than the scatter.
    """
    last, interval = len(times) - 1, usual_interval(times)
    first = np.linspace(0, last, max(1, round(last / apart)) + 1).round().astype(np.intp)
    first = np.delete(first, [1, -2]) if len(first) > 4 else first  # a spline is least sure at its ends
    coarse = _spline_fitter(times, first)
    for values, scatter in zip(columns, scatters, strict=True):
        knots, fit = first, coarse(values)
        while True:
            split = np.logical_or.reduceat(scatter.misfits(values - fit), knots[:-1]) & (np.diff(knots) > 1)
            if not split.any():
                break
            knots = np.union1d(knots, (knots[:-1] + knots[1:])[split] // 2)
            fit = _spline_fitter(times, knots)(values)
        steps = np.repeat(np.diff(knots), np.diff(knots))[1:]
        yield fit, steps, _hidden_jolt(times, fit, scatter.size, interval * steps, interval)


def _smoothed(times: Array, poses: Array, scatters: list[Scatter], apart: int) -> tuple[Array, Array, float]:
    """Return columns with their scatter taken out, their knots' spacing, and the jolt that they may hide.

    The spacing, in samples, has a row for the least and one for what nine tenths of a column have at least.
    A long recording is done in blocks that fade into each other, so that a jolt costs only its own block.
    """
    result, spacings, jolt = np.empty(poses.shape[::-1]), [], 0.0
    overlap, size = 20 * apart, max(_BLOCK, 100 * apart)
    fade = np.sin(np.linspace(0.0, math.pi / 2, overlap)) ** 2
    for start in range(0, max(1, len(times) - 2 * overlap), size):
        rows = slice(start, None if start + size >= len(times) - 2 * overlap else start + size + overlap)
        fits, steps, jolts = zip(*_splines(times[rows], poses[rows].T.copy(), scatters, apart), strict=True)
        block = np.array(fits)
        if start:
            block[:, :overlap] = block[:, :overlap] * fade + result[:, start : start + overlap] * (1 - fade)
        result[:, rows], jolt = block, max(jolt, math.hypot(*jolts))
        spacings.append(np.quantile(steps, (0.0, 0.1), axis=1))
    return result.T, np.array([np.min(spacings, axis=0)[0], np.median(spacings, axis=0)[1]]), jolt


def _scatters_of_poses(times: Array, poses: Array) -> list[Scatter]:
    """Return each column's. A quaternion's parts get more, as their shares of it vary with the attitude."""
    scatters = [Scatter.of(times, column) for column in poses.T]
    most = max(scatter.size for scatter in scatters[3:])
    return scatters[:3] + [scatter._replace(size=min(most, 2 * scatter.size)) for scatter in scatters[3:]]


def cleaned_poses(
    times: Array, poses: Array, cutoff: float | None, *, adapt: bool
) -> tuple[Array, Array, Noise | None]:
    """Return a recording's times and poses, filtered as was asked, and the noise that they had, if any.

    With `adapt` and no cutoff, noisy columns are smoothed as far as their scatter allows. A turn counts as
    much as it would move a load half a metre from the axis.
    """
    if cutoff in (None, math.inf) and (jitter := _jitter(times, poses)):
        return times, poses, jitter
    raw, interval, jolt = (times, poses), usual_interval(times), 0.0
    scatters = _scatters_of_poses(times, poses)
    sizes, spans = np.array([scatter.size for scatter in scatters]), np.full((2, len(scatters)), interval)
    size = math.hypot(*sizes)
    # The peak acceleration of white noise, from ω⁴ over its spectrum, as a multiple of what is harmless.
    harm = _PEAK * size * (math.pi / interval) ** 2 / math.sqrt(5) / _HARMLESS
    if cutoff is not None and cutoff < math.inf:
        (times, poses), spans[:] = low_pass(times, poses, cutoff), 0.5 / cutoff
    if harm <= 1.0:
        return times, poses, None
    if adapt and cutoff is None:
        noisy, poses = np.flatnonzero(sizes * harm > 0.1 * size), poses.copy()  # the others do no harm
        poses[:, noisy], spacing, jolt = _smoothed(
            times, poses[:, noisy], [scatters[i] for i in noisy], math.ceil(harm**0.4)
        )
        spans[:, noisy] *= spacing
    # The same once it is smoothed: where that was least, and in most places.
    left, usual = np.linalg.norm(sizes * (interval / spans) ** 2.5, axis=1) * harm / size
    is_left = left > 1.2
    speed = is_left * _PEAK * math.pi * math.sqrt(interval / 3 * np.sum(sizes**2 / spans[0] ** 3))
    is_plain = bool(usual > max(1.2, _SHARE * np.quantile(_accelerations(times, poses), 0.99) / _HARMLESS))
    cure = "record it more exactly, or give cutoff= if you know the highest frequency at which it moves"
    if adapt and cutoff is not None:
        cure = "leave out cutoff=, and as much of it is smoothed away as is safe"
    elif is_left and not adapt and (safe := _safe_cutoff(*raw, scatters, cutoff, smooth=True)):
        cure = f"give cutoff={safe:g}"
    doubt = f"its samples have {_figure(1000 * size)} mm of noise; {cure}"
    return times, poses, Noise(doubt, float(speed), jolt, is_plain)


def noise_in_readings(times: Array, readings: Array, cutoff: float | None) -> Noise | None:
    """Return the noise that an accelerometer's readings have once they are filtered, if it does any harm."""
    if cutoff == math.inf:
        return None
    scatters, interval = [Scatter.of(times, column) for column in readings.T], usual_interval(times)
    size, span = math.hypot(scatters[0].size, scatters[1].size), 0.5 / cutoff if cutoff else interval
    if (left := _PEAK * size * math.sqrt(interval / span)) <= _HARMLESS:
        return None
    safe = _safe_cutoff(times, readings, scatters, cutoff, smooth=False)
    doubt = (
        f"its readings scatter by {_figure(size)} m/s^2; if that is the sensor's noise, "
        + (f"give cutoff={safe:g}" if safe else "record it more exactly")
        + ("" if cutoff else ", and if the deck really shook so, give cutoff=math.inf")
    )
    return Noise(doubt, left * span, 0.0, bool(left > _SHARE * np.quantile(np.hypot(*readings.T[:2]), 0.99)))


def _safe_cutoff(
    times: Array, values: Array, scatters: list[Scatter], cutoff: float | None, *, smooth: bool
) -> float | None:
    """Return the lowest round cutoff (Hz) that takes away nothing but scatter, if one is under `cutoff`.

    Poses are `smooth`. Accelerations get twice the cutoff that passes, since a filter rounds a pulse's edges.
    """

    def is_safe(hz: float) -> bool:
        even, filtered = low_pass(times, values, hz if smooth else hz / 2, smooth=smooth)
        for scatter, column, kept in zip(scatters, values.T, filtered.T, strict=True):
            remainder = column - np.interp(times, even, kept)
            if scatter._replace(size=max(scatter.size, least)).misfits(remainder).any():
                return False
            if smooth and _hidden_jolt(even, kept, scatter.size, 0.5 / hz, interval) > _SLIGHT:
                return False
        return True

    least, interval = 0.3 * max(scatter.size for scatter in scatters), usual_interval(times)
    if times[-1] > 2 * interval * len(times):  # it is mostly gaps
        return None
    allowed = [hz for hz in _CUTOFFS if 1 / times[-1] <= hz < min(0.4 / interval, cutoff or math.inf)]
    return next(filter(is_safe, allowed), None)


def _jitter(times: Array, poses: Array) -> Noise | None:
    """Return the noise of samples that were taken at a steady rate, but have uneven stamps.

    A logger that stamps each sample when it arrives does that, and the jitter then looks like acceleration.
    """
    count, intervals = len(times), np.diff(times)
    if count < _FEWEST or np.ptp(intervals) < 0.01 * intervals.mean():
        return None
    interval, first = np.polyfit(np.arange(count), times, 1)
    even = first + interval * np.arange(count)
    if np.abs(times - even).max() > max(0.25, 10 * interval):
        return None  # samples are missing, or the rate really changes
    stamped, steady = _accelerations(times, poses).max(), _accelerations(even, poses).max()
    if steady > 0.5 * stamped or stamped - steady < _HARMLESS:
        return None
    errors = np.linalg.norm(np.diff(poses, axis=0), axis=1) * np.abs(1 / intervals - 1 / interval)
    return Noise(f"its time stamps are bunched or uneven; give rate={1 / interval:.4g}", float(errors.max()))


def _accelerations(times: Array, poses: Array) -> Array:
    """Return the size of the acceleration at each inner sample, by differences."""
    intervals, squares = np.diff(times), np.zeros(max(len(times) - 2, 0))
    for column in poses.T:  # one at a time, to spare memory
        squares += np.diff(np.diff(column) / intervals) ** 2
    return np.asarray(2 * np.sqrt(squares) / (intervals[1:] + intervals[:-1]))


def _figure(value: float) -> str:
    return np.format_float_positional(value, 2, fractional=False, trim="-")
