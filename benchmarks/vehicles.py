"""Each vehicle of scenes/vehicle_models.py drives to targets all round, by `follow` and `DirectlyTo`."""

import itertools
import sys
from concurrent.futures import ProcessPoolExecutor

from scenes.vehicle_models import MODELS, drive

from bulletmovers.bullet.quiet import STDOUT, silenced

CASES = list(itertools.product((0.6, 2, 5, 12), (20, -55, 90, -130, 180), (False, True), (False, True)))


def attempt(model: str, distance: float, degrees: float, directly: bool, can_reverse: bool) -> float | None:
    with silenced(STDOUT):
        return drive(model, distance, degrees, directly, can_reverse=can_reverse)


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        for model in sys.argv[1:] or MODELS:
            times = list(pool.map(attempt, itertools.repeat(model), *zip(*CASES, strict=True)))
            missed = [case for case, time in zip(CASES, times, strict=True) if time is None]
            slowest = max(filter(None, times))
            print(
                f"{model}: {len(missed)} of {len(CASES)} missed, slowest {slowest:.0f} s", *missed, flush=True
            )
