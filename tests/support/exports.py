"""One small robot and policy, exported in each trainer's format. No two joints share a value or a place."""

import json
from pathlib import Path

import numpy as np
import onnx
import yaml
from onnx import TensorProto, helper, numpy_helper

HARDWARE = ["hip", "knee", "ankle", "toe"]
POLICY = ["ankle", "hip", "toe", "knee"]
"""This order is not its own inverse, so a map that is applied backwards shows."""
MOTORS = [HARDWARE.index(joint) for joint in POLICY]
KP = {"hip": 10.0, "knee": 20.0, "ankle": 30.0, "toe": 40.0}
KD = {"hip": 0.1, "knee": 0.2, "ankle": 0.3, "toe": 0.4}
POSE = {"hip": 0.1, "knee": -0.2, "ankle": 0.3, "toe": -0.4}
SCALE = {"hip": 0.5, "knee": 0.25, "ankle": 0.125, "toe": 0.75}
ACTION = {"hip": 0.4, "knee": 0.3, "ankle": -0.2, "toe": -0.1}
"""What the policy always answers."""


def listed(values, order=POLICY):
    return [values[joint] for joint in order]


def write_yaml(path, values):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(yaml.dump(values, sort_keys=False, default_flow_style=None))


def write_model(path, inputs, metadata=None, actions=None, **options):
    """`inputs`: the observation's size, or each input's by name."""
    inputs = inputs if isinstance(inputs, dict) else {"obs": inputs}
    actions = listed(ACTION) if actions is None else actions
    tensors = {"weights": np.zeros((sum(inputs.values()), len(actions))), "bias": np.array(actions)}
    graph = helper.make_graph(
        [
            helper.make_node("Concat", list(inputs), ["all"], axis=1),
            helper.make_node("Gemm", ["all", "weights", "bias"], ["actions"]),
        ],
        "policy",
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, size]) for name, size in inputs.items()],
        [helper.make_tensor_value_info("actions", TensorProto.FLOAT, [1, len(actions)])],
        [numpy_helper.from_array(array.astype(np.float32), name) for name, array in tensors.items()],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(model, metadata or {})
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path, **options)


def write_scene(joints=POLICY, motors=HARDWARE):
    """A weightless base with a limb on each joint. It makes one physics step in a tick."""
    limbs = "".join(
        f'<body name="{joint}_link"><joint name="{joint}" axis="0 1 0" armature="1"/><geom size="0.1"/></body>'
        for joint in joints
    )
    actuators = "".join(f'<motor joint="{joint}"/>' for joint in motors)
    Path("scene.xml").write_text(
        '<mujoco><option gravity="0 0 0" timestep="0.02"><flag contact="disable"/></option><worldbody>'
        f'<body><freejoint/><geom size="0.5"/>{limbs}</body></worldbody><actuator>{actuators}</actuator></mujoco>'
    )
    return "scene.xml"


def unitree_term(**keys):
    return {"params": {}, "clip": None, "scale": None, "history_length": 1} | keys


def unitree(inputs=21, **changes):
    ranges = {"lin_vel_x": [-0.5, 1.0], "lin_vel_y": [-0.3, 0.3], "ang_vel_z": [-0.2, 0.2], "heading": None}
    action = {"clip": None, "scale": listed(SCALE), "offset": listed(POSE), "joint_ids": None}
    values = {
        "joint_ids_map": MOTORS,
        "step_dt": 0.02,
        "stiffness": listed(KP, HARDWARE),
        "damping": listed(KD, HARDWARE),
        "default_joint_pos": listed(POSE),
        "commands": {"base_velocity": {"ranges": ranges}},
        "actions": {"JointPositionAction": action},
        "observations": {
            "base_ang_vel": unitree_term(scale=[0.2] * 3),
            "projected_gravity": unitree_term(),
            "velocity_commands": unitree_term(),
            "joint_pos_rel": unitree_term(),
            "joint_vel_rel": unitree_term(scale=[0.05] * 4),
            "last_action": unitree_term(),
        },
    }
    write_yaml("export/config/policy/v0/params/deploy.yaml", values | changes)
    write_model("export/config/policy/v0/exported/policy.onnx", inputs)


