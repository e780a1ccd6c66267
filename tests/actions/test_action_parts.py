"""Named commands, and actions of several parts."""

import re

import numpy as np
import pytest
from support.robots import ARM_AND_GRIPPER, two_joints

from rtcontrol.config.contract import contract_of, fit
from rtcontrol.config.description import Description
from rtcontrol.config.yaml_text import dump_yaml, parse_yaml
from rtcontrol.errors import UserError

STILL = np.array([0.03, 0.0])


def in_parts(changes=None):
    return two_joints(ARM_AND_GRIPPER | (changes or {}))


def test_an_action_is_the_continuous_values_and_then_the_groups():
    description = in_parts({"delay": 1, "actions.arm.safety.slew": 5})
    assert (description.spaces.action_size, description.spaces.choices) == (4, (3,))
    assert description.observation.parts["past_actions"] == 4
    assert description.observation.parts["last_command"] == 2
    for action, target in [([0.5, 1, 0, 0], [0.04, 1]), ([-3, -7, -9, -2], [0, -2]), ([0, 0, 0, 0], STILL)]:
        assert description.actions.target(np.array(action, np.float32), STILL).tolist() == list(target)


def test_each_part_has_its_own_topic_limits_and_stop():
    description = in_parts(
        {"safety.slew": 10, "safety.high": {"left": 1.5}, "actions.gripper.safety.slew": 0.5}
    )
    limits = description.command_limits
    assert [(one.topic, one.places.tolist()) for one in description.actions.channels] == [
        ("gripper", [0]),
        ("commands", [1]),
    ]
    assert np.array([limits.low, limits.high, limits.max_change, limits.stop]).tolist() == [
        [0, -2],
        [0.04, 1.5],
        [0.01, 0.2],
        [0.02, 0],
    ]
    (shared,) = in_parts({"actions.gripper.topic": "commands"}).actions.channels
    assert shared.places.tolist() == [0, 1]


def test_a_parts_own_limits_cannot_loosen_the_robots():
    own = {"actions.arm.safety": {"high": 1.8, "slew": 100}}
    limits = in_parts(
        own | {"safety": {"high": {"left": 1}, "slew": 1, "stop": {"left": 0.5}}}
    ).command_limits
    assert (limits.high[1], limits.max_change[1], limits.stop.tolist()) == (1, 0.02, [0.02, 0.5])


def test_a_gripper_needs_a_sensor_only_to_hold_its_pose():
    blind = {"sensors.joints.joints": ["left"]}
    assert in_parts(blind).observation.size == 2
    with pytest.raises(UserError, match="needs the position of 'right'"):
        in_parts(blind | {"actions.gripper.safety.stop": "hold"})


def test_choices_may_be_named_by_numbers_and_survive_being_stored():
    choices = parse_yaml("{1: [1, 1], 2: {left: 2, right: 0.5}, on: 1.5}", "")
    description = two_joints({"action.choices": choices, "action.low": None, "action.high": None})
    assert (description.actions.low.tolist(), description.actions.high.tolist()) == ([0, 0], [2, 1.5])
    stored = Description(parse_yaml(dump_yaml(description.robot.to_values()), ""))
    assert contract_of(stored)["action.choices"] == [["1", 1], ["2", [2, 0.5]], ["on", 1.5]]


@pytest.mark.parametrize(
    "changes",
    [
        {"actions.gripper.choices": {"shut": 0, "ajar": 0.02, "open": 0.04}},
        {"actions.gripper.choices.ajar": 0.01},
        {"actions": dict(reversed(ARM_AND_GRIPPER["actions"].items()))},
        {"max_action_seconds": 1},
    ],
    ids=str,
)
def test_the_contract_holds_what_an_action_means(changes):
    trained = contract_of(in_parts())
    fit(
        in_parts({"actions.gripper.topic": "other", "actions.gripper.safety.stop": "open"}), trained, "policy"
    )
    with pytest.raises(UserError, match="does not fit"):
        fit(in_parts(changes), trained, "policy")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"actions.arm.choices": {1: 0, 2: 1}, "actions.arm.safety.stop": 1},
            "Write '1' for the choice, or [1.0]",
        ),
        ({"safety.stop": {"right": 0}}, "safety.stop: no value for left"),
        ({"actions": None}, "action: this key is required"),
        ({"action": ARM_AND_GRIPPER["actions"]["arm"]}, "not both"),
        ({"actions.arm.joints": ["right"]}, "'right' is in two parts"),
        ({"actions.arm.low": None}, "actions.arm.low: this key is required"),
        ({"actions.gripper.scale": 2}, "actions.gripper.scale: does not apply to `choices`"),
        ({"actions.gripper.high": 0.03}, "actions.gripper.choices.open: is outside"),
        ({"actions.gripper.choices": {}}, "actions.gripper.choices"),
        ({"actions.gripper.choices": ["open", "shut"]}, "actions.gripper.choices"),
        ({"actions.gripper.choices.open": [1, 2]}, "actions.gripper.choices.open: has 2 values"),
        ({"actions.gripper.choices": dict.fromkeys(range(1025), 0)}, "at most 1024"),
        (
            {"actions.gripper.safety.stop": "opne"},
            "actions.gripper.safety.stop: unknown value 'opne'. Did you mean 'open'",
        ),
        ({"actions.gripper.safety": None, "safety.stop": "zero"}, "position-controlled 'right'"),
        (
            {"actions.arm.safety.stop": "hold"},
            "actions.arm.safety.stop: `hold` would keep up the last effort",
        ),
    ],
    ids=lambda value: str(value)[:60],
)
def test_a_bad_part_is_refused_with_its_key(changes, message):
    with pytest.raises(UserError, match=re.escape(message)):
        in_parts(changes)
