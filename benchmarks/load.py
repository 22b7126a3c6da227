"""The time and memory that loading a long TUM file takes. Each size runs in a process of its own."""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import bulletmovers as bm


def write(path: Path, rows: int) -> None:
    t = np.arange(rows) / 200
    table = [1.3e9 + t, np.sin(t), np.cos(t), np.sin(0.3 * t), 0 * t, 0 * t, np.sin(0.1 * t), np.cos(0.1 * t)]
    np.savetxt(path, np.transpose(table), "%.6f", header="timestamp tx ty tz qx qy qz qw")


def load(path: Path) -> tuple[float, float]:
    bm.Trajectory([0, 1], [(0, 0, 0)] * 2)  # imports scipy
    start = time.perf_counter()
    bm.Trajectory.load(path)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


if __name__ == "__main__":
    print("| Rows | Load (s) | Peak memory (MB) |\n|--:|--:|--:|")
    for rows in map(int, sys.argv[1:] or (250_000, 500_000, 1_000_000)):
        with tempfile.TemporaryDirectory() as folder:
            for job, arguments in ((write, (rows,)), (load, ())):
                with ProcessPoolExecutor(1) as pool:
                    result = pool.submit(job, Path(folder, "long.txt"), *arguments).result()
        print(f"| {rows:,} | {result[0]:.1f} | {result[1]:.0f} |")
