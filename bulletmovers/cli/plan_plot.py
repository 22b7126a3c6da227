"""A plan as a picture."""

from pathlib import Path

import numpy as np

from bulletmovers.core.checks import Array
from bulletmovers.motion.usage import Usage

_UNUSED = 0.1  # a limit whose share stays under this is left out


def save_plot(usage: Usage, points: Array, margin: float, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 6), dpi=110, layout="constrained")
    figure.suptitle(f"{usage.distances[-1]:.2f} m in {usage.times[-1]:.2f} s")
    climbs = np.ptp(usage.positions[:, 2]) > 0.001
    grid = figure.add_gridspec(2 + int(climbs), 2, width_ratios=(2, 3))

    above = figure.add_subplot(grid[:, 0], title="the path, from above", xlabel="x (m)", ylabel="y (m)")
    above.plot(*points.T[:2], "+", color="grey", label="points")
    track = above.scatter(usage.positions[:, 0], usage.positions[:, 1], c=usage.speeds, s=10, vmin=0)
    above.annotate("start", tuple(usage.positions[0, :2]), (4, 6), textcoords="offset points")
    above.set_aspect("equal", adjustable="datalim")
    figure.colorbar(track, label="speed (m/s)", location="bottom")

    speed = figure.add_subplot(grid[0, 1], ylabel="speed (m/s)")
    speed.plot(usage.distances, usage.speeds)
    if climbs:
        height = figure.add_subplot(grid[1, 1], sharex=speed, ylabel="z (m)")
        height.plot(usage.distances, usage.positions[:, 2])
    shares = figure.add_subplot(grid[-1, 1], sharex=speed, ylabel="share in use", xlabel="distance (m)")
    for name, share in usage.shares.items():
        if share.max() > _UNUSED:
            shares.plot(usage.distances, share, label=name, linewidth=1)
    shares.axhline(1 - margin, color="black", linestyle="--", linewidth=0.8, label="1 - margin")
    shares.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=5, frameon=False, fontsize="small")
    shares.set_ylim(0, 1.05)
    for axes in figure.axes:
        axes.grid(alpha=0.3)
    figure.savefig(path)
