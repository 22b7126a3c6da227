"""How much of each of its limits a planned run uses, and which one sets the pace where."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bulletmovers.core.checks import Array
from bulletmovers.motion.limits import Limit, terms_along
from bulletmovers.motion.planned import Run

_SHORTEST = 0.01  # of the whole time: a shorter stage counts with the one before it
_FEWEST = 400  # samples


class Stage(NamedTuple):
    start: int
    end: int
    """Indices into the samples."""
    limit: str


class Usage(NamedTuple):
    """Samples of a run."""

    times: Array
    distances: Array
    speeds: Array
    positions: Array
    shares: dict[str, Array]
    """Of each limit, by its name. At 1, a load would slide, tip or lift off."""
    binding: list[str]
    """The limit that is nearest to the share that it may have."""

    @staticmethod
    def of(run: Run, speed: float, limits: Sequence[Limit]) -> Usage:
        changes = run.timing.times
        edges = np.union1d(changes, np.linspace(0.0, changes[-1], _FEWEST))
        spans = np.diff(edges)
        times = (edges[:-1] + 1e-3 * spans)[spans > 1e-9 * changes[-1]]  # just after each change
        times = np.append(times, np.nextafter(changes[-1], 0.0))
        distances, speeds, rates = run.timing.sample(times)
        a, b = terms_along(run.course, distances)
        terms = a * rates[:, None] + b * (speeds * speeds)[:, None]
        shares, usable = {"speed": speeds / speed}, [1.0]
        for limit in limits:
            shares[f"{limit.subject} {limit.failure}".strip()] = limit.share(terms)
            usable.append(limit.usable)
        names, nearest = list(shares), (np.column_stack(list(shares.values())) / usable).argmax(axis=1)
        positions = run.course.at(distances)[:, :3]
        return Usage(times, distances, speeds, positions, shares, [names[i] for i in nearest])

    def stages(self) -> list[Stage]:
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
