"""What `bulletmovers plan` reports: how much of each constraint a run uses, and which one sets the pace."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bulletmovers.core.charts import Chart, figure_of
from bulletmovers.core.checks import Array
from bulletmovers.core.files import write_whole
from bulletmovers.planning.constraints import Constraint, terms_along
from bulletmovers.planning.jerk import jerk_along
from bulletmovers.planning.planned import PlannedMotion

_SHORTEST = 0.01  # of the whole time: a shorter stage counts with the one before it
_FEWEST = 400  # samples

_UNUSED = 0.1  # a limit whose share stays under this is left out


class PacedStretch(NamedTuple):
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

    def stages(self) -> list[PacedStretch]:
        """Return the stages of the run, in order."""
        stages: list[PacedStretch] = []
        for name, group in itertools.groupby(range(len(self.times)), self.binding.__getitem__):
            indices = list(group)
            start, end = indices[0], min(indices[-1] + 1, len(self.times) - 1)
            brief = self.times[end] - self.times[start] < _SHORTEST * self.times[-1]
            if stages and (name == stages[-1].limit or (brief and indices[-1] < end)):
                stages[-1] = stages[-1]._replace(end=end)
            else:
                stages.append(PacedStretch(start, end, name))
        return stages


def charts(usage: Usage, margin: float, along: Array) -> list[Chart]:
    """Return charts of a run's speed and of each constraint's share, along its times or its distances."""
    shares = {name: (along, share) for name, share in usage.shares_in_use().items()}
    stages = [(float(along[stage.start]) * bool(stage.start), stage.limit) for stage in usage.stages()]
    return [
        Chart("Speed (m/s)", {"the deck": (along, usage.speeds)}),
        Chart("Limit in use", shares, {"1 - margin": 1 - margin}, stages=stages),
    ]


def save_plot(usage: Usage, points: Array, margin: float, path: Path) -> None:
    """Draw the path, the speed and the constraints' shares, and save that picture."""
    (x, y, z), shown = usage.positions.T, charts(usage, margin, usage.distances)
    shown += [Chart("z (m)", {"the deck": (usage.distances, z)})] if np.ptp(z) > 0.001 else []
    figure, above = figure_of(usage.summary(), shown, "distance (m)")
    above.set_title("the path, from above")
    above.plot(*points.T[:2], "+", color="grey")
    above.annotate("start", (x[0], y[0]), (4, 6), textcoords="offset points")
    figure.colorbar(above.scatter(x, y, c=usage.speeds, s=10, vmin=0), label="speed (m/s)", location="bottom")
    write_whole(path, figure.savefig)
