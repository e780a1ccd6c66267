"""Poses, damping and several policies, on a robot whose joints go wherever they are told."""

from pathlib import Path

import numpy as np
import pytest
from support.bench import Bench
from support.modes import MIRRORED, MODES, WITH_GAINS, Constant, other_policy
from support.robots import ARM_AND_GRIPPER, joint_state, two_joints

from rtcontrol.config.yaml_text import parse_yaml
from rtcontrol.control import events
from rtcontrol.control.gamepad import ModeButtons
from rtcontrol.control.states import State
from rtcontrol.control.step import Outcome
from rtcontrol.errors import UserError

DANCE = {"dance": {"policy": "elsewhere"}, "walk": {"policy": "own", "from": ["stand", "dance"]}}


class Legs(Bench):
    """Its own policy aims at 0.2 and 0.4. A setpoint is two targets, two kp and two kd."""

    def __init__(self, modes=None, changes=None, dance=None, can_reset=False, **options):
        self.pose = [0.0, 0.5]
        self.dancer = Constant(-0.5, 0.5)

        def others(robot):
            if dance is not None:
                return {"dance": other_policy(robot, WITH_GAINS | MIRRORED | dance, self.dancer)}

        modes = MODES | (DANCE if dance is not None else {}) | (modes or {})
        options = {"training": False, "time_limit": False, "uses_modes": True} | options
        super().__init__(
            WITH_GAINS | {"modes": modes} | (changes or {}), can_reset=can_reset, others=others, **options
        )
        self.tick(3)

    def hear(self, left=0.0, speed=0.0):
        message = joint_state(dict(zip(("left", "right"), self.pose, strict=True)))
        return self.loop.readings.receive("joints", message, self.now)

    def send(self, setpoint):
        self.sent.append(setpoint.round(6).tolist())
        self.pose = [target if kp else now for target, kp, now in zip(setpoint, setpoint[2:], self.pose)]  # noqa: B905

    def act(self, observation):
        return np.array([0.1, 0.2], np.float32)

    def switch(self, name):
        return self.loop.switch(name, self.now)

    def go(self, *names):
        for name in names:
            assert self.switch(name) is None
            self.tick(60)

    @property
    def mode(self):
        return self.loop.progress()["mode"]


def test_arming_enters_the_first_mode_and_a_simulator_starts_in_the_policy_without_the_long_blend():
    legs = Legs(changes={"safety.blend_seconds": 1})
    assert legs.mode == "passive" and all(sent == [0, 0.5, 0, 0, 3, 3] for sent in legs.sent) and legs.sent
    simulated = Legs(changes={"safety.blend_seconds": 1}, can_reset=True)
    simulated.tick(4)
    assert simulated.mode == "walk" and simulated.sent[-1] == [0.2, 0.4, 10, 20, 1, 2]
    assert Legs(changes={"sim.mode": "stand"}, can_reset=True).mode == "stand"


def test_a_real_robot_that_is_armed_straight_into_a_policy_blends_in_as_without_modes():
    changes = {"modes": {"walk": {"policy": "own"}, "passive": {"damping": 1}}, "safety.blend_seconds": 1}
    legs = Legs(changes=changes)
    legs.tick(60)
    np.testing.assert_allclose([sent[0] for sent in legs.sent[:50]], np.linspace(0.004, 0.2, 50), atol=1e-6)


def test_a_pose_goes_through_its_keyframes_on_time_with_its_own_gains():
    legs = Legs()
    legs.sent.clear()
    legs.go("stand")
    assert legs.sent[19] == [-0.5, 0.5, 80, 80, 4, 2]
    assert legs.sent[34][:2] == [0, 0]
    assert legs.sent[48][:2] != legs.sent[49][:2] == legs.sent[-1][:2] == [0.5, -0.5]


