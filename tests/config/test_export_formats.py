"""Each format's export gives the observation, the targets and the gains that its own deployer would."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import exports
from support.exports import ACTION, HARDWARE, KD, KP, MOTORS, POLICY, POSE, SCALE, listed
from support.terms import matrix, states, xyzw

from rtcontrol.catalog import find_policy
from rtcontrol.control.options import LoopOptions
from rtcontrol.control.recorder import Recorder
from rtcontrol.control.step import Session
from rtcontrol.policies.policy_file import load_policy

ANGLES = {"hip": 0.7, "knee": 0.5, "ankle": -0.6, "toe": 0.9}
SPEEDS = {"hip": 1.0, "knee": -2.0, "ankle": 3.0, "toe": 4.0}
SPIN = np.array([-3.0, 1.0, 5.0])
WISH = np.array([0.4, -0.5, 0.6])
GRAVITY = matrix([1, 2, 3], 0.4).T @ [0, 0, -1]
RELATIVE = np.subtract(listed(ANGLES), listed(POSE))
VELOCITIES = np.array(listed(SPEEDS))
LAST = np.array(listed(ACTION))
NAMES = f"--set=action.joints={json.dumps(HARDWARE)}"
HOLOSOMA = f"--set=default_pose={listed(POSE)}", f"--set=action.scale={listed(SCALE)}"


@pytest.fixture
def imported(rtcontrol):
    def init(*flags):
        result = rtcontrol("init", "bot", "--export", "export", *flags)
        assert result.status == 0, result.err
        return find_policy("bot", None, {}, print)[1]

    return init


def seen(description, ticks=2, wish=WISH):
    """x at each tick. The base spins faster by `SPIN` at each, and all else stays."""
    joints = description.layout.joints["joints"]
    readings = {
        "joints.position": listed(ANGLES, joints),
        "joints.velocity": listed(SPEEDS, joints),
        "imu.orientation": xyzw([1, 2, 3], 0.4),
        "odom.linear_velocity": [7, 8, 9],
        "cmd_vel.planar": wish,
    }
    each = [readings | {"imu.angular_velocity": SPIN * tick} for tick in range(ticks)]
    present = [{k: v for k, v in tick.items() if k in description.layout.fields} for tick in each]
    action = listed(ACTION, description.robot.moved_joints)
    return states(description, [tick | {"action": action} for tick in present])


def assert_is(x, *pieces):
    np.testing.assert_allclose(x, np.concatenate(pieces), atol=1e-6)


def first_efforts():
    """What the simulator's motors do, by joint, for the first command. All joints are still at 0."""
    from rtcontrol.lockstep import Lockstep

    path, description = find_policy("bot", None, {"safety.blend_seconds": 0}, print)
    recorder = Recorder(Session.begin(description, 0, "test"), 0, None)
    options = LoopOptions(arm=True, simulated=True)
    lockstep = Lockstep(description, load_policy(path, description), recorder, options, 0, print)
    data = lockstep.simulator._backend._data
    for _ in range(10):
        lockstep.advance()
        if data.qfrc_actuator.any():
            break
    first = {joint: data.joint(joint).qfrc_actuator.item() for joint in HARDWARE}
    before = {joint: (data.joint(joint).qpos.item(), data.joint(joint).qvel.item()) for joint in HARDWARE}
    lockstep.advance()
    return first, before, {joint: data.joint(joint).qfrc_actuator.item() for joint in HARDWARE}


@pytest.mark.parametrize("form", ["unitree", "rl_sar", "rl_gym", "mjlab", "holosoma", "isaac_lab"])
def test_gains_and_targets_follow_permuted_joints_by_name(imported, form):
    getattr(exports, form)()
    # A format without names takes one of the scene's two orders. The other order is a third one.
    other = ["toe", "ankle", "knee", "hip"]
    joints = POLICY if form == "rl_gym" else other
    motors = HARDWARE if form == "unitree" else other
    imported("--mjcf", exports.write_scene(joints, motors), *(HOLOSOMA if form == "holosoma" else ()))
    first, state, second = first_efforts()
    for joint in HARDWARE:
        target = POSE[joint] + SCALE[joint] * ACTION[joint]
        position, velocity = state[joint]
        assert first[joint] == pytest.approx(KP[joint] * target)
        assert second[joint] == pytest.approx(KP[joint] * (target - position) - KD[joint] * velocity)


