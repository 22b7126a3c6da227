"""RideReport: what happened to a rider, and why."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core.checks import Array
from bulletmovers.testing.plot import draw

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_SLIP, MAX_TILT = 0.01, 0.1  # m and rad; the default limits
_ONSET = 0.05  # the share of a limit at which a failure counts as having begun
_SUMMARY = (
    "seconds",
    "max_slip",
    "max_tilt",
    "airborne_time",
    "fell_at",
    "peak_acceleration",
    "friction_needed",
    "friction",
    "doubt",
)
_SERIES = ("times", "slips", "slides", "tilts", "accelerations", "frictions_needed", "track", "deck_tilts")


@dataclass(frozen=True, eq=False, repr=False)
class RideReport:
    """A ride, in the deck's frame and from where the rider was at its start. The series have a row a tick.

    Once the rider has fallen off, its own series keep their last value, and the deck's go on.
    """

    times: Array
    """s from the start."""
    slips: Array
    """m that its centre of mass has moved along the deck."""
    slides: Array
    """m that its foot has moved. A rider that tips has more slip than slide."""
    tilts: Array
    """rad that it leans from how it stood."""
    track: Array
    """(n, 3): its centre of mass, in the deck's axes."""
    accelerations: Array
    """m/s² of the deck, at the rider's starting place."""
    frictions_needed: Array
    """The ratio of sideways to normal load there; infinite if the deck drops faster than gravity."""
    airborne_time: float
    """s for which nothing bore it."""
    fell_at: float | None
    """When it left the deck for good (s)."""
    friction: float | None
    """What its contact has: the product of the two bodies' values. None if it never touched."""
    round: bool = False
    """Whether it is a ball or a capsule."""
    deck_tilts: Array | None = None
    """rad that the deck leans from level under it. None in a report that version 1.0 stored."""
    doubt: str | None = None
    """Why the recording's accelerations, and so this report, cannot be trusted, and what cures that."""

    @property
    def seconds(self) -> float:
        """How long the ride took."""
        return float(self.times[-1])

    @property
    def max_slip(self) -> float:
        """The largest of `slips` (m)."""
        return float(self.slips.max())

    @property
    def max_tilt(self) -> float:
        """The largest of `tilts` (rad)."""
        return float(self.tilts.max())

    @property
    def peak_acceleration(self) -> float:
        """The largest of `accelerations` (m/s²)."""
        return float(self.accelerations.max())

    @property
    def friction_needed(self) -> float:
        """The least friction with which the load would not slide."""
        return float(self.frictions_needed.max())

    def outcome(self, *, max_slip: float = MAX_SLIP, max_tilt: float = MAX_TILT) -> str:
        """How it first broke these limits (m, rad): "slipped", "tipped", "rolled" or "fell"; else "held"."""
        max_slip, max_tilt = (
            checks.non_negative("max_slip", max_slip),
            checks.non_negative("max_tilt", max_tilt),
        )
        broken = np.flatnonzero((self.slips > max_slip) | (self.tilts > max_tilt))
        if not broken.size:
            return "held" if self.fell_at is None else "fell"
        if self.slides[broken[0]] > 0.5 * self.slips[broken[0]]:
            return "slipped"
        return "rolled" if self.round else "tipped"

    def verdict(self, *, max_slip: float = MAX_SLIP, max_tilt: float = MAX_TILT) -> str:
        """The outcome in a sentence: how far, from when, the likely cause, and any `doubt`."""
        outcome = self.outcome(max_slip=max_slip, max_tilt=max_tilt)
        fall = "" if self.fell_at is None else f"fell off at t = {self.fell_at:.1f} s"
        if outcome == "held":
            event = f"held within {1000 * self.max_slip:.2f} mm"
        elif outcome == "fell":
            event = fall
        elif outcome == "tipped":
            onset = self._onset(self.tilts, min(max_tilt, self.max_tilt))
            event = f"tipped {math.degrees(self.max_tilt):.1f} degrees from t = {onset:.1f} s"
        else:
            distance = np.format_float_positional(self.max_slip, 2, fractional=False, trim="-")
            onset = self._onset(self.slips, min(max_slip, self.max_slip))
            event = f"{outcome} {distance} m from t = {onset:.1f} s"
        if fall and outcome != "fell":
            event += f" and {fall}"
        doubt = "" if self.doubt is None else f". Do not trust this: {self.doubt}"
        return f"{event}; {self._cause(outcome)}{doubt}"

    def _onset(self, series: Array, limit: float) -> float:
        """The last moment before `series` reached `limit` at which it was still near nothing."""
        calm = np.flatnonzero(series[: np.argmax(series >= limit) + 1] <= _ONSET * limit)
        return float(self.times[calm[-1]]) if calm.size else 0.0

    def _cause(self, outcome: str) -> str:
        needed = self.friction_needed
        if math.isinf(needed):
            when = self.times[np.argmax(self.frictions_needed)]
            return f"the deck dropped faster than gravity at t = {when:.1f} s, so no friction is enough"
        if outcome == "tipped":
            return f"it is too tall for its base under a sideways load of {needed:.2f} times its weight"
        if outcome == "rolled":
            return "friction cannot hold a round load"
        cause = f"the deck needed friction {needed:.2f}"
        if self.friction is None:
            return cause
        cause += f" and the contact has {self.friction:.2f}"
        if outcome != "held" and needed < self.friction:
            cause += ", so look for free wheels, a push, or the engine's damping"
        return cause

    def to_dict(self, *, series: bool = False) -> dict[str, Any]:
        """JSON-ready data, with the time series if asked. An infinite friction becomes None."""
        data = {name: None if (value := getattr(self, name)) == math.inf else value for name in _SUMMARY}
        for name in _SERIES if checks.flag("series", series) else ():
            values = getattr(self, name)
            data[name] = None if values is None else [None if v == math.inf else v for v in values.tolist()]
        return data

    def plot(
        self,
        file: str | os.PathLike[str] | None = None,
        *,
        max_slip: float = MAX_SLIP,
        max_tilt: float = MAX_TILT,
    ) -> Figure:
        """A matplotlib Figure, with the verdict for these limits as its title; saved, if given a `file`."""
        if file is not None and not isinstance(file, (str, os.PathLike)):
            raise TypeError(f"file must be a file name or a path, got {checks.show(file)}")
        figure = draw(self, self.verdict(max_slip=max_slip, max_tilt=max_tilt))
        if file is not None:
            figure.savefig(file)
        return figure

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, RideReport):
            return NotImplemented
        return all(np.array_equal(value, getattr(other, name)) for name, value in vars(self).items())

    def __repr__(self) -> str:
        return f"<RideReport of {self.seconds:g} s: {self.verdict()}>"
