"""A quick share of benchmarks/replays.py."""

import pytest
from scenes.random_programs import play


@pytest.mark.sweep(0)
@pytest.mark.parametrize("first_seed", [0, 10])
def test_replays_are_exact_after_any_history(first_seed):
    assert [each for seed in range(first_seed, first_seed + 10) for each in play(seed)[1]] == []


@pytest.mark.sweep(1)
@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(106, id="a scripted link touches a fixed body"),
        pytest.param(412, id="the contacts come in another order"),
        pytest.param(732, id="a maximal body is welded at the origin"),
        pytest.param(2080, id="a ray starts inside two bodies"),
    ],
)
def test_programs_that_reach_a_rare_case(seed):
    assert play(seed)[1] == []
