import json
import os
import resource
import signal
import subprocess

import numpy as np
import pytest
from support.commands import SMALL_LEARNER, logged, summary, wait_until
from support.robots import write_two_joints

from rtcontrol.runs.mcap_reader import LogFile
from rtcontrol.runs.step_log import StepLog


def wait_for_steps(count, run="run"):
    wait_until(lambda: summary(run).get("steps", 0) >= count, f"{count} steps")


@pytest.mark.parametrize("delay", [*(pytest.param(delay, marks=pytest.mark.slow) for delay in (0, 1)), 3])
def test_the_graph_and_lockstep_record_the_same_steps(rtcontrol, start, delay):
    # The first network acts, with its noise, and is never updated.
    words = (
        "train",
        "support.environments:Probe-v0",
        "--delay",
        delay,
        "--steps",
        18,
        "--set",
        "algo.hidden=[16]",
    )
    words += (
        "--set",
        "algo.warmup=0",
        "--set",
        "algo.updates_per_step=1e-9",
        "--set",
        "safety.stale_after_ms=2000",
    )
    assert start(*words, "--out", "graph").finish() == 0
    assert rtcontrol(*words, "--out", "lockstep", "--lockstep").status == 0
    graph, lockstep = logged("graph"), logged("lockstep")
    for field in (
        "observation",
        "action",
        "command",
        "reward",
        "next_observation",
        "terminated",
        "truncated",
        "learnable",
    ):
        assert graph[field].tolist() == lockstep[field].tolist(), field

    # Both could be wrong alike, so check them against the time rules as well.
    assert graph["terminated"].any() and graph["truncated"].any() and graph["learnable"].all()
    assert len(np.unique(graph["action"])) == 18
    for episode in graph.reshape(3, 6):
        queued = np.concatenate([np.full(delay, -0.5), episode["action"][:, 0]])  # −0.5 commands 0 in −1..3
        assert episode["observation"][:, 1].tolist() == list(range(6))
        assert episode["command"][:, 0].tolist() == (1 + 2 * queued[:6]).tolist()
        np.testing.assert_allclose(episode["next_observation"][:, 2], episode["command"][:, 0], rtol=1e-6)
        np.testing.assert_allclose(
            episode["reward"], np.arange(1, 7) + episode["command"][:, 0] / 10, rtol=1e-6
        )
        assert episode["observation"][:, 3:].tolist() == [
            queued[t : t + delay][::-1].tolist() for t in range(6)
        ]


def test_a_simulated_run_trains_and_the_real_robot_hears_nothing(start, standin):
    real = standin(namespace="/")
    absolute = ("--set", "action.topic=/commands", "--set", "sensors.joints.topic=/joint_states")
    command = start("train", "pendulum", "--steps", 300, "--out", "run", *absolute, *SMALL_LEARNER)
    namespace = command.wait_for(r"in the namespace (/\w+)")[1]
    wait_until(lambda: real.node.count_publishers(f"{namespace}/commands") == 2, "the run to be discovered")
    wait_for_steps(1)
    for name, space in real.node.get_node_names_and_namespaces():
        if name.startswith("rtcontrol") and space == namespace:
            for kind in ("publisher", "subscriber", "service", "client"):
                names = getattr(real.node, f"get_{kind}_names_and_types_by_node")(name, space)
                assert all(found.startswith(namespace + "/") for found, _ in names), names
    assert "torch" not in " ".join(mapping.path for mapping in command.child("policy").memory_maps())
    assert command.finish() == 0
    assert (real.commands, real.diagnostics) == ([], [])
    assert summary("run")["received"] == summary("run")["steps"] == 300 and summary("run")["updates"] > 0
    assert len(np.unique(logged("run")["policy_version"])) >= 3
    assert "rtcontrol eval run" in command.output


def test_ctrl_c_leaves_a_whole_run_that_resumes_after_kill_9_too(rtcontrol, start, folder):
    command = start("train", "--out", "run", *SMALL_LEARNER, start_new_session=True)
    wait_for_steps(60)
    command.children()
    for _ in range(2):  # to the whole group, as a terminal sends it; and launch passes it on once more
        os.killpg(command.process.pid, signal.SIGINT)
    assert command.finish() == 0
    first = len(logged("run"))
    assert summary("run")["received"] == summary("run")["steps"] == first
    assert (
        all(LogFile(path).is_finished for path in (folder.glob("run/log/*.mcap")))
        and logged("run")["truncated"][-1]
    )
    assert rtcontrol("eval", "run", "--episodes", 1).status == 0

    command = start("train", "--resume", "--out", "run")
    wait_for_steps(first + 30)
    command.child("logger").kill()
    assert command.finish() == 1
    assert "the logger process was killed" in command.output and "--resume" in command.output

    total = len(logged("run")) + 20
    assert start("train", "--resume", "--out", "run", "--steps", total).finish() == 0
    assert summary("run")["received"] == summary("run")["steps"] == len(logged("run")) == total