def test_unitree(imported):
    exports.unitree()
    description = imported(NAMES)
    assert_is(seen(description)[1], 0.2 * SPIN, GRAVITY, [0.4, -0.3, 0.2], RELATIVE, 0.05 * VELOCITIES, LAST)
    assert description.robot.joints == HARDWARE


@pytest.mark.parametrize(
    ("switches", "expected"),
    [
        ({}, [[0, 0, 0], [-0.5, 0.5, 1], [0, 0, 0, 0], LAST]),
        ({"scale_first": True}, [[0, 0, 0], [-1, 0.5, 2], [0, 0, 0, 0], LAST]),
        ({"use_gym_history": True}, [[0, 0, 0], [0, 0, 0, 0], [-0.5, 0.5, 1], LAST]),
    ],
)
def test_unitrees_clips_and_histories(imported, switches, expected):
    terms = {
        "base_ang_vel": exports.unitree_term(scale=[0.5] * 3, clip=[-1, 2], history_length=2),
        "last_action": exports.unitree_term(history_length=2),
    }
    exports.unitree(14, observations=switches | terms)
    assert_is(seen(imported(NAMES))[1], *expected)


def test_unitrees_groups_feed_their_inputs(imported):
    near = {
        "base_ang_vel": exports.unitree_term(),
        "gait_phase": exports.unitree_term(params={"period": 0.08}),
    }
    past = {"joint_pos": exports.unitree_term(params={"asset_cfg": {"joint_ids": [3, 0]}}, history_length=3)}
    exports.unitree({"past": 6, "near": 5}, observations={"near": near, "past": past})
    description = imported(NAMES)
    assert_is(seen(description)[1], SPIN, [1, 0], [ANGLES["knee"], ANGLES["ankle"]] * 3)
    assert_is(seen(description, wish=[0.05, 0, 0])[1][3:5], [0, 0])
    assert {name: len(one.terms) for name, one in description.robot.policy.inputs.items()} == {
        "near": 2,
        "past": 1,
    }


def test_unitrees_held_joints_wheels_and_clipped_targets(imported):
    legs = {"joint_ids": [1, 0], "scale": [0.5, 0.25], "offset": [1.0, 2.0], "clip": [[-1, 1.1], [-3, 3]]}
    actions = {"JointPositionAction": legs, "JointVelocityAction": {"joint_ids": [2], "scale": [5.0]}}
    exports.unitree(actions=actions)
    exports.write_model("export/config/policy/v0/exported/policy.onnx", 20, actions=[0, 0, 0])
    description = imported(NAMES)
    robot = description.robot
    assert robot.moved_joints == ["hip", "ankle", "toe"]
    assert robot.actions["legs"].offset == {"hip": 1, "knee": POSE["knee"], "ankle": 2}
    assert robot.actions["legs"].high["hip"] == 1.1
    assert (robot.actions["wheels"].interface, robot.actions["wheels"].gains.kd) == ("velocity", {"toe": 0.4})
    assert_is(seen(description)[1][9:13], RELATIVE)


def test_unitrees_states_become_modes(imported):
    exports.unitree()
    stand = {"kp": [5, 6, 7, 8], "kd": [1] * 4, "ts": [0, 1, 3], "qs": [[], [1, 2, 3, 4], [0.5, 0, 0, 0]]}
    exports.write_yaml(
        "export/config/config.yaml", {"FSM": {"Passive": {"kd": [4, 3, 2, 1]}, "FixStand": stand}}
    )
    robot = imported(NAMES).robot
    assert list(robot.modes) == ["passive", "stand", "walk"]
    assert robot.safety.stop == "damp"
    assert (
        robot.safety.damping == robot.modes["passive"].damping == {"hip": 4, "knee": 3, "ankle": 2, "toe": 1}
    )
    assert robot.modes["stand"].gains.kp["ankle"] == 7
    assert [(one.pose["knee"], one.seconds) for one in robot.modes["stand"].keyframes] == [(2, 1), (0, 2)]


def test_unitrees_motion_is_found_through_its_state(imported):
    terms = {"motion_command": exports.unitree_term(scale=[1] * 4 + [0.5] * 4)}
    exports.unitree(8, observations=terms)
    positions = np.arange(20.0).reshape(5, 4)
    np.savez("export/dance.npz", joint_pos=positions, joint_vel=-positions, body_quat_w=np.ones((5, 1, 4)))
    dance = {
        "policy_dir": "config/policy",
        "motion_file": "dance.npz",
        "time_start": 0.02,
        "time_end": 1000.0,
    }
    exports.write_yaml("export/config/config.yaml", {"FSM": {"Dance": dance}})
    assert_is(seen(imported(NAMES))[1], positions[2], -0.5 * positions[2])
    assert Path("bot/dance.npz").is_file()


