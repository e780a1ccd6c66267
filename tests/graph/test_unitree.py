"""The example files for Unitree's robots, against a stand-in that checks each command."""

import signal
from pathlib import Path

import numpy as np
import onnx
import pytest
import yaml
from onnx import helper
from support import interfaces
from support.commands import wait_until
from support.robots import model
from support.unitree import Unitree

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"
FILES = {"unitree_go": EXAMPLES / "unitree_go2.yaml", "unitree_hg": EXAMPLES / "unitree_g1.yaml"}


def write_policy(actions):
    size = 9 + 3 * len(actions)
    constants = {"weight": np.zeros((size, len(actions))), "bias": actions}
    nodes = [helper.make_node("Gemm", ["obs", "weight", "bias"], ["actions"])]
    onnx.save(model(nodes, {"obs": [1, size]}, {"actions": [1, len(actions)]}, constants), "policy.onnx")


def write_robot(package, **action):
    """The example, in the stand-in's namespace and at its rate."""
    values = yaml.safe_load(FILES[package].read_text())
    for name in "joints", "imu":
        values["sensors"][name] |= {"topic": "lowstate", "rate_hz": 100}
    values["sensors"]["wish"]["topic"] = "cmd_vel"
    values["action"] |= {"topic": "lowcmd"} | action
    values["safety"] |= {"blend_seconds": 0.2, "stale_after_ms": 500, "max_missed_deadlines": 500}
    Path("robot.yaml").write_text(yaml.safe_dump(values))
    return values


@pytest.mark.parametrize(("package", "stream_hz"), [("unitree_go", 100), ("unitree_hg", None)])
def test_commands_the_stop_and_the_watchdogs_stop_are_all_obeyed(start, monkeypatch, package, stream_hz):
    interfaces.install(monkeypatch, f"unitree/{package}")
    count = {"unitree_go": 12, "unitree_hg": 29}[package]
    kp = (20 + np.arange(count)).tolist()
    kd = (1 + np.arange(count) / 8).tolist()
    paths = {f"{gain}_fields": f"motor_cmd[0:{count}].{gain}" for gain in ("kp", "kd")}
    pose = write_robot(package, gains={"kp": kp, "kd": kd} | paths, stream_hz=stream_hz)["default_pose"]
    actions = np.linspace(-0.5, 0.5, count)
    write_policy(actions)

    def drives():
        return robot.obeyed and np.allclose(robot.obeyed[-1], [pose + 0.25 * actions, kp, kd], atol=1e-6)

    def damps():
        return robot.obeyed[-1][1:] == [[0] * count, [3] * count]

    with Unitree(package, pose) as robot:
        command = start(
            "deploy", "policy.onnx", "--robot=robot.yaml", "--namespace", robot.namespace, "--arm"
        )
        wait_until(drives, "the policy's targets and gains")
        assert robot.obeyed[0][0] == pytest.approx(pose, abs=0.05)
        assert robot.call("disarm").success
        wait_until(damps, "the stop")
        wait_until(lambda: robot.call("arm").success, "arming")
        wait_until(drives, "the policy again")
        command.child("policy").send_signal(signal.SIGKILL)
        wait_until(damps, "the watchdog's stop")
        assert command.finish() == 1
        assert damps()
    assert robot.ignored == 0


def test_without_the_checksum_doctor_warns_and_the_robot_obeys_nothing(start, monkeypatch):
    interfaces.install(monkeypatch, "unitree/unitree_go")
    pose = write_robot("unitree_go", checksum=None)["default_pose"]
    write_policy(np.zeros(12))
    with Unitree("unitree_go", pose) as robot:
        doctor = start("doctor", "robot.yaml", "--namespace", robot.namespace)
        assert (doctor.finish(), "`checksum: unitree`" in doctor.output) == (0, True)
        words = "--robot=robot.yaml", "--namespace", robot.namespace, "--arm", "--steps=5"
        assert start("deploy", "policy.onnx", *words).finish() == 0
    assert robot.ignored >= 5 and not robot.obeyed
