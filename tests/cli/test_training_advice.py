"""What `train` and `learn` warn of before they start."""

import socket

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
PART_DAMPED = DAMPED | {"safety.stop": None, "action.safety.stop": "damp"}
DAMPED_BY_DEFAULT = DAMPED | {
    "action.gains": {"as_effort": True, "kp": 5, "kd": 1, "max_effort": 2},
    "safety.stop": None,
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
        (PART_DAMPED, {"simulated": False}, "the robot goes limp"),
        (DAMPED_BY_DEFAULT, {"simulated": False}, "the robot goes limp"),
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
        (DAMPED | {"action.safety.stop": "hold"}, {"simulated": False}),
        (DAMPED | {"reset.prompt": "Stand it up."}, {"simulated": False}),
    ],
)
def test_a_sound_run_gets_no_warning(changes, settings):
    assert not warnings(changes, settings)


def test_a_learner_on_its_own_names_a_missing_task(rtcontrol):
    with socket.create_server(("127.0.0.1", 0)) as other:  # the taken port ends the command
        address = f"127.0.0.1:{other.getsockname()[1]}"
        result = rtcontrol("learn", "pendulum", "--set=task=null", "--bind", address, "--out=run")
    assert "has no `task`" in result.err
