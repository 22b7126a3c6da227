"""The time and memory that loading a long file takes. Each one runs in a process of its own.

The time includes importing pandas, and the memory is that of the whole process.
"""

import itertools
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import bulletmovers as bm


def write_poses(path: Path, rows: int, noise: float = 0.0) -> None:
    t = np.arange(rows) / 200
    table = [1.3e9 + t, np.sin(t), np.cos(t), np.sin(0.3 * t), 0 * t, 0 * t, np.sin(0.1 * t), np.cos(0.1 * t)]
    table[1:] += np.random.default_rng(0).normal(0, noise, (7, rows))
    np.savetxt(path, np.transpose(table), "%.6f", header="timestamp tx ty tz qx qy qz qw")


def write_noisy_poses(path: Path, rows: int) -> None:
    """Write poses with a tenth of a millimetre of noise in every column, which `load` smooths away."""
    write_poses(path, rows, 1e-4)


def write_accelerations(path: Path, rows: int) -> None:
    t = np.arange(rows) / 200
    forces = [np.sin(t), np.cos(t), 9.81 + np.sin(0.3 * t)] + np.random.default_rng(0).normal(
        0, 0.02, (3, rows)
    )
    names = ["Time (s)", *(f"Acceleration {axis} (m/s^2)" for axis in "xyz"), "Absolute acceleration (m/s^2)"]
    table = np.transpose([t, *forces, np.linalg.norm(forces, axis=0)])
    np.savetxt(path, table, "%.9E", ",", header=",".join(names), comments="")


def load(path: Path, kind: type[bm.Trajectory | bm.Accelerogram]) -> tuple[float, float]:
    bm.Trajectory([0, 1], [(0, 0, 0)] * 2)  # imports scipy
    start = time.perf_counter()
    kind.load(path)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


if __name__ == "__main__":
    print("| File | Rows | Load (s) | Peak memory (MB) |\n|---|--:|--:|--:|")
    files = (
        ("TUM", write_poses, bm.Trajectory),
        ("TUM with noise", write_noisy_poses, bm.Trajectory),
        ("phyphox", write_accelerations, bm.Accelerogram),
    )
    for (name, write, kind), rows in itertools.product(files, map(int, sys.argv[1:] or (250_000, 1_000_000))):
        with tempfile.TemporaryDirectory() as folder:
            for job, arguments in ((write, (rows,)), (load, (kind,))):
                with ProcessPoolExecutor(1) as pool:
                    result = pool.submit(job, Path(folder, "long.txt"), *arguments).result()
        print(f"| {name} | {rows:,} | {result[0]:.1f} | {result[1]:.0f} |")