def test_a_known_unitree_robot_has_the_sdks_order_whatever_its_scene_has(imported):
    sdk = [f"{leg}_{name}_joint" for leg in ("FR", "FL") for name in ("hip", "thigh", "calf")]
    exports.unitree()
    scene = [*sdk[3:], *sdk[:3]]
    assert imported("--mjcf", exports.write_scene(scene, scene)).robot.action.gains.kp == dict(
        zip(sdk, [10, 20, 30, 40], strict=False)
    )


@pytest.mark.parametrize("stiffness", [[10, 20, 0, 30, 40], [10, 20, 30, 40]])
def test_unitrees_motor_numbers_may_have_gaps(imported, stiffness):
    exports.unitree(joint_ids_map=[3, 0, 4, 1], stiffness=stiffness)
    gains = imported().robot.action.gains
    assert gains.kp == {"motor_0": 10, "motor_1": 20, "motor_3": 30, "motor_4": 40}


def test_rl_sar(imported):
    exports.rl_sar()
    description = imported()
    assert_is(
        seen(description)[1], WISH * [2, 2, 0.25], 0.25 * SPIN, GRAVITY, RELATIVE, 0.05 * VELOCITIES, LAST
    )
    assert description.robot.modes["stand"].gains.kp == dict(zip(HARDWARE, [61, 62, 63, 64], strict=True))


@pytest.mark.parametrize(("priority", "order"), [("time", [0, 2, 1, 3]), ("term", [0, 1, 2, 3])])
def test_rl_sars_history_starts_as_zeros(imported, priority, order):
    history = {"observations_history": [0, 2], "observations_history_priority": priority}
    exports.rl_sar(12, observations=["ang_vel", "gravity_vec"], **history)
    pieces = [0.25 * SPIN, [0, 0, 0], GRAVITY, [0, 0, 0]]
    assert_is(seen(imported())[1], *(pieces[place] for place in order))


def test_rl_sars_wheels_and_clipped_actions(imported):
    clips = {"clip_actions_lower": [-0.1, -1, -1, -1], "clip_actions_upper": [1, 0.2, 1, 1]}
    exports.rl_sar(
        8, observations=["dof_pos", "actions"], wheel_indices=[2], torque_limits=[9, 9, 9, 2], **clips
    )
    description = imported("--mjcf", exports.write_scene())
    assert_is(seen(description)[1], RELATIVE * [1, 1, 0, 1], [-0.1, 0.2, -0.1, 0.3])
    assert first_efforts()[0] == pytest.approx(
        {"ankle": 30 * (0.3 - 0.0125), "hip": 10 * (0.1 + 0.1), "toe": 0.4 * 0.75 * -0.1, "knee": -2}
    )


def test_rl_sars_motion_is_in_the_hardwares_order(imported):
    terms = ["whole_body_tracking/motion_command", "whole_body_tracking/motion_anchor_ori_b"]
    exports.rl_sar(14, observations=terms, motion_file="dance_60hz.csv", waist_joint_indices=[0, 1, 2])
    rows = [[0, 0, 1, 0, 0, 0, 1, *(frame * np.array([0.1, 0.2, 0.3, 0.4]))] for frame in range(3)]
    np.savetxt("export/walk/dance_60hz.csv", rows, delimiter=",")
    description = imported()
    step = np.array([0.1, 0.2, 0.3, 0.4])[MOTORS]
    assert_is(seen(description)[1][:8], step, 50 * step)
    hinges = [(hinge.joint, hinge.axis) for hinge in description.robot.motion.through]
    assert hinges == [("hip", "z"), ("knee", "x"), ("ankle", "y")]
    assert description.robot.observation[2].through == description.robot.motion.through


@pytest.mark.parametrize(("size", "clock"), [(23, [np.sin(np.pi / 20), np.cos(np.pi / 20)]), (21, [])])
def test_rl_gym(imported, size, clock):
    exports.rl_gym(size)
    x = seen(imported("--mjcf", exports.write_scene()))[1]
    assert_is(x, 0.25 * SPIN, GRAVITY, WISH * [2, 2, 0.25], RELATIVE, 0.05 * VELOCITIES, LAST, clock)


