import pytest
from numpy.testing import assert_allclose
from scenes.readings import boom, record

import bulletmovers as bm


def test_every_handler_runs_in_order_then_the_first_error_is_raised():
    signal, calls = bm.Signal(), []
    for handler in (calls.append, boom, lambda x: [][x], lambda x: calls.append(-x)):
        signal.connect(handler)
    with pytest.raises(ZeroDivisionError):
        signal.fire(3)
    assert calls == [3, -3]


def test_handlers_may_connect_disconnect_and_fire():
    signal, calls = bm.Signal(), []

    def first(x):
        doomed.disconnect()
        signal.connect(lambda x: calls.append(("late", x)))
        signal.fire(2)

    signal.once(first)
    doomed = signal.connect(calls.append)
    seen = record(signal)
    signal.fire(1)
    doomed.disconnect()
    assert (calls, seen) == ([("late", 2)], [2, 1])


def test_straight_line_path():
    path = bm.straight_line_path((1, 0, 0), (13, 0, 0), 2, overshoot=2)
    assert_allclose([step.position[0] for step in path], [1, 5, 9, 13, 17, 21])
    assert_allclose([step.time for step in path], [0, 2, 4, 6, 8, 10])
    assert bm.straight_line_path((1, 2, 3), (1, 2, 3), 1, overshoot=3) == [bm.Waypoint((1, 2, 3), 0)]
    with pytest.raises(ValueError, match="speed"):
        bm.straight_line_path((0, 0, 0), (1, 0, 0), 0)


def test_a_path_of_a_billion_steps_is_refused():
    with pytest.raises(ValueError, match="limit is 1,000,000"):
        bm.straight_line_path((0, 0, 0), (1e9, 0, 0), 1, max_step_distance=1)
    with pytest.raises(ValueError, match="limit"):
        bm.CFrameMover(bm.Pivot(), manual=True).follow(range(10**9))
