"""What a Trajectory and an Accelerogram share: their samples' times, their notes, and loading a file."""

import math
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core.checks import Array
from bulletmovers.core.errors import require
from bulletmovers.motion_files import PACKAGES
from bulletmovers.motion_files.noise import Noise
from bulletmovers.motion_files.options import MAX_LINES, Options
from bulletmovers.motion_files.samples import GAP, Guess, Samples
from bulletmovers.motion_files.smoothing import usual_interval

_T = TypeVar("_T")
_SAME_TIME = 1e-9  # s
_ROOM = 0.7  # of the usual interval, which a sample needs beside another
_PACKETS = 0.3  # the share of stamps that are shared, above which samples came in packets
_LISTED = 12  # names in a note


class Recorded:
    """Samples in time. A subclass sets `_times` and `_noise`, after it has called `_take`."""

    _times: Array
    # Older pickles lack these.
    _remarks: tuple[str, ...] = ()
    _guesses: tuple[Guess, ...] = ()
    _noise: Noise | None = None
    _doubt: str | None = None  # what version 1 said of the noise

    def _take(self, samples: Samples, given: Options, times: Array) -> slice:
        """Note what the samples say of themselves, and return the part from `start` to `end`.

        `times` are those that `own_times` gave them.
        """
        stamps, start, end = samples.times - samples.times[0], given.start or 0.0, given.end or math.inf
        part = slice(int(times.searchsorted(start - _SAME_TIME)), int(times.searchsorted(end + _SAME_TIME)))
        if len(kept := times[part]) < 2:
            raise ValueError(f"it lasts {times[-1]:g} s, and has fewer than two samples from start= to end=")
        start, end = kept[0], kept[-1]
        shared = stamps[1:][np.diff(stamps) <= _SAME_TIME]
        self._repeats = tuple((shared[(start <= shared) & (shared <= end)] - start).tolist())
        gaps = np.flatnonzero(np.diff(kept) > GAP * usual_interval(kept))
        self._gaps = tuple(zip((kept[gaps] - start).tolist(), (kept[gaps + 1] - start).tolist(), strict=True))
        guesses = [guess.later(-samples.times[0] - start) for guess in samples.guesses]
        self._guesses = tuple(guess for guess in guesses if guess.end >= 0 and guess.start <= end - start)
        self._ignored, self._remarks = tuple(samples.ignored), tuple(samples.remarks)
        return part

    @property
    def duration(self) -> float:
        """Seconds from the first sample to the last."""
        return float(self._times[-1])

    @property
    def times(self) -> Array:
        """The times of its samples, from 0."""
        return self._times.copy()

    @property
    def gaps(self) -> list[tuple[float, float]]:
        """The start and end (s) of each interval between samples that is over five times the usual one."""
        return list(self._gaps)

    @property
    def repeats(self) -> list[float]:
        """The stamp of each sample that had the same one as the sample before it."""
        return list(self._repeats)

    @property
    def notes(self) -> list[str]:
        """Sentences on why its accelerations may be false, on its gaps and repeats, and on unread columns."""
        return [*self._doubts(), *self._facts()]

    def _doubts(self) -> list[str]:
        noise = noise_of(self)
        return [noise.doubt] if noise and noise.is_plain else []

    def _facts(self) -> list[str]:
        """Return its notes less the doubts, which a verdict raises if they matter."""
        notes = [*self._remarks, *(guess.in_words() for guess in self._guesses[:_LISTED])]
        if self._gaps:
            start, end = max(self._gaps, key=lambda gap: gap[1] - gap[0])
            notes.append(f"gaps: {len(self._gaps)}, the longest {end - start:.3g} s from t = {start:.2f} s")
        if self._repeats:
            notes.append(f"repeated times: {len(self._repeats)}, the first at t = {self._repeats[0]:.2f} s")
        if self._ignored:
            more = len(self._ignored) - _LISTED
            listed = ", ".join(self._ignored[:_LISTED])
            notes.append(f"columns not used: {listed}" + (f" and {more} more" if more > 0 else ""))
        return notes

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self._times):,} samples, {self.duration:g} s>"


def noise_of(motion: object) -> Noise | None:
    """Return what a recording's noise could do to a ride. Other motions give None."""
    if not isinstance(motion, Recorded):
        return None
    return Noise(motion._doubt, math.inf) if motion._doubt else motion._noise


def guesses_in(motion: object) -> list[Guess]:
    """Return the stretches in which a recording's motion may be false. Other motions have none."""
    if not isinstance(motion, Recorded):
        return []
    return [*motion._guesses, *(Guess(*gap, "the recording has a gap") for gap in motion.gaps)]


def own_times(stamps: Array, *, squeeze: bool) -> Array:
    """Return a time from 0 for each sample, with those that share a stamp spread out at the usual interval.

    They go after their stamp, or before it if only that has room. With no room on either side they keep it,
    unless they `squeeze` in, as the samples of packets always do.
    """
    stamps = stamps - stamps[:1]
    firsts = np.flatnonzero(np.diff(stamps, prepend=-1.0) > _SAME_TIME)
    if len(firsts) < 2:
        raise ValueError("a recording needs samples at two or more different times")
    checks.number("the duration", float(stamps[-1]))
    if len(firsts) == len(stamps):
        return stamps
    counts, intervals = np.diff(firsts, append=len(stamps)), np.diff(stamps[firsts])
    usual, in_packets = np.median(intervals / counts[:-1]), np.mean(counts > 1) > _PACKETS
    after = np.append(intervals, np.inf) / counts
    before = np.append(0.0, intervals * (counts[:-1] == 1)) / counts
    is_late = (after < _ROOM * usual) & (before >= _ROOM * usual) & ~in_packets
    steps = np.where(is_late, before, after)
    steps = np.where(steps > 2 * usual, usual, steps) * (squeeze | in_packets | (steps >= _ROOM * usual))
    ranks = np.arange(len(stamps)) - np.repeat(firsts + is_late * (counts - 1), counts)
    return np.asarray(np.repeat(stamps[firsts], counts) + ranks * np.repeat(steps, counts))


def checked_times(times: Iterable[float], name: str, count: int) -> Array:
    """Check an argument `times`, which goes with an argument of this name that has `count` items."""
    stamps = np.array([checks.number("times", time) for time in checks.items("times", times, most=MAX_LINES)])
    if len(stamps) != count:
        raise ValueError(f"times and {name} must be as long as each other, got {len(stamps)} and {count}")
    if (back := np.flatnonzero(np.diff(stamps) < 0)).size:
        raise ValueError(f"times must not go back, but times[{back[0] + 1}] does")
    return stamps


def load(path: Any, given: Options, make: Callable[[Samples, Options], _T]) -> _T:
    """Check an argument `path`, and return what `make` makes of that file. Its errors name the file."""
    if not isinstance(path, (str, os.PathLike)):
        raise TypeError(f"path must be a file name or a path, got {checks.show(path)}")
    require("A motion file", "scipy", *PACKAGES)
    from bulletmovers.motion_files.reader import read

    try:
        return make(read(Path(path), given), given)
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None
