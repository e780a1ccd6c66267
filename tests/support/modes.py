"""A small robot with modes, and policies for them."""

import numpy as np
from support.robots import two_joints

from rtcontrol import Task
from rtcontrol.config.other_policies import as_a_mode
from rtcontrol.control.other_policy import OtherPolicy
from rtcontrol.policies.runtime import FixedPolicy

WITH_GAINS = {
    "action.interface": "position",
    "action.gains": {"kp": {"left": 10, "right": 20}, "kd": {"left": 1, "right": 2}, "topic": "gains"},
    "safety.stop": "damp",
}
MODES = {
    "passive": {"damping": 3, "buttons": [4, 1]},
    "stand": {
        "keyframes": [{"pose": {"left": -0.5}, "seconds": 0.4}, {"pose": [0.5, -0.5], "seconds": 0.6}],
        "gains": {"kp": 80, "kd": {"left": 4}},
        "buttons": [4, 0],
    },
    "walk": {"policy": "own", "from": ["stand"], "buttons": [5, 2]},
}
MIRRORED = {
    "action.joints": ["right", "left"],
    "action.gains": {"kp": {"left": 30, "right": 40}, "kd": {"left": 5, "right": 6}, "topic": "gains"},
}
"""For a second policy: the other order of joints, and gains of its own."""


class Constant(FixedPolicy):
    def __init__(self, *action):
        self.action = np.array(action, np.float32)
        self.seen = []

    def reset(self):
        self.seen = []

    def act(self, observation):
        self.seen.append(observation.tolist())
        return self.action.copy()


def other_policy(robot, changes, runtime):
    description = as_a_mode(two_joints(changes), robot)
    return OtherPolicy(description, Task(description.robot), runtime)