@pytest.mark.slow
def test_a_dead_learner_is_started_again_and_a_hopeless_one_ends_the_run(start, standin, folder):
    robot = standin()
    words = ("--no-sim", "--arm", "--namespace", robot.namespace, "--out", "run", *SMALL_LEARNER)
    command = start("train", write_two_joints(folder), *words)
    wait_for_steps(30)
    command.child("learner").kill()
    command.wait_for("starting it again from its checkpoint")
    steps = summary("run")["steps"]
    wait_until(lambda: summary("run")["received"] > steps + 50, "the new learner")
    assert "stopped" not in command.output

    learner = command.child("learner")
    learner.suspend()
    for checkpoint in folder.glob("run/checkpoints/*.safetensors"):
        checkpoint.write_bytes(b"damaged")
    learner.kill()
    assert command.finish() == 1
    assert "every checkpoint" in command.output and "rtcontrol train --resume --out run" in command.output
    assert robot.last_command == [0, 0] and len(logged("run")) == summary("run")["steps"]


@pytest.mark.slow
def test_several_simulated_robots_share_one_learner(start, folder):
    words = ("--robots", 2, "--steps", 101, "--set", "rate_hz=20", "--out", "run", *SMALL_LEARNER)
    assert start("train", *words).finish() == 0
    assert summary("run")["received"] == summary("run")["steps"] == 101
    logs = [StepLog(path, print) for path in (folder / "run/log", folder / "run/log/robot-2")]
    first, second = (log.records(*log.sessions) for log in logs)
    assert (len(first), len(second)) == (51, 50) and first["action"][0] != second["action"][0]


@pytest.mark.slow
def test_the_simulator_alone_stands_in_for_a_real_robot(start):
    start("sim", "pendulum", "--namespace", "bench")
    words = (
        "--no-sim",
        "--namespace",
        "bench",
        "--steps",
        30,
        "--set",
        "episode_seconds=0.2",
        "--set",
        "safety.stale_after_ms=500",
    )
    command = start("train", *words, "--set", "safety.blend_seconds=0", "--out", "run", *SMALL_LEARNER)
    wait_until(lambda: summary("run").get("policy_version"), "a policy")
    assert (summary("run")["steps"], summary("run")["state"]) == (0, "disarmed")
    wait_until(lambda: start("arm", "--namespace", "bench").finish() == 0, "arming")
    assert command.finish() == 0
    starts = logged("run")["observation"][::10]
    assert np.abs(starts[:, 1:3]).max() < 0.06  # each episode began at rest, after a reset


def test_a_log_that_cannot_grow_stops_the_robot_and_keeps_what_was_written(start, standin, folder):
    robot = standin()
    robot_file = write_two_joints(folder)
    words = ("--no-sim", "--arm", "--namespace", robot.namespace, "--out", "run", *SMALL_LEARNER)
    command = start("train", robot_file, *words)
    wait_for_steps(30)
    size = next(folder.glob("run/log/*.mcap")).stat().st_size
    command.child("logger").rlimit(resource.RLIMIT_FSIZE, (size + 5000,) * 2)
    assert command.finish() == 1
    assert "cannot write the log" in command.output
    assert robot.last_command == [0, 0] and summary("run")["steps"] == len(logged("run")) >= 30


@pytest.fixture
def small_disk(folder):
    (folder / "disk").mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=40m", "none", "disk"], capture_output=True
    ).returncode:
        pytest.skip("this user cannot mount a tmpfs")
    yield folder / "disk"
    subprocess.run(["umount", "--lazy", folder / "disk"], check=True)


@pytest.mark.slow
def test_a_full_disk_stops_the_run_and_it_resumes_once_there_is_room(small_disk, start):
    command = start("train", "--out", "disk/run", *SMALL_LEARNER)
    wait_for_steps(60, "disk/run")
    with pytest.raises(OSError, match="No space"):
        (small_disk / "filler").write_bytes(bytes(41 << 20))
    assert command.finish() == 1
    assert "is kept" in command.output
    (small_disk / "filler").unlink()
    total = len(logged("disk/run")) + 20
    assert start("train", "--resume", "--out", "disk/run", "--steps", total).finish() == 0
    assert summary("disk/run")["received"] == total >= 80


@pytest.mark.slow
def test_the_pendulum_learns_to_swing_up_in_real_time(rtcontrol, start):
    assert start("train", "pendulum", "--steps", 9000, "--out", "run").finish(seconds=400) == 0
    assert summary("run")["received"] == summary("run")["steps"] == 9000
    assert json.loads(rtcontrol("eval", "run", "--json").out)["mean_return"] >= 150
