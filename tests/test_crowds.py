"""One seed of each scene. benchmarks/crowds.py runs ten."""

import crowds
import pytest

LIMITS = {"door": 60, "circle": 34}


@pytest.mark.parametrize("name", crowds.SCENES)
def test_everyone_arrives_without_a_bump_or_jitter(name):
    outcome = crowds.run(name, 0, LIMITS.get(name, 45))
    assert outcome.arrived == 1
    assert outcome.closest > 0.49
    assert outcome.jitter <= 5
    assert outcome.lowest > 0.6
