"""RideReport: what happened to a rider and why, in figures, in words and as a plot."""

from __future__ import annotations

import math
import os
import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core.checks import Array
from bulletmovers.core.errors import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes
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

_TITLE_WIDTH = 115  # characters
_MOST_FRICTION = 2.0  # the top of that axis, or a jolt would flatten all the rest


@dataclass(frozen=True, eq=False, repr=False)
class RideReport:
    """How a rider rode, in the deck's frame and from where the rider was at the start.

    The series have a row for each tick. Once the rider has fallen off, its own series keep their last value,
    and the deck's go on. A report can be pickled.
    """

    times: Array
    """The time from the start (s)."""
    slips: Array
    """How far the rider's centre of mass has moved along the deck (m)."""
    slides: Array
    """How far its foot has moved (m). A rider that tips has more slip than slide."""
    tilts: Array
    """How far it leans from how it stood (rad)."""
    track: Array
    """Its centre of mass in the deck's axes (m), as an (n, 3) array."""
    accelerations: Array
    """The size of the deck's acceleration at the rider's starting place (m/s²)."""
    frictions_needed: Array
    """The ratio of sideways to normal load at that place. It is infinite if the deck outruns gravity."""
    airborne_time: float
    """The seconds for which nothing bore the rider."""
    fell_at: float | None
    """When it left the deck for good (s), or None if it stayed."""
    friction: float | None
    """The friction of its contact: the product of the two bodies' values. None if it never touched."""
    round: bool = False
    """Whether the rider is a ball or a capsule."""
    deck_tilts: Array | None = None
    """How far the deck leans from level under it (rad). None in a report that version 1.0 stored."""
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
        """Return "held", or how the rider first failed: "slipped", "tipped", "rolled" or "fell".

        Args:
            max_slip: how far it may move along the deck (m).
            max_tilt: how far it may lean from how it stood (rad).
        """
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
        """Return the `outcome` in a sentence: how far, from when, the likely cause, and any `doubt`."""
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
        """Return the last moment before `series` reached `limit` at which it was still near nothing."""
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
        """Return its figures as JSON-ready data, and with `series` its series too. Infinity becomes None."""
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
        """Return a matplotlib Figure of the ride. It needs the extra `full`.

        Args:
            file: a file to save the figure in, if any.
            max_slip: the limit on slip (m) for the verdict, which is the figure's title.
            max_tilt: the limit on tilt (rad), likewise.
        """
        if file is not None and not isinstance(file, (str, os.PathLike)):
            raise TypeError(f"file must be a file name or a path, got {checks.show(file)}")
        figure = _draw(self, self.verdict(max_slip=max_slip, max_tilt=max_tilt))
        if file is not None:
            figure.savefig(file)
        return figure

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, RideReport):
            return NotImplemented
        return all(np.array_equal(value, getattr(other, name)) for name, value in vars(self).items())

    def __repr__(self) -> str:
        return f"<RideReport of {self.seconds:g} s: {self.verdict()}>"


def _draw(report: RideReport, title: str) -> Figure:
    require("plot", "matplotlib")
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 7.5), dpi=110, layout="constrained")
    figure.suptitle(textwrap.fill(title[0].upper() + title[1:], _TITLE_WIDTH))
    grid = figure.add_gridspec(3 + (report.deck_tilts is not None), 2, width_ratios=(3, 2))
    slip = figure.add_subplot(grid[0, 0], ylabel="slip (mm)")
    acceleration = figure.add_subplot(grid[1, 0], sharex=slip, ylabel="acceleration (m/s²)")
    friction = figure.add_subplot(grid[2, 0], sharex=slip, ylabel="friction")
    slip.plot(report.times, 1000 * report.slips)
    acceleration.plot(report.times, report.accelerations, linewidth=0.8)
    friction.plot(
        report.times, np.minimum(report.frictions_needed, _MOST_FRICTION), linewidth=0.8, label="needed"
    )
    if report.friction is not None:
        friction.axhline(report.friction, color="red", linestyle="--", label="the contact has")
    friction.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=2, frameon=False)
    _draw_track(figure.add_subplot(grid[:, 1], title="track on the deck"), report)
    traces = [slip, acceleration, friction]
    if report.deck_tilts is not None:
        traces.append(figure.add_subplot(grid[3, 0], sharex=slip, ylabel="deck's tilt (degrees)"))
        traces[-1].plot(report.times, np.degrees(report.deck_tilts), linewidth=0.8)
        traces[-1].set_ylim(top=max(1.0, 1.05 * np.degrees(report.deck_tilts.max())))
    for axes in traces:
        axes.set_ylim(bottom=0)
        axes.grid(alpha=0.3)
        if report.fell_at is not None:
            axes.axvline(report.fell_at, color="grey", linestyle=":")
    traces[-1].set_xlabel("time (s)")
    return figure


def _draw_track(track: Axes, report: RideReport) -> None:
    x, y = 1000 * (report.track - report.track[0]).T[:2]
    track.plot(x, y, linewidth=0.8)
    track.plot(0, 0, "o", color="green", label="start")
    track.plot(x[-1], y[-1], "x", color="red", label="end" if report.fell_at is None else "fell off")
    track.set(xlabel="x (mm)", ylabel="y (mm)")
    track.set_aspect("equal", adjustable="datalim")
    track.legend()
    track.grid(alpha=0.3)