def rl_sar(inputs=21, **changes):
    base = {"dt": 0.005, "decimation": 4, "joint_names": HARDWARE, "joint_mapping": [0, 1, 2, 3]}
    write_yaml("export/base.yaml", {"mine": base | {"fixed_kp": [61, 62, 63, 64], "fixed_kd": [1, 2, 3, 4]}})
    values = {
        "model_name": "model.onnx",
        "observations": ["commands", "ang_vel", "gravity_vec", "dof_pos", "dof_vel", "actions"],
        "observations_history": [],
        "clip_obs": 100.0,
        "rl_kp": listed(KP),
        "rl_kd": listed(KD),
        "action_scale": listed(SCALE),
        "ang_vel_scale": 0.25,
        "dof_pos_scale": 1.0,
        "dof_vel_scale": 0.05,
        "commands_scale": [2.0, 2.0, 0.25],
        "default_dof_pos": listed(POSE),
        "joint_mapping": MOTORS,
    }
    write_yaml("export/walk/config.yaml", {"mine/walk": values | changes})
    write_model("export/walk/model.onnx", inputs)


def rl_gym(inputs=23, deployer="deploy_mujoco", **changes):
    values = {
        "policy_path": "{LEGGED_GYM_ROOT_DIR}/deploy/pre_train/motion.onnx",
        "simulation_dt": 0.002,
        "control_decimation": 10,
        "kps": listed(KP),
        "kds": listed(KD),
        "default_angles": listed(POSE),
        "ang_vel_scale": 0.25,
        "dof_pos_scale": 1.0,
        "dof_vel_scale": 0.05,
        "action_scale": listed(SCALE),
        "cmd_scale": [2.0, 2.0, 0.25],
        "num_obs": inputs,
    }
    write_yaml(f"export/deploy/{deployer}/configs/mine.yaml", values | changes)
    write_model("export/deploy/pre_train/motion.onnx", inputs)


def mjlab(inputs=24, **changes):
    lists = {"joint_stiffness": KP, "joint_damping": KD, "default_joint_pos": POSE, "action_scale": SCALE}
    metadata = {key: ",".join(f"{value:.3f}" for value in listed(values)) for key, values in lists.items()}
    metadata["joint_names"] = ",".join(POLICY)
    metadata["command_names"] = "twist"
    metadata["observation_names"] = (
        "base_lin_vel,base_ang_vel,projected_gravity,joint_pos,joint_vel,actions,command"
    )
    write_model("export/run.onnx", inputs, metadata | changes)


def holosoma(inputs=25, **changes):
    ranges = {"lin_vel_x": [-1.0, 1.0], "lin_vel_y": [-0.3, 0.3], "ang_vel_yaw": [-0.2, 0.2]}
    values = {"dof_names": POLICY, "kp": listed(KP), "kd": listed(KD), "command_ranges": ranges} | changes
    write_model("export/run.onnx", inputs, {key: json.dumps(value) for key, value in values.items()})


def isaac_term(name, size, joints=None, **overloads):
    term = {
        "name": name,
        "shape": [size],
        "overloads": {"clip": None, "history_length": 0, "scale": None} | overloads,
    }
    return term | ({"joint_names": joints, "joint_pos_offsets": listed(POSE, joints)} if joints else {})


def isaac_lab(inputs=14, terms=None, gains=1.0, actions=None):
    action = {"name": "joint_position_action", "joint_names": POLICY, "clip": None}
    robot = {
        "joint_names": HARDWARE,
        "default_joint_pos": listed(POSE, HARDWARE),
        "default_joint_stiffness": [gains * kp for kp in listed(KP, HARDWARE)],
        "default_joint_damping": [gains * kd for kd in listed(KD, HARDWARE)],
    }
    usual_terms = [
        isaac_term("base_ang_vel", 3, scale=0.5, clip=(-1.0, 2.0)),
        isaac_term("generated_commands", 3),
        isaac_term("joint_pos_rel", 4, HARDWARE),
        isaac_term("last_action", 4),
    ]
    values = {
        "actions": actions or [action | {"scale": listed(SCALE), "offset": listed(POSE)}],
        "articulations": {"robot": robot},
        "observations": {"policy": terms or usual_terms},
        "scene": {"decimation": 4, "dt": 0.02, "physics_dt": 0.005},
    }
    write_yaml("export/io_descriptors/IO_descriptors.yaml", values)
    write_model("export/exported/policy.onnx", inputs)
