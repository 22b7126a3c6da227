"""Agents dropped all over the supports of scenes/narrow_floors.py, still and moving."""

import itertools
from concurrent.futures import ProcessPoolExecutor

from scenes.narrow_floors import SUPPORTS, faults

SEEDS, SPOTS = 10, 25

if __name__ == "__main__":
    cases = list(itertools.product(SUPPORTS, range(SEEDS), (False, True), [SPOTS]))
    with ProcessPoolExecutor() as pool:
        found = list(itertools.chain(*pool.map(faults, *zip(*cases, strict=True))))
    print(*found, f"{len(found)} faults in {len(cases) * SPOTS:,} spots", sep="\n")
