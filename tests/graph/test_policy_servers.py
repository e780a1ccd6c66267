"""`deploy` and `doctor` with a policy on a server."""

import contextlib
import json
import os
import threading

import numpy as np
import pytest
from support.commands import SMALL_LEARNER, free_port, logged, wait_until
from support.robots import write_two_joints

pytest.importorskip("websockets")
from support.policy_server import StandInServer

KEY = "s3cret-key"
PATIENT = {"safety.max_missed_deadlines": 1000}


def steady(value, length=50):
    return lambda request: np.full((length, 2), value)


@pytest.fixture
def server():
    with contextlib.closing(StandInServer(steady(0.5))) as server:
        yield server


@pytest.fixture
def deploy(start, folder):
    def deploy(url, robot, *words):
        where = "--robot", write_two_joints(folder, PATIENT), "--namespace", robot.namespace
        return start("deploy", url, *where, "--arm", *words, env=os.environ | {"RTCONTROL_API_KEY": KEY})

    return deploy


def arm_again(robot):
    wait_until(lambda: robot.call("clear").success and robot.call("arm").success, "arming")


def test_a_server_drives_the_robot_until_it_sends_rubbish_and_again_once_mended(
    deploy, standin, server, folder
):
    robot = standin()
    command = deploy(server.url, robot, "--record=run")
    wait_until(lambda: robot.last_command == [1, 1], "the server's commands")
    processes = [one for child in command.children() for one in (child, *child.children())]
    assert not [one for one in processes if KEY in " ".join(one.cmdline())]

    server.policy = lambda request: b"rubbish"
    command.wait_for("stopped: the server .* sent a malformed message")
    wait_until(lambda: robot.last_command == [0, 0], "the stop")
    robot.call("clear")
    assert "malformed" in robot.call("arm").message

    server.policy = steady(-0.5)
    robot.commands.clear()
    arm_again(robot)
    wait_until(lambda: robot.last_command == [-1, -1], "the new commands")
    assert max(values[0] for _, values in robot.commands) == 0

    command.process.terminate()
    assert command.finish() == 0
    assert not [one for one in processes if one.is_running()]
    assert server.headers[0]["Authorization"].endswith(KEY)
    written = b"".join(file.read_bytes() for file in (folder / "run").rglob("*") if file.is_file())
    assert b"malformed" in written
    assert KEY.encode() not in written + command.output.encode()


@pytest.mark.slow
def test_a_frozen_server_stops_the_robot_and_its_late_chunk_is_never_played(deploy, standin, server):
    robot = standin()
    command = deploy(server.url, robot)
    wait_until(lambda: robot.last_command == [1, 1], "the server's commands")
    thaw = threading.Event()
    server.policy = lambda request: thaw.wait(25) and np.ones((500, 2))
    command.wait_for("stopped: the policy is late")
    server.policy = steady(-0.5)
    wait_until(lambda: robot.last_command == [0, 0], "the stop")
    robot.commands.clear()
    thaw.set()
    arm_again(robot)
    wait_until(lambda: robot.last_command == [-1, -1], "the new commands")
    assert max(values[0] for _, values in robot.commands) == 0


@pytest.mark.slow
def test_a_server_that_is_absent_or_gives_single_actions_is_refused(deploy, standin, server, folder):
    robot = standin()
    server.policy = steady(0.5, length=1)
    for url, said in (f"ws://127.0.0.1:{free_port()}", "cannot be reached"), (server.url, "must give chunks"):
        command = deploy(url, robot, "--record=run")
        assert (command.finish(), said in command.output) == (2, True), command.output
    assert (robot.commands, (folder / "run").exists()) == ([], False)


@pytest.mark.slow
def test_the_doctor_calls_the_server(start, standin, server, folder):
    robot = standin()
    words = write_two_joints(folder), "--policy", server.url, "--namespace", robot.namespace, "--json"
    command = start("doctor", *words)
    command.finish()
    (line,) = (line for line in command.output.splitlines() if line.startswith("{"))
    findings = {finding["check"]: finding["message"] for finding in json.loads(line)["findings"]}
    assert "50 actions, which last 1000 ms" in findings["inference"]


@pytest.mark.slow
def test_a_correction_to_a_server_trains_and_deploys_and_a_failing_base_stops_the_robot(
    start, standin, server, folder
):
    robot = standin()
    where = "--namespace", robot.namespace, "--arm"
    words = (
        "--no-sim",
        "--base",
        server.url,
        "--steps=150",
        "--out=run",
        *SMALL_LEARNER,
        "--set=algo.base_steps=0",
    )
    assert start("train", write_two_joints(folder, PATIENT), *words, *where).finish() == 0
    steps = logged(folder / "run")
    proposed = steps["observation"][:, -2:]
    assert (proposed[-50:] == 0.5).all()
    assert 0 < np.abs(steps["action"] - proposed).max() <= 0.3
    assert steps["command"][-1] == pytest.approx(2 * steps["action"][-1])

    robot.commands.clear()
    command = start("deploy", "run", *where)
    wait_until(lambda: robot.commands and robot.last_command == [1, 1], "the base's commands")
    server.policy = lambda request: b"rubbish"
    command.wait_for("stopped: the server .* sent a malformed message")
    wait_until(lambda: robot.last_command == [0, 0], "the stop")
