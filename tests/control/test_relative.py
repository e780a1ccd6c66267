"""What relative steps are added to, and that stored policies and runs keep their own origin."""

import numpy as np
import pytest
import yaml
from support.bench import Bench
from support.robots import two_joints

from rtcontrol.catalog import robot_of_run
from rtcontrol.config.contract import as_described, contract_of, fit
from rtcontrol.errors import UserError
from rtcontrol.runs.folder import RunFolder, RunSettings

RELATIVE = {
    "action": {"topic": "c", "interface": "position", "joints": ["left"], "low": -1, "high": 1},
    "action.relative": True,
    "action.scale": 0.02,
    "sensors.joints.joints": ["left", "right"],
    "delay": 0,
}
FROM_POSE = {"action.relative_to": "pose"}
PD = {"action.interface": "effort", "action.pd": {"kp": 2, "kd": 0}}


def commands(actions, changes=None, pose_after=lambda command: command, **options):
    bench, pose = Bench(RELATIVE | (changes or {}), can_reset=False, **options), 0.0
    sent = []
    for action in actions:
        bench.act = lambda observation, action=action: np.array([action], np.float32)
        bench.tick(left=pose)
        assert bench.machine.armed
        sent.append(bench.machine.limiter.last_command[0])
        pose = pose_after(sent[-1])
    return np.array(sent)


@pytest.mark.parametrize("sag", [0.003, 0.5])
def test_a_zero_action_holds_a_joint_that_sags(sag):
    assert not commands([0] * 50, pose_after=lambda command: command - sag).any()


def test_from_the_pose_it_sinks():
    assert commands([0] * 50, FROM_POSE, lambda command: command - 0.003)[-1] == pytest.approx(-0.147)


def test_steps_add_up_whatever_the_sag():
    sent = commands([1] * 10 + [-0.5] * 4, pose_after=lambda command: command - 0.01)
    assert sent[[9, 13]] == pytest.approx([0.2, 0.16])


@pytest.mark.parametrize(
    ("changes", "lead"),
    [({}, 0.2), ({"action.max_lead": 0.05}, 0.05), ({"action.clip": 0.5}, 0.1), (PD, 0.2)],
    ids=["0.2 s of steps", "stated", "clipped", "pd"],
)
def test_a_blocked_joint_is_led_only_so_far_and_turns_back_at_once(changes, lead):
    kp = 2 if changes is PD else 1
    sent = commands([1] * 40 + [-0.5], changes, lambda command: 0.0) / kp
    assert (sent.max(), sent[-1]) == pytest.approx((lead, lead - 0.01))


@pytest.mark.parametrize("limit", [{"action.high": 0.1}, {"safety.slew": 0.5}])
def test_no_limit_winds_the_target_up(limit):
    sent = commands([1] * 30 + [-0.5], limit)
    assert sent[-1] == pytest.approx(sent[-2] - 0.01)


@pytest.mark.parametrize("seconds", [0.02, 0.2])
def test_smoothing_delays_steps_and_loses_none(seconds):
    sent = commands([1] * 20 + [0] * 150, {"action.smoothing_seconds": seconds})
    assert sent[19] < 0.39 and sent[-1] == pytest.approx(0.4)


def test_the_lead_bounds_steps_from_the_pose_too():
    assert commands([1], FROM_POSE | {"action.max_lead": 0.005}) == pytest.approx([0.005])


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"action.max_lead": 0}, "max_lead: must be above 0"),
        ({"action.max_lead": 0.1, "action.relative": False}, "max_lead: needs `relative: true`"),
        (FROM_POSE | {"action.relative": False}, "relative_to: needs `relative: true`"),
        ({"action.offset": 0.1}, "relative: takes no `offset`"),
    ],
)
def test_keys_that_would_do_nothing_or_harm_are_refused(changes, words):
    with pytest.raises(UserError, match=words):
        two_joints(RELATIVE | changes)


def origin(description):
    return "target" if len(description.actions.relative_to_target) else "pose"


def test_a_policy_keeps_the_origin_that_it_was_trained_with():
    silent, from_pose = two_joints(RELATIVE), two_joints(RELATIVE | FROM_POSE)
    assert "action.relative_to" not in contract_of(from_pose)  # as in every older file
    assert origin(fit(silent, contract_of(from_pose), "it")) == "pose"
    assert origin(fit(silent, contract_of(silent), "it")) == "target"
    assert origin(as_described(silent)) == "pose"
    with pytest.raises(UserError, match=r"action\.relative_to +target +pose"):
        fit(from_pose, contract_of(silent), "it")


def test_so_does_a_run_and_one_that_states_none_counted_from_the_pose(tmp_path):
    run = RunFolder(tmp_path / "run")
    run.save(two_joints(RELATIVE), RunSettings())
    assert origin(robot_of_run(run, {})) == "target"
    values = yaml.safe_load(run.robot_file.read_text())
    del values["action"]["relative_to"]
    run.robot_file.write_text(yaml.safe_dump(values))
    assert origin(robot_of_run(run, {})) == "pose"
