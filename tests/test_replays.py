"""A quick share of benchmarks/replays.py."""

import pytest
from random_calls import play


@pytest.mark.sweep(1)
@pytest.mark.parametrize("first_seed", [0, 10])
def test_replays_are_exact_after_any_history(first_seed):
    assert [each for seed in range(first_seed, first_seed + 10) for each in play(seed)[1]] == []
