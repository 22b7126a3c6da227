"""Agents dropped all over the narrow, broken and steep supports of tests/supports.py, still and moving."""

import itertools
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from supports import SUPPORTS, faults

SEEDS, SPOTS = 10, 25

if __name__ == "__main__":
    cases = list(itertools.product(SUPPORTS, range(SEEDS), (False, True), [SPOTS]))
    with ProcessPoolExecutor() as pool:
        found = list(itertools.chain(*pool.map(faults, *zip(*cases, strict=True))))
    print(*found, f"{len(found)} faults in {len(cases) * SPOTS:,} spots", sep="\n")
