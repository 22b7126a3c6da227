"""One seed of some scenes. benchmarks/crowds.py runs ten of each."""

import math

import pytest
from scenes import crowd_scenes, floor_plans

LIMITS = {"door": 60, "circle": 34}


@pytest.mark.sweep(0)
@pytest.mark.parametrize("name", ["bridge", "cul_de_sac", "door", "circle"])
def test_everyone_arrives_without_a_bump_or_jitter(name):
    outcome = crowd_scenes.run(name, 0, LIMITS.get(name, 45))
    assert outcome.arrived == 1
    assert outcome.closest > 0.49
    assert outcome.jitter <= 5
    assert outcome.lowest > 0.6


def test_many_who_are_sent_to_one_goal_stand_round_it(world):
    starts = [(-4, y - 2.5) for y in range(6)]
    walkers, trips = crowd_scenes.build(
        world, crowd_scenes.Scene([(-5, -4, 3, 4)], [], [(start, (0, 0)) for start in starts])
    )
    assert world.run_until(lambda: all(trip.state == "arrived" for trip in trips), 10)
    distances = sorted(math.hypot(*walker.get_position()) for walker in walkers)
    assert distances[0] < 0.3 < distances[-1] < 1.4


@pytest.mark.sweep(0)
def test_a_crowd_in_perfect_symmetry_is_no_slower():
    assert crowd_scenes.run("circle", 0, 23, scatter=False).arrived == 1


@pytest.mark.sweep(0)
@pytest.mark.parametrize("seed", [9, 1, 5, 16, 24, 59, 101])
def test_all_arrive_on_a_random_floor_plan(seed):
    """A share of benchmarks/floor_plans.py, at a quarter of its rate."""
    assert floor_plans.judge(seed, 1 / 60).faults == []
