"""Charts, which a page or a figure shows, and the one way in which matplotlib draws them."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bulletmovers.core.checks import Array
from bulletmovers.core.errors import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

INKS = "#1c6fb8", "#d9660b", "#2b8a3e", "#9c36b5", "#8a6d00", "#0b7285", "#c2255c", "#495057"
"""The colours of a page's series, in order."""
_TITLE_WIDTH = 115  # characters
_MOST_NAMED = 8  # series in a legend


class Chart(NamedTuple):
    """Some series against a time or a distance."""

    title: str
    series: Mapping[str, tuple[Array, Array]]
    """The times or distances and the values of each, by name. A page shows no value below 0."""
    limits: Mapping[str, float] = {}
    """Values that get a dashed line."""
    ceiling: float = math.inf
    """What is higher is drawn at the top, so that a spike does not flatten the rest."""
    stages: Sequence[tuple[float, str]] = ()
    """Times, each with the words that are shown from then on."""


def figure_of(title: str, charts: Sequence[Chart] = (), along: str = "time (s)") -> tuple[Figure, Axes]:
    """Return a figure with a map, and any charts in a column beside that. Also returns the map's axes."""
    require("A plot", "matplotlib")
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 7.5), dpi=110, layout="constrained")
    figure.suptitle(textwrap.fill(title, _TITLE_WIDTH))
    grid = figure.add_gridspec(max(1, len(charts)), 2, width_ratios=(3, 2))
    above = figure.add_subplot(grid[:, 1] if charts else grid[:], xlabel="x (m)", ylabel="y (m)")
    above.set_aspect("equal", adjustable="datalim")
    above.grid(alpha=0.3)
    axes = None
    for row, chart in enumerate(charts):
        axes = figure.add_subplot(grid[row, 0], sharex=axes, ylabel=chart.title[0].lower() + chart.title[1:])
        _draw(chart, axes)
    if axes is not None:
        axes.set_xlabel(along)
    return figure, above


def _draw(chart: Chart, axes: Axes) -> None:
    for name, (places, values) in chart.series.items():
        axes.plot(places, np.minimum(values, chart.ceiling), linewidth=1, label=name)
    for name, value in chart.limits.items():
        axes.axhline(value, color="black", linestyle="--", linewidth=0.8, label=name)
    if 1 < len(chart.series) + len(chart.limits) <= _MOST_NAMED:
        axes.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=4, frameon=False, fontsize="small")
    axes.set_ylim(bottom=min(0.0, *(values.min() for _, values in chart.series.values())))
    axes.grid(alpha=0.3)
