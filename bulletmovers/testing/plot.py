"""The charts of a ride, for its page and for its figure."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from bulletmovers.core.charts import Chart, figure_of
from bulletmovers.core.checks import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bulletmovers.testing.report import RideReport

_MOST_FRICTION = 2.0  # the top of that axis, or a jolt would flatten all the rest
_LEAST_LIFT = 0.001  # m that is worth a chart


def charts(reports: Mapping[str, RideReport], max_slip: float, max_tilt: float | None) -> list[Chart]:
    """Return the charts that these riders need, each by its name. The tilt has one if it is given a limit."""

    def series(values: Callable[[RideReport], Array]) -> dict[str, tuple[Array, Array]]:
        return {name: (each.times, values(each)) for name, each in reports.items()}

    grips = {f"{name} has": each.friction for name, each in reports.items() if each.friction is not None}
    tensions = {
        f"rope {number}" + f" of {name}" * (len(reports) > 1): (each.times, column)
        for name, each in reports.items()
        for number, column in enumerate(each.tensions.T)
    }
    strengths = sorted({strength for each in reports.values() for strength in each._strengths()})
    breaking = {
        "strength" + f" {number + 1}" * (len(strengths) > 1): each for number, each in enumerate(strengths)
    }
    walls = {
        f"{side} wall": (each.times, column)
        for each in reports.values()
        for side, column in each._wall_series().items()
    }
    found = [Chart("Slip (mm)", series(lambda each: 1000 * each.slips), {"allowed": 1000 * max_slip})]
    if max_tilt is not None:
        allowed = {"allowed": math.degrees(max_tilt)}
        found.append(Chart("Tilt (degrees)", series(lambda each: np.degrees(each.tilts)), allowed))
    found.append(Chart("Friction needed", series(lambda each: each.frictions_needed), grips, _MOST_FRICTION))
    return (
        found
        + [Chart("Tension (N)", tensions, breaking)] * bool(tensions)
        + [Chart("Wall force (N)", walls)] * bool(walls)
    )


def draw(report: RideReport, lifts: Array, title: str, max_slip: float) -> Figure:
    """Return a figure with a chart for each series that the ride has, and its track on the deck."""
    more = {
        "Acceleration (m/s²)": report.accelerations,
        "Deck's tilt (degrees)": None
        if report.deck_tilts is None
        else np.degrees(report.deck_tilts).round(6),
        "Lift (mm)": 1000 * lifts if lifts.max() > _LEAST_LIFT else None,
    }
    shown = charts({"the load": report}, max_slip, None)
    shown[2:2] = [
        Chart(name, {name: (report.times, each)}) for name, each in more.items() if each is not None
    ]
    figure, track = figure_of(title[0].upper() + title[1:], shown)
    if report.fell_at is not None:
        for axes in figure.axes[1:]:
            axes.axvline(report.fell_at, color="grey", linestyle=":")
    x, y = 1000 * (report.track - report.track[0]).T[:2]
    track.plot(x, y, linewidth=0.8)
    track.plot(0, 0, "o", color="green", label="start")
    track.plot(x[-1], y[-1], "x", color="red", label="end" if report.fell_at is None else "fell off")
    track.set(title="track on the deck", xlabel="x (mm)", ylabel="y (mm)")
    track.locator_params(axis="x", nbins=5)
    track.legend()
    return figure
