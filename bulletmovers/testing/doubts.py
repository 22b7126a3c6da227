"""Whether a flaw in a recording could change the outcome of a ride on it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from bulletmovers.motion_files.noise import Noise
from bulletmovers.motion_files.samples import GRAVITY, Guess

if TYPE_CHECKING:
    from bulletmovers.testing.report import RideReport

_NEAR = 0.2  # s round a guess, in which the curve through the samples is a guess too
_MOVING = 0.001  # m/s
_SLID = 0.1  # rad of tilt, past which a load's foot no longer shows how far it slid


def noise_could_slide(report: RideReport, noise: Noise, max_slip: float) -> bool:
    """Return whether the load would have stayed within a limit, but for sliding no faster than the noise."""
    upright = np.maximum.accumulate(report.tilts) < _SLID
    rows = slice(None) if report.round else slice(max(2, int(upright.sum())))
    steps = np.linalg.norm(np.diff(report.track[rows], axis=0), axis=1)
    by_noise = np.cumsum(np.minimum(steps, noise.speed * np.diff(report.times[rows])))
    return bool(noise.speed and (report.slips[rows][1:] - by_noise).max(initial=0.0) <= max_slip)


def noise_could_lift(report: RideReport, noise: Noise, max_lift: float) -> bool:
    """Return whether a load went no further past a limit than the noise could throw it."""
    return bool(noise.speed) and report.max_lift - (2 * noise.speed) ** 2 / (2 * GRAVITY) <= max_lift


def smoothing_could_hide(report: RideReport, noise: Noise, max_slip: float) -> bool:
    """Return whether a jolt that was smoothed along with the noise could have slid a load past a limit."""
    if not (noise.jolt and report.friction):
        return False
    return report.max_slip + noise.jolt**2 / (2 * report.friction * GRAVITY) > max_slip


def about_guesses(
    report: RideReport, guesses: Sequence[Guess], failed_at: int | None, max_slip: float
) -> Iterator[str]:
    """Yield the guess that could decide a ride, if one could. `failed_at` is the row in which it failed."""
    if failed_at is None:
        deciding = [g for g in guesses if g.may_be_worse and g.start <= report.seconds and g.end >= 0.0]
    else:
        deciding = _behind_failure(report, guesses, failed_at, max_slip)
    for guess in deciding[:1]:
        yield f"{guess.in_words()}, where the motion is a guess; leave that out with start= or end="


def _behind_failure(report: RideReport, guesses: Sequence[Guess], row: int, max_slip: float) -> list[Guess]:
    """Return the guesses in which a load moved before it failed, unless it also moved far elsewhere."""
    if not guesses:
        return []
    times, steps = report.times[1:], np.diff(report.track, axis=0)
    moving = np.linalg.norm(steps, axis=1) > _MOVING * np.diff(report.times)
    starts, ends = np.flatnonzero(np.diff(moving, prepend=False, append=False)).reshape(-1, 2).T
    culprits = []
    for guess in guesses:
        first, last = times.searchsorted([guess.start - _NEAR, guess.end + _NEAR])
        spells = slice(ends.searchsorted(first, "right"), starts.searchsorted(last))
        for start, end in zip(starts[spells], ends[spells], strict=True):
            steps[max(start, first) : end] = 0.0
            culprits += [guess] if max(start, first) < row else []
    return culprits if np.linalg.norm(np.cumsum(steps, axis=0), axis=1).max(initial=0.0) <= max_slip else []
