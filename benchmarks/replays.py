"""Random programs of snapshots, restores and all other calls, whose replays must be exact.

The programs are those of scenes/random_programs.py. A fault is printed with its seed, for `--seed`.
"""

import argparse
import itertools
import os
import sys
from concurrent.futures import ProcessPoolExecutor

from scenes.random_programs import ROUNDS, play

BATCH = 20  # programs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0, help="of the first program")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    seeds, calls, replays, different = itertools.count(options.seed), 0, 0, 0
    with ProcessPoolExecutor(options.jobs) as pool:
        while calls < options.calls:
            batch = list(itertools.islice(seeds, BATCH))
            for seed, (made, differences) in zip(batch, pool.map(play, batch), strict=True):
                calls, replays, different = calls + made, replays + ROUNDS, different + len(differences)
                for difference in differences:
                    print(f"seed {seed}: {difference}", flush=True)
    print(f"{calls:,} calls and {replays:,} replays, of which {different} differed")
    return int(different > 0)


if __name__ == "__main__":
    sys.exit(main())
