"""Small robots, policies and steps."""

from types import SimpleNamespace

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from rtcontrol.catalog import find_robot
from rtcontrol.config.contract import as_described
from rtcontrol.config.description import Description
from rtcontrol.config.loading import with_assignments
from rtcontrol.config.yaml_text import dump_yaml
from rtcontrol.control.step import Session, Step

TWO_JOINTS = {
    "name": "two-joints",
    "rate_hz": 50,
    "delay": 0,
    "sensors": {"joints": {"topic": "joint_states", "type": "JointState"}},
    "observation": [{"from": "joints.position"}, {"from": "joints.velocity"}],
    "action": {"topic": "commands", "interface": "effort", "joints": ["left", "right"], "low": -2, "high": 2},
    "safety": {"blend_seconds": 0},
}


ARM_AND_GRIPPER = {
    "action": None,
    "actions": {
        "gripper": {
            "topic": "gripper",
            "interface": "position",
            "joints": ["right"],
            "choices": {"open": 0.04, "ajar": 0.02, "shut": 0},
            "safety": {"stop": "ajar"},
        },
        "arm": {"topic": "commands", "interface": "effort", "joints": ["left"], "low": -2, "high": 2},
    },
}
"""Changes to TWO_JOINTS."""


def two_joints(changes=None):
    return Description(with_assignments(TWO_JOINTS, changes or {}))


def write_two_joints(folder, changes=None):
    """Patient with its sensors, so that a busy machine does not stop it."""
    path = folder / "robot.yaml"
    path.write_text(dump_yaml(with_assignments(TWO_JOINTS, {"safety.stale_after_ms": 500} | (changes or {}))))
    return path


def joint_state(position, velocity=None):
    velocity = dict.fromkeys(position, 0.0) if velocity is None else velocity
    return SimpleNamespace(
        name=list(position), position=list(position.values()), velocity=list(velocity.values()), effort=[]
    )


def model(nodes, inputs, outputs, constants=None):
    """An ONNX model. `inputs` and `outputs` map names to shapes."""

    def ports(shapes):
        return [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in shapes.items()
        ]

    tensors = [
        numpy_helper.from_array(np.asarray(value, np.float32), name)
        for name, value in (constants or {}).items()
    ]
    graph = helper.make_graph(nodes, "test", ports(inputs), ports(outputs), tensors)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def write_linear_policy(folder, bias, weight=None):
    """action = observation · weight + bias."""
    weight = np.zeros((4, 2)) if weight is None else weight
    nodes = [helper.make_node("Gemm", ["obs", "weight", "bias"], ["actions"])]
    graph = model(nodes, {"obs": [1, len(weight)]}, {"actions": [1, 2]}, {"weight": weight, "bias": bias})
    onnx.save(graph, folder / "policy.onnx")
    return folder / "policy.onnx"


def write_root_policy(folder):
    """action = sqrt(0.5 + position / 2): never zero at the stand-in's pose, and NaN below a position of −1."""
    nodes = [
        helper.make_node("Gemm", ["obs", "weight", "bias"], ["sum"]),
        helper.make_node("Sqrt", ["sum"], ["actions"]),
    ]
    constants = {"weight": np.eye(4, 2) / 2, "bias": [0.5, 0.5]}
    onnx.save(model(nodes, {"obs": [1, 4]}, {"actions": [1, 2]}, constants), folder / "policy.onnx")
    return folder / "policy.onnx"


def training_graph(observation_size=4, action_size=2):
    """action = tanh(observation · weight + noise)."""
    nodes = [
        helper.make_node("Gemm", ["observation", "weight", "noise"], ["sum"]),
        helper.make_node("Tanh", ["sum"], ["action"]),
    ]
    inputs = {
        "observation": [1, observation_size],
        "noise": [1, action_size],
        "weight": [observation_size, action_size],
    }
    return model(nodes, inputs, {"action": [1, action_size]})


def session_of(description, id=7, robot="test"):
    return Session.begin(description, id, robot)


def make_records(session, count, first=0, episode_steps=100, outcomes=None):
    """Steps whose first observed value is their own number."""
    random = np.random.default_rng([session.id, first])
    records = []
    for sequence in range(first, first + count):
        x, following = (np.full(session.observation_size, n, np.float32) for n in (sequence, sequence + 1))
        action = random.uniform(-1, 1, session.action_size).astype(np.float32)
        ages, last = [0.0] * len(session.sensors), (sequence + 1) % episode_steps == 0
        step = Step(
            sequence / 50,
            1,
            sequence // episode_steps,
            x,
            action,
            2.0 * action.astype(float),
            ages,
            True,
            following,
        )
        step.reward, step.duration, step.truncated = float(action[0]), 0.02, last
        step.outcome = (outcomes or {}).get(step.episode, 0) * last
        if session.frame:
            step.frame, step.next_frame = (
                np.full(session.frame, n % 256, np.uint8) for n in (sequence, sequence + 1)
            )
        records.append(session.pack(step, sequence, 1_700_000_000 * 10**9))
    return records


def write_staircase(folder):
    """A pendulum that starts at the angle of its level's number, and succeeds below level 2."""
    (folder / "stairs.py").write_text(
        "import rtcontrol\nclass Stairs(rtcontrol.Task):\n"
        "    levels = ['low', 'middle', 'high', 'top']\n"
        "    def start_pose(self, rng): return {'hinge': self.level}\n"
        "    def reward(self, before, command, after): return self.level\n"
        "    def succeeded(self, after): return self.level < 2\n"
    )
    (folder / "stairs.yaml").write_text(
        "extends: pendulum\ntask: stairs.py:Stairs\nepisode_seconds: 0.06\ncurriculum: {episodes: 2}\n"
        "safety: {blend_seconds: 0, stale_after_ms: 500}\n"
    )
    return folder / "stairs.yaml"


def assert_levels_reached_the_simulator(steps):
    first = steps[np.diff(steps["episode"].astype(int), prepend=-1) != 0]
    np.testing.assert_allclose(first["observation"][:, 0], np.cos(first["level"].astype(float)), atol=0.03)
    assert steps["reward"].tolist() == steps["level"].tolist()


URDF = """<?xml version="1.0"?>
<robot name="arm">
  <link name="base"/>
  <joint name="mount" type="fixed"/>
  <joint name="elbow" type="revolute"><limit lower="-1" upper="1" velocity="2" effort="40"/></joint>
  <joint name="shoulder" type="revolute"><limit lower="-3.1" upper="3.1" velocity="8" effort="150"/></joint>
  <joint name="finger" type="prismatic"><limit lower="0" upper="0.04" velocity="0.2" effort="20"/></joint>
  <joint name="other_finger" type="prismatic"><limit upper="0.04"/><mimic joint="finger"/></joint>
  <joint name="wheel" type="continuous"><limit velocity="12" effort="5"/></joint>
  <transmission name="drive"><joint name="wheel"/></transmission>
</robot>
"""


def constant_policy(folder, robot, action):
    size = as_described(find_robot(str(robot), {})).observation.size
    nodes = [helper.make_node("Gemm", ["x", "weight", "bias"], ["action"])]
    constants = {"weight": np.zeros((size, len(action))), "bias": action}
    onnx.save(model(nodes, {"x": [1, size]}, {"action": [1, len(action)]}, constants), folder / "policy.onnx")
    return folder / "policy.onnx"
