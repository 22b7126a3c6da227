"""Drawing a RideReport with matplotlib."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np

from bulletmovers.core.checks import Array
from bulletmovers.core.errors import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from bulletmovers.testing.report import RideReport

_TITLE_WIDTH = 115  # characters
MOST_FRICTION_SHOWN = 2.0  # the top of that axis, or a jolt would flatten all the rest
_MOST_NAMED = 8  # ropes in a legend
_LEAST_LIFT = 0.001  # m that is worth a chart
_ABOVE: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 0.97), "frameon": False}


def draw(report: RideReport, lifts: Array, title: str) -> Figure:
    """Return a figure with a chart for each series that the ride has, and its track on the deck."""
    require("plot", "matplotlib")
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 7.5), dpi=110, layout="constrained")
    figure.suptitle(textwrap.fill(title[0].upper() + title[1:], _TITLE_WIDTH))
    more = {"deck's tilt (degrees)": None if report.deck_tilts is None else np.degrees(report.deck_tilts)}
    more["lift (mm)"] = 1000 * lifts if lifts.max() > _LEAST_LIFT else None
    more["tension (N)"] = report.tensions if report.tensions.size else None
    charts = {label: series for label, series in more.items() if series is not None}
    grid = figure.add_gridspec(3 + len(charts), 2, width_ratios=(3, 2))
    slip = figure.add_subplot(grid[0, 0], ylabel="slip (mm)")
    acceleration = figure.add_subplot(grid[1, 0], sharex=slip, ylabel="acceleration (m/s²)")
    friction = figure.add_subplot(grid[2, 0], sharex=slip, ylabel="friction")
    slip.plot(report.times, 1000 * report.slips)
    acceleration.plot(report.times, report.accelerations, linewidth=0.8)
    friction.plot(
        report.times, np.minimum(report.frictions_needed, MOST_FRICTION_SHOWN), linewidth=0.8, label="needed"
    )
    if report.friction is not None:
        friction.axhline(report.friction, color="red", linestyle="--", label="the contact has")
    friction.legend(ncols=2, **_ABOVE)
    _draw_track(figure.add_subplot(grid[:, 1], title="track on the deck"), report)
    traces = [slip, acceleration, friction]
    for label, series in charts.items():
        traces.append(figure.add_subplot(grid[len(traces), 0], sharex=slip, ylabel=label))
        lines = traces[-1].plot(report.times, series, linewidth=0.8)
        traces[-1].set_ylim(top=max(1.0, 1.05 * series.max()))
        if 1 < len(lines) <= _MOST_NAMED:
            traces[-1].legend(lines, [f"rope {n}" for n in range(len(lines))], ncols=4, **_ABOVE)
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
    track.locator_params(axis="x", nbins=5)
    track.legend()
    track.grid(alpha=0.3)
