import math

import pytest
from support.robots import two_joints

from rtcontrol.ros.readiness import Readiness


def after_a_tick(changes, took=0.0005):
    warmed = []
    readiness = Readiness(two_joints(changes).robot, lambda: warmed.append(True))
    readiness.ticked(0.0, took)
    return readiness, warmed


def test_it_warms_once_shortly_before_the_tick_and_then_sleeps():
    readiness, warmed = after_a_tick({})
    readiness.poll(0.01)
    assert (readiness.wake_at, warmed) == (pytest.approx(0.018), [])
    for now in 0.0181, 0.0182:
        readiness.poll(now)
    assert (readiness.wake_at, warmed) == (math.inf, [True])


@pytest.mark.parametrize(
    ("changes", "took", "now"), [({"delay": 1}, 0, 0.0181), ({}, 0.005, 0.0181), ({}, 0, 0.0195)]
)
def test_it_does_not_warm_where_that_gains_nothing_or_would_hold_up_the_tick(changes, took, now):
    readiness, warmed = after_a_tick(changes, took)
    readiness.poll(now)
    assert warmed == []


def test_spinning_stays_awake_around_the_tick_and_gives_up_on_one_that_does_not_come():
    readiness, _ = after_a_tick({"realtime.spin": True})
    for now in 0.0181, 0.0215:
        readiness.poll(now)
        assert readiness.wake_at <= now
    readiness.poll(0.023)
    assert readiness.wake_at == math.inf
