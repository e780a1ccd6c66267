"""`max_following_error` with relative commands, which are never far from the pose."""

import numpy as np
import pytest
from support.bench import Bench

RELATIVE = {
    "action": {"topic": "c", "interface": "position", "joints": ["left"], "low": -1, "high": 1},
    "action.relative": True,
    "action.scale": 0.02,
    "action.max_lead": 0.08,
    "sensors.joints.joints": ["left", "right"],
    "safety.max_following_error": 0.1,
}


@pytest.fixture(params=["pose", "target"])
def origin(request):
    return request.param


def drive(origin, actions, share, start=0.0, sag=0.0):
    """A joint that covers this share of the way to its command in a tick. Returns the ticks until it is stopped."""
    bench, pose = Bench(RELATIVE | {"action.relative_to": origin}, can_reset=False), start
    for tick, action in enumerate(actions):
        bench.act = lambda observation, action=action: np.array([action], np.float32)
        bench.tick(left=pose)
        if not bench.machine.armed:
            assert "'left' has not moved" in bench.machine.reason
            return tick
        pose += share * (bench.sent[-1] - sag - pose)
    return None


def test_a_joint_that_ignores_them_is_a_fault(origin):
    assert drive(origin, [0.9] * 50, share=0) == 6
    assert drive(origin, np.random.default_rng(0).uniform(-1, 1, 500), share=0) is not None


@pytest.mark.parametrize("share", [0.1, 1])
def test_one_that_follows_is_not_however_it_lags(origin, share):
    assert drive(origin, [1] * 100 + [-1, 1] * 100, share) is None
    assert drive(origin, np.random.default_rng(0).uniform(-1, 1, 500), share) is None


def test_nor_is_one_that_is_held_against_gravity_or_at_the_end_of_its_range(origin):
    assert drive(origin, [0.15] * 300, share=1, sag=0.003) is None
    assert drive(origin, [1] * 300, share=1, sag=0.008) is None


def test_a_joint_that_sags_by_whole_steps_may_stay_where_it_is():
    assert drive("target", [0] * 300, share=1, sag=0.03) is None
