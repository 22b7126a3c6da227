"""What a Trajectory and an Accelerogram share: their samples' times, their notes, and loading a file."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from bulletmovers.core import checks
from bulletmovers.core.checks import Array
from bulletmovers.core.errors import require
from bulletmovers.formats import PACKAGES
from bulletmovers.formats.options import MAX_LINES, Options
from bulletmovers.formats.samples import GAP, Samples
from bulletmovers.motion.smoothing import usual_interval

_T = TypeVar("_T")
_SAME_TIME = 1e-9  # s
_LISTED = 12  # names in a note


class Recorded:
    """Samples in time. A subclass sets `_times` and `_doubt`, after it has called `_take`."""

    _times: Array
    # Pickles from version 1.0 lack these two.
    _remarks: tuple[str, ...] = ()
    _doubt: str | None = None

    def _take(self, samples: Samples) -> tuple[Array, NDArray[np.bool_]]:
        """Note the samples' gaps and repeats.

        Returns their times from 0, and which of those are no repeats.
        """
        times = samples.times - samples.times[:1]
        fresh = np.diff(times, prepend=-1.0) > _SAME_TIME
        if fresh.sum() < 2:
            raise ValueError(f"{type(self).__name__} needs samples at two or more different times")
        checks.number("the duration", float(times[-1]))
        self._repeats, kept = tuple(times[~fresh].tolist()), times[fresh]
        gaps = np.flatnonzero(np.diff(kept) > GAP * usual_interval(kept))
        self._gaps = tuple(zip(kept[gaps].tolist(), kept[gaps + 1].tolist(), strict=True))
        self._ignored, self._remarks = tuple(samples.ignored), tuple(samples.remarks)
        return times, fresh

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
        """The time of each sample that was dropped for repeating a time."""
        return list(self._repeats)

    @property
    def notes(self) -> list[str]:
        """Sentences on why its accelerations may be false, on its gaps and repeats, and on unread columns."""
        notes = [*filter(None, [self._doubt]), *self._remarks]
        if self._gaps:
            start, end = max(self._gaps, key=lambda gap: gap[1] - gap[0])
            notes.append(f"gaps: {len(self._gaps)}, the longest {end - start:.3g} s from t = {start:.2f} s")
        if self._repeats:
            notes.append(
                f"repeated times dropped: {len(self._repeats)}, the first at t = {self._repeats[0]:.2f} s"
            )
        if self._ignored:
            more = len(self._ignored) - _LISTED
            listed = ", ".join(self._ignored[:_LISTED])
            notes.append(f"columns not used: {listed}" + (f" and {more} more" if more > 0 else ""))
        return notes

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self._times):,} samples, {self.duration:g} s>"


def doubt_about(motion: object) -> str | None:
    """Return why a recording's accelerations cannot be trusted, and the cure. Other motions give None."""
    return motion._doubt if isinstance(motion, Recorded) else None  # noqa: SLF001 - kept out of its public names


def joined(*doubts: str | None) -> str | None:
    return "; and ".join(filter(None, doubts)) or None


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
    from bulletmovers.formats.reader import read

    try:
        return make(read(Path(path), given), given)
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None
