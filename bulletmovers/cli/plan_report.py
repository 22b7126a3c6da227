"""What `bulletmovers plan` reports: how much of each constraint a run uses, and which one sets the pace."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bulletmovers.core.checks import Array
from bulletmovers.core.files import write_whole
from bulletmovers.motion.constraints import Constraint, terms_along
from bulletmovers.motion.jerk import jerk_along
from bulletmovers.motion.planned import PlannedMotion
from bulletmovers.replay.notes import Chart

_SHORTEST = 0.01  # of the whole time: a shorter stage counts with the one before it
_FEWEST = 400  # samples

_UNUSED = 0.1  # a limit whose share stays under this is left out


class Stage(NamedTuple):
    """A part of a run in which one constraint sets the pace. `start` and `end` are indices of samples."""

    start: int
    end: int
    limit: str


class Usage(NamedTuple):
    """Samples of a planned run, and of how near it is to each of its constraints."""

    times: Array
    distances: Array
    speeds: Array
    positions: Array
    shares: dict[str, Array]
    """The share in use of each constraint, by name. At 1, a load would slide, tip or lift off."""
    binding: list[str]
    """For each sample, the name of the constraint that is nearest to the share that it may have."""

    @staticmethod
    def of(run: PlannedMotion, speed: float, jerk: float | None, constraints: Sequence[Constraint]) -> Usage:
        changes = run._profile.times
        edges = np.union1d(changes, np.linspace(0.0, changes[-1], _FEWEST))
        spans = np.diff(edges)
        times = (edges[:-1] + 1e-3 * spans)[spans > 1e-9 * changes[-1]]  # just after each change
        times = np.append(times, np.nextafter(changes[-1], 0.0))
        distances, speeds, rates = np.transpose([run._profile.state_at(t) for t in times.tolist()])
        a, b, c = terms_along(run._path, distances)
        terms = a * rates[:, None] + b * (speeds * speeds)[:, None] + c
        shares = {"speed": speeds / speed}
        if jerk is not None:
            shares["max_jerk"] = jerk_along(run._path, *run._profile.states(times)) / jerk
        usable = [1.0] * len(shares)
        for constraint in constraints:
            shares[constraint.name] = constraint.share(terms)
            usable.append(constraint.usable)
        names, nearest = list(shares), (np.column_stack(list(shares.values())) / usable).argmax(axis=1)
        positions = run._path.at(distances)[:, :3]
        return Usage(times, distances, speeds, positions, shares, [names[i] for i in nearest])

    def shares_in_use(self) -> dict[str, Array]:
        """Return the shares of those limits that are worth showing."""
        return {name: share for name, share in self.shares.items() if share.max() > _UNUSED}

    def summary(self) -> str:
        return f"{self.distances[-1]:,.2f} m in {self.times[-1]:,.2f} s, at up to {self.speeds.max():.2f} m/s"

    def stages(self) -> list[Stage]:
        """Return the stages of the run, in order."""
        stages: list[Stage] = []
        for name, group in itertools.groupby(range(len(self.times)), self.binding.__getitem__):
            indices = list(group)
            start, end = indices[0], min(indices[-1] + 1, len(self.times) - 1)
            brief = self.times[end] - self.times[start] < _SHORTEST * self.times[-1]
            if stages and (name == stages[-1].limit or (brief and indices[-1] < end)):
                stages[-1] = stages[-1]._replace(end=end)
            else:
                stages.append(Stage(start, end, name))
        return stages


def charts(usage: Usage, margin: float) -> list[Chart]:
    """Return the charts for a run's page: its speed, and the share in use of each constraint."""
    shares = {name: (usage.times, share) for name, share in usage.shares_in_use().items()}
    stages = [(float(usage.times[stage.start]) * bool(stage.start), stage.limit) for stage in usage.stages()]
    return [
        Chart("Speed (m/s)", {"the deck": (usage.times, usage.speeds)}),
        Chart("Limit in use:", shares, {"1 - margin": 1 - margin}, stages=stages),
    ]


def save_plot(usage: Usage, points: Array, margin: float, path: Path) -> None:
    """Draw the path, the speed and the constraints' shares, and save that picture."""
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
    for name, share in usage.shares_in_use().items():
        shares.plot(usage.distances, share, label=name, linewidth=1)
    shares.axhline(1 - margin, color="black", linestyle="--", linewidth=0.8, label="1 - margin")
    shares.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=5, frameon=False, fontsize="small")
    shares.set_ylim(0, 1.05)
    for axes in figure.axes:
        axes.grid(alpha=0.3)
    write_whole(path, figure.savefig)
