"""Path queries on a Moving AI grid map, beside pynavmesh on the same triangles (`pip install pynavmesh`).

A detour is measured against the shorter of the two paths.
"""

import argparse
import statistics
import time
from pathlib import Path

import numpy as np
import shapely
from pathfinder import PathFinder

import bulletmovers as bm


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "map", type=Path, help="a .map file: four header lines, then rows in which . is floor"
    )
    parser.add_argument("--queries", type=int, default=200)
    options = parser.parse_args()
    rows = options.map.read_text().splitlines()[4:]
    cells = np.array([(x, y) for y, row in enumerate(rows) for x, mark in enumerate(row) if mark == "."])
    mesh = bm.Navmesh.from_polygon(shapely.union_all(shapely.box(*cells.T, *(cells.T + 1))).simplify(0))
    y_up = [(x, 0.0, y) for x, y, _ in mesh.vertices.tolist()]
    peer = PathFinder(y_up, mesh.triangles[:, ::-1].tolist())
    finders = {
        "bulletmovers": lambda a, b: mesh.find_path((*a, 0), (*b, 0)),
        "pynavmesh": lambda a, b: peer.search_path((a[0], 0.0, a[1]), (b[0], 0.0, b[1])),
    }
    times, lengths = ({name: [] for name in finders} for _ in range(2))
    for start, goal in (np.random.default_rng(0).choice(cells, (options.queries, 2)) + 0.5).tolist():
        for name, find in finders.items():
            began = time.perf_counter()
            path = find(start, goal)
            times[name].append(1000 * (time.perf_counter() - began))
            found = path is not None and len(path) > 1
            lengths[name].append(np.linalg.norm(np.diff(path, axis=0), axis=1).sum() if found else np.nan)
    print(f"{len(mesh.triangles):,} triangles\n")
    print("| | Median (ms) | Slowest (ms) | Longest detour |\n|---|--:|--:|--:|")
    for name, taken in times.items():
        detour = np.nanmax(np.divide(lengths[name], np.fmin(*lengths.values()))) - 1
        print(f"| {name} | {statistics.median(taken):.1f} | {max(taken):.0f} | {detour:.0%} |")


if __name__ == "__main__":
    main()
