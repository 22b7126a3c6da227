"""Random floor plans from scenes/floor_plans.py. A fault is printed with its seed, for `--seed`."""

import argparse
import functools
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor

from scenes.floor_plans import judge


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plans", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0, help="of the first plan")
    parser.add_argument("--rate", type=int, default=240, help="ticks a second")
    options = parser.parse_args()
    seeds, verdicts = range(options.seed, options.seed + options.plans), []
    with ProcessPoolExecutor() as pool:
        for seed, verdict in zip(
            seeds, pool.map(functools.partial(judge, time_step=1 / options.rate), seeds), strict=True
        ):
            verdicts.append(verdict)
            for fault in verdict.faults[:3]:
                print(f"seed {seed}: {fault}", flush=True)
    times = [verdict.seconds for verdict in verdicts if not verdict.faults]
    print(
        f"all arrived, with no fault, in {len(times)} of {len(verdicts)} plans, with "
        f"{sum(verdict.people for verdict in verdicts):,} travellers; that took "
        f"{statistics.median(times):.0f} s in the median plan, and {max(times):.0f} s in the slowest"
    )
    return int(len(times) < len(verdicts))


if __name__ == "__main__":
    sys.exit(main())
