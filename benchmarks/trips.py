"""Many seeds of scenes/disturbed_trips.py: every trip ends, everyone stays safe, and replays are exact."""

import argparse
import collections
import itertools
from concurrent.futures import ProcessPoolExecutor

from scenes.disturbed_trips import play

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=40)
    with ProcessPoolExecutor() as pool:
        reasons = itertools.chain(*pool.map(play, range(parser.parse_args().seeds)))
    for reason, count in collections.Counter(reasons).most_common():
        print(f"{count} trips failed, as {reason}")
