"""A navmesh and its paths, as a picture."""

import os

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core.checks import Array
from bulletmovers.core.errors import require


def save_picture(file: str | os.PathLike[str], triangles: Array, borders: Array, paths: list[Array]) -> None:
    if not isinstance(file, (str, os.PathLike)):
        raise TypeError(f"file must be a file name or a path, got {checks.show(file)}")
    require("save_picture", "matplotlib")
    from matplotlib.collections import LineCollection, PolyCollection
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 8), dpi=120, layout="constrained")
    axes = figure.add_subplot(aspect="equal", xlabel="x (m)", ylabel="y (m)")
    heights = triangles[:, :, 2].mean(axis=1)
    order = np.argsort(heights)  # upper floors over lower ones
    floors = PolyCollection(list(triangles[order, :, :2]), array=heights[order], alpha=0.75, linewidths=0)
    axes.add_collection(floors)
    axes.add_collection(LineCollection(list(borders[:, :, :2]), colors="black", linewidths=0.5))
    if np.ptp(heights) > 1e-3:
        figure.colorbar(floors, label="z (m)", shrink=0.7)
    else:
        floors.set(array=None, facecolor="lightsteelblue")
    for path in paths:
        axes.plot(path[:, 0], path[:, 1], "o-", color="red", linewidth=1.2, markersize=4, markevery=[0, -1])
    axes.autoscale_view()
    figure.savefig(file)
