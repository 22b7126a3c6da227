"""A ride as a picture."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Protocol

import numpy as np

from bulletmovers.core.checks import Array
from bulletmovers.core.errors import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_TITLE_WIDTH = 115  # characters
_MOST_FRICTION = 2.0  # the top of that axis, or a jolt would flatten all the rest


class Ride(Protocol):
    """What is drawn of a RideReport."""

    @property
    def times(self) -> Array: ...
    @property
    def slips(self) -> Array: ...
    @property
    def track(self) -> Array: ...
    @property
    def accelerations(self) -> Array: ...
    @property
    def frictions_needed(self) -> Array: ...
    @property
    def deck_tilts(self) -> Array | None: ...
    @property
    def friction(self) -> float | None: ...
    @property
    def fell_at(self) -> float | None: ...


def draw(report: Ride, title: str) -> Figure:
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


def _draw_track(track: Axes, report: Ride) -> None:
    x, y = 1000 * (report.track - report.track[0]).T[:2]
    track.plot(x, y, linewidth=0.8)
    track.plot(0, 0, "o", color="green", label="start")
    track.plot(x[-1], y[-1], "x", color="red", label="end" if report.fell_at is None else "fell off")
    track.set(xlabel="x (mm)", ylabel="y (mm)")
    track.set_aspect("equal", adjustable="datalim")
    track.legend()
    track.grid(alpha=0.3)