def test_the_policy_has_the_robot_after_a_tenth_of_a_second():
    legs = Legs(changes={"safety.blend_seconds": 1})
    legs.go("stand")
    legs.sent.clear()
    legs.go("walk")
    expected = np.linspace([0.5, -0.5, 80, 80, 4, 2], [0.2, 0.4, 10, 20, 1, 2], 6)[1:]
    np.testing.assert_allclose(legs.sent[:5], expected, atol=1e-6)
    assert legs.steps["learnable"].tolist()[:6] == [False] * 5 + [True]


@pytest.mark.parametrize("delay", [1, 3])
def test_a_delayed_policy_is_handed_the_last_command_and_not_the_sagging_pose(delay):
    legs = Legs(changes={"delay": delay})
    legs.go("stand")
    legs.pose = [0.3, -0.7]
    legs.sent.clear()
    legs.go("walk")
    assert legs.sent[:delay] == [[0.5, -0.5, 80, 80, 4, 2]] * delay
    assert legs.sent[delay][:2] == [0.44, -0.32]


def test_damping_comes_at_once_and_a_pose_starts_from_where_the_robot_has_sunk():
    legs = Legs(changes={"safety.slew": 4, "safety.max_following_error": 0.2})
    legs.go("stand", "walk")
    assert legs.switch("passive") is None
    legs.tick()
    assert legs.sent[-1] == [0.2, 0.4, 0, 0, 3, 3]
    legs.pose = [-1.5, 1.5]
    legs.tick(2)
    assert legs.switch("stand") is None
    legs.tick()
    assert legs.machine.armed and legs.sent[-1][:3] == pytest.approx([-1.5, 1.5, 80 / 15], abs=0.001)


def test_what_is_refused_is_named():
    legs = Legs()
    assert legs.switch("walk") == "'walk' cannot be entered from 'passive', which leads to stand"
    assert "stand" in legs.switch("stnad")
    assert legs.switch("stand") is None
    legs.tick(10)
    assert legs.switch("stand") is None
    assert legs.switch("walk") == "'stand' has not reached its pose: wait 0.8 s"
    assert "only the steps of the mode 'walk'" in legs.loop.mark(Outcome.SUCCESS)
    legs.submit(events.Disarm("asked to"))
    assert "not armed" in legs.switch("stand") and legs.mode is None
    legs.submit(events.Estop(True))
    assert "stopped (e-stop)" in legs.switch("stand")
    assert Legs(uses_modes=False).switch("stand") == "this run has no modes"


def test_a_switch_between_arming_and_the_first_tick_is_kept():
    legs = Legs(arm=False)
    assert legs.loop.arm(legs.now) is None
    legs.go("stand")
    assert legs.sent[-1][:2] == [0.5, -0.5]


@pytest.mark.parametrize("path", [["stand"], ["stand", "walk"], ["stand", "walk", "dance"]])
def test_a_stop_damps_from_every_mode_and_arming_starts_over(path):
    legs = Legs(dance={})
    legs.go(*path)
    legs.submit(events.Latch("a fault"))
    assert legs.sent[-1][2:] == [0, 0, 1, 2]
    legs.submit(events.Clear())
    assert legs.loop.arm(legs.now) is None
    legs.tick(2)
    assert legs.mode == "passive"
    legs.go(*path)
    assert legs.mode == path[-1]


@pytest.mark.parametrize("limits", ["soft", "hard"])
@pytest.mark.parametrize("path", [["stand"], ["stand", "walk", "dance"]])
def test_the_robot_files_limits_hold_in_every_mode(limits, path):
    legs = Legs(changes={f"safety.{limits}.position": {"left": [-1.2, 1.2]}}, dance={})
    legs.go(*path)
    legs.pose = [1.3, 0]
    legs.tick()
    assert legs.machine.state is State.STOPPED and f"safety.{limits}" in legs.machine.reason


def test_a_limp_robot_may_leave_the_soft_limits_but_not_get_up_from_there():
    legs = Legs(changes={"safety.soft.position": {"left": [-1, 1]}})
    legs.pose = [1.3, 0]
    legs.tick(3)
    assert "outside safety.soft" in legs.switch("stand") and legs.mode == "passive"


