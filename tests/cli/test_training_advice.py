"""What `train` warns of before it starts."""

import pytest

from rtcontrol.catalog import find_robot
from rtcontrol.cli.training_advice import training_warnings
from rtcontrol.runs.folder import RunSettings

WISH = {"sensors.wish": {"topic": "cmd_vel", "type": "Twist"}, "observation": [{"from": "wish.planar"}]}
DAMPED = {
    "action": {"topic": "commands", "interface": "position", "joints": ["hinge"], "low": -1, "high": 1},
    "action.gains": {"topic": "gains", "kp": 5, "kd": 1},
    "safety.stop": "damp",
}
FROZEN = {"critic_first_steps": 1000}


def warnings(changes, settings):
    return list(training_warnings(find_robot("pendulum", changes), RunSettings(**settings)))


@pytest.mark.parametrize(
    ("changes", "settings", "words"),
    [
        ({"task": None}, {}, "has no `task`"),
        ({}, {"steps": 1000, "algo": FROZEN}, "leave the policy as it is"),
        (WISH, {"lockstep": True}, "the wish on 'wish' is always zero"),
        (DAMPED, {"simulated": False}, "the robot goes limp"),
    ],
)
def test_each_waste_or_surprise_is_named(changes, settings, words):
    (warning,) = warnings(changes, settings)
    assert words in warning


@pytest.mark.parametrize(
    ("changes", "settings"),
    [
        ({}, {"steps": 1001, "algo": FROZEN}),
        (WISH, {"lockstep": False}),
        (DAMPED, {"simulated": True}),
        (DAMPED | {"reset.prompt": "Stand it up."}, {"simulated": False}),
    ],
)
def test_a_sound_run_gets_no_warning(changes, settings):
    assert not warnings(changes, settings)
