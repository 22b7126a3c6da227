"""Plans on ramps and for an arm, played in the engine; hard routes; and what a limit on jerk costs.

A plan is also played 25% faster if its loads lengthen it by 10% or more, and use under half of their limits
at rest. It should then lose one. The hard routes have upright legs, small blends and measured loads.
"""

import argparse
import timeit
from concurrent.futures import ProcessPoolExecutor

from scenes import machine_runs

import bulletmovers as bm

AISLE = bm.Curve([(0, 0, 0), (10, 0, 0), (10, 10, 0)], blend_radius=3)


def refusal(seed: int) -> str | None:
    try:
        machine_runs.plan_a_crawl(seed)
    except ValueError as error:
        return f"seed {seed}: {error}"
    return None


def time_aisle(jerk: float | None) -> str:
    def plan() -> float:
        return bm.plan_motion(AISLE, speed=3, max_acceleration=2, max_jerk=jerk).duration

    duration, cost = plan(), timeit.timeit(plan, number=5) / 5
    return f"max_jerk={jerk}: the aisle takes {duration:.2f} s, and {cost:.3f} s to plan"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plans", type=int, default=200)
    parser.add_argument("--routes", type=int, default=2000)
    options = parser.parse_args()
    print(*map(time_aisle, (None, 6, 2)), sep="\n")
    with ProcessPoolExecutor() as pool:
        for run in (machine_runs.on_ramps, machine_runs.with_an_arm):
            trials = list(pool.map(run, range(options.plans)))
            faster = [trial.slip_when_faster for trial in trials if trial.must_fail]
            print(
                f"{run.__name__}: greatest slip {1000 * max(trial.slip for trial in trials):.2f} mm; of "
                f"{len(faster)} that must fail 25% faster, the least slip is {1000 * min(faster):.1f} mm"
            )
        refusals = list(filter(None, pool.map(refusal, range(options.routes), chunksize=20)))
    print(f"{len(refusals)} of {options.routes:,} hard routes were refused", *refusals, sep="\n")