def test_another_policy_keeps_its_order_gains_and_observation_within_the_robots_range():
    observation = [{"from": "joints.position", "scale": 10}]
    legs = Legs(changes={"safety.high": {"left": 0.8}}, dance={"observation": observation})
    legs.go("stand", "walk", "dance")
    assert legs.sent[-1] == [0.8, -1, 30, 40, 5, 6]
    assert legs.dancer.seen[0] == pytest.approx([4, 2])
    legs.go("walk", "dance")
    assert len(legs.dancer.seen) == 60
    assert np.abs(np.diff(legs.sent[-200:], axis=0))[:, :2].max() == pytest.approx(1.4 / 5)
    assert set(legs.steps["episode"]) == {0, 1} and len(legs.steps) == 2 * 59


def test_a_slower_policy_of_fewer_joints_leaves_the_others_where_they_were():
    only_left = {"action.joints": ["left"], "action.gains": {"kp": 30, "kd": 5, "topic": "gains"}}
    legs = Legs(dance=only_left | {"rate_hz": 10})
    legs.dancer.action = legs.dancer.action[:1]
    legs.go("stand", "walk")
    legs.sent.clear()
    legs.go("dance")
    assert len(legs.dancer.seen) == 12 and len(legs.sent) == 60
    assert legs.sent[-1] == [-1, 0.4, 30, 20, 5, 2]


def test_another_policy_that_fails_stops_the_robot():
    legs = Legs(dance={})
    legs.dancer.action[0] = np.inf
    legs.go("stand", "walk", "dance")
    assert "NaN or infinite" in legs.machine.reason and legs.sent[-1][2:4] == [0, 0]


def test_a_pose_that_is_reached_and_a_motion_that_ends_lead_on(tmp_path):
    (tmp_path / "dance.csv").write_text("0,0,0,0,0,0,1,0.1,0.2\n" * 30)
    dance = {
        "motion": {"file": str(tmp_path / "dance.csv"), "rate_hz": 50},
        "observation": [{"from": "motion.position"}],
    }
    modes = {"stand": MODES["stand"] | {"then": "dance"}, "dance": {"policy": "elsewhere", "then": "walk"}}
    legs = Legs(modes, dance=dance)
    legs.switch("stand")
    seen = []
    for _ in range(90):
        legs.tick()
        seen.append(legs.mode)
    assert seen == ["stand"] * 50 + ["dance"] * 30 + ["walk"] * 10


def test_efforts_that_we_compute_follow_the_modes_gains():
    legs = Legs(
        changes={"action.gains.topic": None, "action.gains.as_effort": True, "action.gains.max_effort": 99}
    )
    legs.send = legs.stream = lambda setpoint: legs.sent.append(setpoint.tolist())
    legs.pose = [0.0, 0.5]
    legs.go("stand")
    assert legs.sent[-1][:2] == [80 * 0.5, 80 * -1.0]
    legs.go("passive")
    assert legs.sent[-1][:2] == [0, 0]


def test_in_a_pose_a_wheel_runs_down_and_a_gripper_keeps_its_choice():
    part = {"topic": "commands", "low": -2, "high": 2}
    actions = {
        "arm": part | {"interface": "position", "joints": ["left"]},
        "wheel": part | {"topic": "wheel", "interface": "velocity", "joints": ["right"]},
        "hand": ARM_AND_GRIPPER["actions"]["gripper"] | {"joints": ["finger"]},
    }
    modes = {"work": {"policy": "own"}, "park": {"keyframes": [{"pose": {"left": 1}, "seconds": 1}]}}
    changes = {"action": None, "actions": actions, "modes": modes, "sensors.joints.joints": ["left", "right"]}
    bench = Bench(changes, training=False, uses_modes=True)
    bench.act = lambda observation: np.array([0.1, 0.75, 0, 0, 1], np.float32)
    bench.send = lambda command: bench.sent.append(command.round(6).tolist())
    bench.tick(10)
    assert bench.sent[-1] == [0.2, 1.5, 0]
    bench.sent.clear()
    assert bench.loop.switch("park", bench.now) is None
    bench.tick(50)
    assert bench.sent[0][1:] == [1.4, 0] and bench.sent[-1] == [1, 0, 0]


