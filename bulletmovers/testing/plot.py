"""A ride as a picture."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

import numpy as np

from bulletmovers.core.checks import Array
from bulletmovers.core.errors import require

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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
    def friction(self) -> float | None: ...
    @property
    def fell_at(self) -> float | None: ...


def draw(report: Ride) -> Figure:
    require("plot", "matplotlib")
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 6), dpi=110, layout="constrained")
    grid = figure.add_gridspec(3, 2, width_ratios=(3, 2))
    slip = figure.add_subplot(grid[0, 0], ylabel="slip (mm)")
    acceleration = figure.add_subplot(grid[1, 0], sharex=slip, ylabel="acceleration (m/s²)")
    friction = figure.add_subplot(grid[2, 0], sharex=slip, ylabel="friction", xlabel="time (s)")
    slip.plot(report.times, 1000 * report.slips)
    acceleration.plot(report.times, report.accelerations, linewidth=0.8)
    friction.plot(
        report.times, np.minimum(report.frictions_needed, _MOST_FRICTION), linewidth=0.8, label="needed"
    )
    if report.friction is not None:
        friction.axhline(report.friction, color="red", linestyle="--", label="the contact has")
    friction.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=2, frameon=False)
    for axes in (slip, acceleration, friction):
        axes.set_ylim(bottom=0)
        axes.grid(alpha=0.3)
        if report.fell_at is not None:
            axes.axvline(report.fell_at, color="grey", linestyle=":")

    x, y = 1000 * (report.track - report.track[0]).T[:2]
    track = figure.add_subplot(grid[:, 1], title="track on the deck", xlabel="x (mm)", ylabel="y (mm)")
    track.plot(x, y, linewidth=0.8)
    track.plot(0, 0, "o", color="green", label="start")
    track.plot(x[-1], y[-1], "x", color="red", label="end" if report.fell_at is None else "fell off")
    track.set_aspect("equal", adjustable="datalim")
    track.legend()
    track.grid(alpha=0.3)
    return figure
