"""`action.gains` and `stop: damp`."""

import numpy as np
import pytest
from support.bench import Bench
from support.robots import two_joints

from rtcontrol import make_env
from rtcontrol.catalog import find_robot
from rtcontrol.config.field_paths import message_class
from rtcontrol.control import events
from rtcontrol.errors import UserError
from rtcontrol.simulation.simulated_robot import SimulatedRobot

GAINS = {"kp": {"right": 20, "left": 10}, "kd": {"right": 2, "left": 1}}
BY_TOPIC = {"action.interface": "position", "action.gains": GAINS | {"topic": "gains"}}
AS_EFFORT = {"action.interface": "position", "action.gains": GAINS | {"as_effort": True, "max_effort": 5}}


class Motors(Bench):
    """Keeps whole setpoints."""

    def send(self, setpoint):
        self.sent.append(setpoint.round(6).tolist())

    stream = send

    def act(self, observation):
        return np.array([0.1, 0.25], np.float32)


def test_gains_go_with_each_command_and_a_damping_stop_is_held():
    motors = Motors(BY_TOPIC | {"safety.stop": "damp", "safety.damping": {"right": 8}})
    motors.tick(3, left=0.1)
    assert motors.sent[-1] == [0.2, 0.5, 10, 20, 1, 2]
    motors.sent.clear()
    motors.submit(events.Estop(True))
    motors.tick(100, left=0.1)
    assert len(motors.sent) >= 50 and all(sent == [0.1, 0.5, 0, 0, 1, 8] for sent in motors.sent)


def test_hold_keeps_the_gains():
    motors = Motors(BY_TOPIC)
    motors.tick(3, left=0.1)
    motors.submit(events.Disarm("asked to"))
    assert motors.sent[-1] == [0.1, 0.5, 10, 20, 1, 2]


def test_a_robot_that_waits_at_home_is_stiff_and_is_damped_when_its_sensor_has_long_gone():
    reset = {"home": {"pose": {"left": 0, "right": 0.5}}, "service": "put_back"}
    motors = Motors(BY_TOPIC | {"safety.stop": "damp", "reset": reset}, can_reset=False)
    motors.answers = False
    motors.tick(80)
    assert motors.sent[-1][2:4] == [10, 20]
    motors.tick(80, silent=True)
    motors.submit(events.Disarm("asked to"))
    assert motors.sent[-1][2:4] == [0, 0]


def test_gains_lie_beside_their_joints_in_a_vendors_message():
    pytest.importorskip("rclpy")
    action = {"type": "sensor_msgs/JointState", "fields": "position[0:2]", "joints": ["right", "left"]}
    gains = GAINS | {"kp_fields": "velocity[0:2]", "kd_fields": "effort[0:2]"}
    actions = two_joints(
        BY_TOPIC | {f"action.{k}": v for k, v in action.items()} | {"action.gains": gains}
    ).actions
    (channel,) = actions.channels
    message = message_class(channel.ros_type)()
    channel.filler(message)(np.concatenate(([0.5, 0.2], actions.gains))[channel.places].tolist())
    assert [list(message.position), list(message.velocity), list(message.effort)] == [
        [0.5, 0.2],
        [20, 10],
        [2, 1],
    ]


def test_efforts_answer_each_reading_within_their_limit():
    motors = Motors(AS_EFFORT)
    motors.tick(3)
    assert motors.sent[-1][:2] == [2, 0]
    for left, speed, effort in (0.1, 0.5, 0.5), (-1, 0, 5):
        count = len(motors.sent)
        motors.now += 0.002
        motors.hear(left, speed)
        motors.loop.watch(motors.now)
        motors.loop.watch(motors.now)
        assert [sent[0] for sent in motors.sent[count:]] == [effort]


def test_efforts_damp_after_a_stop_and_are_zero_for_the_last_second():
    motors = Motors(AS_EFFORT)
    motors.tick(3)
    motors.submit(events.Disarm("asked to"))
    efforts = []
    for tick in range(250):
        motors.sent.clear()
        motors.tick(left=0.01 * tick, speed=0.5)
        efforts.append(motors.sent[-1][0] if motors.sent else None)
    assert efforts[:99] == [-0.5] * 99 and efforts[124] == pytest.approx(-0.25)
    assert efforts[150:199] == [0] * 49 and efforts[205:] == [None] * 45


