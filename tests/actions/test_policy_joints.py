import numpy as np
import pytest
from support.robots import ARM_AND_GRIPPER, two_joints
from support.terms import states

from rtcontrol.config.contract import contract_of
from rtcontrol.errors import UserError

POSITIONS = {"topic": "motors", "interface": "position", "low": -3, "high": 3}
WHEELED = {
    "action": None,
    "default_pose": {"hip": 0.1, "knee": 0.2, "neck": 0.3, "arm": 0.4},
    "actions": {
        "gripper": ARM_AND_GRIPPER["actions"]["gripper"],
        "legs": POSITIONS
        | {"joints": ["hip", "neck", "knee"], "scale": {"hip": 0.5, "knee": 2}, "offset": "default_pose"},
        "wheels": POSITIONS | {"joints": ["wheel"], "interface": "velocity", "scale": 5},
        "arm": POSITIONS | {"joints": ["arm"], "offset": "default_pose"},
    },
    "policy_joints": ["knee", "wheel", "hip"],
}
STILL = np.zeros(6)


def test_an_action_reaches_its_joints_by_name_and_the_others_are_held():
    actions = two_joints(WHEELED).actions
    action = np.array([0.5, -0.25, 1, 0, 1, 0], np.float32)
    target = actions.target(action, STILL)
    expected = {"right": 0.02, "hip": 0.6, "neck": 0.3, "knee": 1.2, "wheel": -1.25, "arm": 0.4}
    assert dict(zip(actions.joints, target, strict=True)) == pytest.approx(expected)
    assert actions.action_aiming_at(target) == pytest.approx(action)
    assert actions.action_for(target) == pytest.approx([0.5, -0.25, 1, 0, 0, 0])
    assert actions.offset + actions.scale * action[:3] == pytest.approx(target[actions.continuous])
    assert action[actions.groups[0][0]].tolist() == [0, 1, 0]


def test_terms_take_the_policys_joints_in_its_order():
    description = two_joints(
        WHEELED | {"observation": [{"from": "joints.position"}, {"from": "previous_action"}]}
    )
    angles = {"right": 1, "hip": 2, "neck": 3, "knee": 4, "wheel": 5, "arm": 6}
    tick = {"joints.position": [angles[joint] for joint in description.layout.joints["joints"]]}
    seen = states(description, [tick | {"action": [7, 8, 9, 1, 0, 0]}, tick])
    assert seen[1].tolist() == [4, 5, 2, 7, 8, 9, 1, 0, 0]


def test_another_order_is_another_contract_and_the_same_order_is_not():
    plain = contract_of(two_joints())
    assert contract_of(two_joints({"policy_joints": ["left", "right"]})) == plain
    assert contract_of(two_joints({"policy_joints": ["right", "left"]}))["policy_joints"] == ["right", "left"]


def test_an_action_is_clipped_on_each_side_and_a_held_joint_is_not():
    clip = {"low": [0.5, -1], "high": {"left": 0.75}}
    description = two_joints({"action.scale": 2, "action.clip": clip})
    targets = [description.actions.target(np.full(2, value, np.float32), STILL) for value in (-9, 0, 9)]
    assert np.array(targets).tolist() == [[1, -2], [1, 0], [1.5, 18]]
    assert contract_of(description)["action.clip"]["low"] == [0.5, -1]
    held = description.changed({"policy_joints": ["right"]})
    assert held.actions.target(np.array([-9], np.float32), STILL).tolist() == [0, -2]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"policy_joints": ["hipp"]}, "policy_joints: .*hipp"),
        ({"policy_joints": ["hip", "hip"]}, "policy_joints: .*hip"),
        ({"policy_joints": ["right"], "actions.wheels.offset": 0}, "leave out 'right'"),
        ({"actions.legs.offset": None}, "actions.legs.offset: say where to hold 'neck'"),
        ({"actions.legs.clip": {"low": 1, "high": 0}}, r"clip: low \(1\) is above high \(0\) for 'hip'"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(UserError, match=message):
        two_joints(WHEELED).changed(changes)