def test_rl_gyms_real_config_holds_the_waist_and_sees_through_it(imported):
    exports.rl_gym()
    waist = {"arm_waist_kps": [300], "arm_waist_kds": [3], "arm_waist_target": [0.25], "imu_type": "torso"}
    motors = {"leg_joint2motor_idx": [3, 0, 4, 1], "arm_waist_joint2motor_idx": [2], "max_cmd": [0.3, 1, 1]}
    exports.rl_gym(deployer="deploy_real", control_dt=0.02, **waist, **motors)
    description = imported("--set=action.joints=[hip, knee, waist, ankle, toe]")
    robot = description.robot
    assert robot.moved_joints == POLICY
    assert (robot.default_pose["waist"], robot.action.gains.kp) == (0.25, KP | {"waist": 300})
    tick = {
        "joints.position": [0, 0, 0.5, 0, 0],
        "joints.velocity": [0, 0, 2, 0, 0],
        "imu.angular_velocity": SPIN,
    }
    tick |= {"imu.orientation": xyzw([1, 2, 3], 0.4), "cmd_vel.planar": WISH}
    turn = matrix([0, 0, 1], 0.5)
    assert_is(states(description, [tick])[0][:7], 0.25 * (turn @ SPIN - [0, 0, 2]), turn @ GRAVITY, [0.6])


def test_mjlab(imported):
    exports.mjlab(action_scale="0.5")
    description = imported()
    assert_is(seen(description)[1], [7, 8, 9], SPIN, GRAVITY, RELATIVE, VELOCITIES, LAST, WISH)
    assert (description.robot.action.scale, description.robot.rate_hz) == (0.5, 50)


def test_mjlabs_history_follows_from_the_models_input(imported):
    exports.mjlab(12, observation_names="base_ang_vel,command")
    assert_is(seen(imported(), 3)[2], SPIN, 2 * SPIN, WISH, WISH)
    assert "input fits 2 ticks" in Path("bot/robot.yaml").read_text()


def test_newer_mjlab_states_scales_clips_and_histories(imported):
    exports.mjlab(
        9,
        observation_names="base_ang_vel,command",
        observation_terms_scale="0.500,1.000;2.000;3.000",
        observation_terms_clip="-1.000;2.000,-inf;inf",
        observation_terms_history_length="2.000,0.000",
    )
    assert_is(seen(imported())[1], [0, 0, 0], [-0.5, 0.5, 1], WISH * [1, 2, 3])


def test_holosoma(imported):
    exports.holosoma()
    description = imported(*HOLOSOMA)
    phases = np.pi / 25 + np.array([0, np.pi])
    first = LAST, 0.25 * SPIN, [0.2], [0.4, -0.3], np.cos(phases)
    assert_is(seen(description)[1], *first, RELATIVE, 0.05 * VELOCITIES, GRAVITY, np.sin(phases))
    assert_is(seen(description, wish=[0, 0, 0])[1][[10, 11, 23, 24]], [-1, -1, 0, 0])


def test_isaac_lab(imported):
    exports.isaac_lab()
    relative = np.subtract(listed(ANGLES, HARDWARE), listed(POSE, HARDWARE))
    assert_is(seen(imported())[1], [-0.5, 0.5, 1], WISH, relative, LAST)


def test_the_command_can_take_a_controllers_order_and_leave_the_policy_its_own(imported):
    exports.mjlab()
    description = imported("--mjcf", exports.write_scene(), NAMES)
    assert description.robot.joints == HARDWARE
    assert_is(seen(description)[1][9:13], RELATIVE)
    assert first_efforts()[0] == pytest.approx(
        {j: KP[j] * (POSE[j] + SCALE[j] * ACTION[j]) for j in HARDWARE}
    )


def test_isaac_labs_terms_keep_their_own_history_and_offsets(imported):
    shifted = exports.isaac_term("joint_pos_rel", 1, ["toe"]) | {"joint_pos_offsets": [0.5]}
    exports.isaac_lab(10, [exports.isaac_term("base_ang_vel", 3, history_length=3), shifted])
    assert_is(seen(imported(), 4)[3], SPIN, 2 * SPIN, 3 * SPIN, [ANGLES["toe"] - 0.5])