def test_the_ticks_of_all_modes_count_towards_the_runs_end():
    legs = Legs(max_steps=100)
    legs.go("stand", "walk")
    assert legs.loop.finished and legs.loop.steps == 100


def test_a_chord_switches_once_and_buttons_that_were_already_down_only_damp():
    def presses(*messages):
        buttons = ModeButtons(two_joints(WITH_GAINS | {"modes": MODES}).modes)
        return [buttons.hear([int(number in down) for number in range(6)]) for down in messages]

    assert presses([], [4], [4, 0], [4, 0], [4], [4, 0]) == [None, None, "stand", None, None, "stand"]
    assert presses([4, 0], [4, 0, 1]) == [None, "passive"]
    assert presses([4, 1]) == ["passive"]
    assert presses([], [4, 0, 5, 2]) == [None, None]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"modes.walk.policy": "other.onnx"}, "exactly one must have `policy: own`"),
        ({"modes.walk.from": ["stnd"]}, r"modes.walk.from: .*stand"),
        ({"modes.walk.from": None}, "modes.walk: there is no way to it from 'passive'"),
        ({"modes.stand.then": "run"}, "modes.stand.then"),
        ({"modes.stand.damping": 1}, "exactly one of"),
        ({"modes.passive.from": ["walk"]}, "entered from every mode"),
        ({"modes.passive.damping": -1}, "modes.passive.damping: must not be negative"),
        ({"modes.stand.keyframes.0.pose": {"left": 3}}, "keyframes.0.pose: 3 is outside the command range"),
        ({"modes.stand.keyframes.0.pose": {"lft": 0}}, "keyframes.0.pose.*left"),
        ({"safety.soft.position": {"left": [0, 1]}}, "-0.5 is outside safety.soft"),
        ({"modes.walk.buttons": [4]}, "would also switch to 'walk'"),
        ({"modes.get up": {"damping": 1}}, "cannot name a mode"),
        ({"action.gains.topic": None, "safety.stop": None}, "gains` that reach the robot"),
        ({"sim.mode": "sit"}, "sim.mode"),
    ],
)
def test_mistakes_in_the_modes_are_named(changes, message):
    with pytest.raises(UserError, match=message):
        two_joints(WITH_GAINS | {"modes": MODES} | changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rate_hz": 100}, "Deploy the file of the fastest policy"),
        ({"action.joints": ["left", "tail"], "action.gains.kp": 1, "action.gains.kd": 1}, "it moves 'tail'"),
        ({"action.gains": None, "safety.stop": None}, "drives 'left' in another way"),
        (
            {
                "sensors.imu": {"type": "Imu", "topic": "imu"},
                "observation": [{"from": "imu.angular_velocity"}],
            },
            "it reads the sensor 'imu'",
        ),
    ],
)
def test_a_policy_for_another_robot_is_refused(changes, message):
    with pytest.raises(UserError, match=message):
        other_policy(two_joints(WITH_GAINS), WITH_GAINS | changes, None)


def test_the_manuals_modes_load():
    page = (Path(__file__).parents[2] / "docs" / "modes.md").read_text(encoding="utf-8")
    legs = {
        "action.joints": [f"joint_{number}" for number in range(12)],
        "action.gains": {"kp": 20, "kd": 0.5, "topic": "gains"},
        "action.low": -3,
        "default_pose": [0, 0.8, -1.5] * 4,
        "sensors.imu": {"type": "Imu", "topic": "imu"},
    }
    table = two_joints(WITH_GAINS | legs | parse_yaml(page.split("```yaml")[1].split("```")[0], "")).modes
    assert table.reachable_from(table.own) == ["passive", "stand", "flip", "lie_down"]