@pytest.mark.parametrize("trouble", [{"silent": True}, {"speed": float("nan")}, {"left": 0.01, "speed": 2}])
def test_no_effort_comes_from_joints_that_are_silent_not_finite_or_frozen(trouble):
    motors = Motors(AS_EFFORT)
    motors.tick(3)
    motors.tick(60, **trouble)
    assert not motors.machine.armed and motors.sent[-1][:2] == [0, 0]


def test_the_simulator_gives_each_joint_its_own_gains_in_any_order():
    pytest.importorskip("mujoco")
    joints = find_robot("quadruped", {}).robot.joints
    pose = dict(zip(joints, [0, 0.8, -1.6] * 4, strict=True))
    kp = {joint: 30 + 5 * index for index, joint in enumerate(joints)}
    kd = {joint: 0.5 + 0.1 * index for index, joint in enumerate(joints)}

    def settle(order, kp):
        changes = {"action.joints": order, "action.low": -3, "action.high": 3, "default_pose": pose}
        description = find_robot("quadruped", changes | {"action.gains": {"kp": kp, "kd": kd}})
        simulator = SimulatedRobot(description, 0)
        simulator.send(np.concatenate(([pose[joint] + 0.1 for joint in order], description.actions.gains)), 0)
        positions = simulator.advance(10 * simulator.substeps)["joints"]
        by_name = dict(zip(description.layout.joints["joints"], positions, strict=False))
        return np.array([by_name[joint] for joint in joints])

    shuffled = np.random.default_rng(0).permutation(joints).tolist()
    np.testing.assert_allclose(settle(shuffled, kp), settle(joints, kp), atol=1e-9)
    assert np.abs(settle(shuffled, list(kp.values())) - settle(joints, kp)).max() > 0.01


@pytest.mark.parametrize("way", [{}, {"as_effort": True}])
def test_stiff_gains_hold_in_lockstep_where_once_a_tick_they_would_not(way):
    """The pendulum's weight is 3.92·sin(angle), so kp 200 leaves it 0.0039 short of 0.2."""
    pytest.importorskip("mujoco")
    settings = {
        "rate_hz": 10,
        "sensors.joints.rate_hz": 500,
        "action": {"topic": "c", "interface": "position", "joints": ["hinge"], "low": -4, "high": 4},
        "action.gains": {"kp": 200, "kd": 10, "max_effort": 2} | way,
        "observation": [{"from": "joints.position"}],
        "task": None,
        "safety.stop": None,
    }
    with make_env("pendulum", settings=settings) as env:
        env.reset(seed=0)
        angles = [env.step([0.05])[0][0] for _ in range(30)]
    assert angles[-5:] == pytest.approx([0.2 - 3.924 * np.sin(0.196) / 200] * 5, abs=1e-4)


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"action.interface": "effort"}, "add `as_effort: true`"),
        ({"action.interface": "velocity"}, "kp: must be 0"),
        ({"action.gains.kp": -1}, "must not be negative"),
        ({"action.gains.kd": {"left": 1}}, "no value for right"),
        ({"action.gains.topic": "commands"}, "already carries commands"),
        ({"action.gains.as_effort": True}, "only one of"),
        ({"action.gains": GAINS | {"as_effort": True}}, "max_effort"),
        ({"action.gains": GAINS | {"kp_fields": "a[0:2]", "kd_fields": "b[0:2]"}}, "package/Type"),
        ({"action.gains": GAINS, "safety.stop": "damp"}, "must reach the robot"),
        ({"action.gains": None, "safety.stop": "damp"}, "must reach the robot"),
        (AS_EFFORT | {"safety.stop": "hold"}, "must be `damp`"),
    ],
)
def test_gains_that_cannot_work_are_refused(changes, error):
    with pytest.raises(UserError, match=error):
        two_joints(BY_TOPIC | changes)
