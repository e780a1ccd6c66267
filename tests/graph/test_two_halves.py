import signal

import pytest
from support.commands import SMALL_LEARNER, free_port, logged, summary, wait_until
from support.proxy import CuttingProxy

from rtcontrol.catalog import robot_of_run
from rtcontrol.learn.learner import Learner
from rtcontrol.runs.folder import RunFolder

PATIENT = ("--set", "safety.stale_after_ms=1000", "--set", "safety.max_missed_deadlines=100")


@pytest.fixture
def address():
    return f"127.0.0.1:{free_port()}"


def wait_for_more_received():
    steps = summary("robot").get("steps", 0)
    wait_until(lambda: summary("learner").get("received", 0) > steps + 30, "new steps at the learner")


def test_no_step_is_lost_or_doubled_through_kills_and_cut_connections(rtcontrol, start, folder):
    port = free_port()
    proxy = CuttingProxy(port)
    robot = start("train", "--learner", f"127.0.0.1:{proxy.port}", "--out", "robot", *PATIENT)
    robot.wait_for("not armed: there is no policy yet")
    learner = start("learn", "pendulum", "--bind", f"127.0.0.1:{port}", "--out", "learner", *SMALL_LEARNER)
    for _ in range(3):
        wait_for_more_received()
        proxy.cut()
        wait_for_more_received()
        learner.send(signal.SIGKILL)
        learner.finish()
        learner = start("learn", "--resume", "--out", "learner")
    wait_for_more_received()
    robot.send(signal.SIGINT)
    assert robot.finish() == 0
    learner.send(signal.SIGINT)
    assert learner.finish() == 0
    proxy.close()

    steps = logged("robot")
    assert summary("learner")["received"] == summary("robot")["steps"] == len(steps)
    assert "stopped" not in robot.output and robot.output.count("policy: armed") == 1
    assert (steps["episode"] == steps["sequence"] // 250).all()
    assert (
        summary("robot")["refused_weights"] == 0
        and (steps["policy_version"][1:] >= steps["policy_version"][:-1]).all()
    )
    run = RunFolder(folder / "learner")
    assert len(Learner(run, robot_of_run(run, {}), "cpu", print).trainer.memory) == steps["learnable"].sum()
    assert rtcontrol("eval", "robot", "--episodes", 1).status == 0


@pytest.mark.slow
def test_the_robot_outlasts_its_learner_and_delivers_the_backlog_later(rtcontrol, start, address):
    assert rtcontrol("keygen", "--out", "keys").status == 0
    learner = start(
        "learn", "pendulum", "--bind", address, "--keys", "keys/learner", "--out", "learner", *SMALL_LEARNER
    )
    robot = start(
        "train", "--learner", address, "--keys", "keys/robot", "--steps", 200, "--out", "robot", *PATIENT
    )
    wait_for_more_received()
    learner.send(signal.SIGKILL)
    robot.wait_for(r"steps 200/200 .*backlog \d+")
    robot.send(signal.SIGINT)
    assert robot.finish() == 0
    assert "rtcontrol train --resume --out robot --keys keys/robot" in robot.output

    robot = start("train", "--resume", "--out", "robot", "--keys", "keys/robot", "--steps", 250)
    wait_until(lambda: summary("robot")["steps"] == 250, "steps on the weights that it kept")
    learner = start("learn", "--resume", "--out", "learner", "--keys", "keys/learner")
    assert robot.finish() == 0
    wait_until(lambda: summary("learner")["received"] == 250, "the learner's summary")

    for words, message in ((("--keys", "keys", "--delay", 2), "the contracts differ"), ((), "key")):
        stranger = start("train", "--learner", address, "--out", "stranger", *words)
        assert stranger.finish() == 2 and message in stranger.output
        learner.wait_for(message)
    assert summary("learner")["received"] == 250


@pytest.mark.slow
def test_a_diverged_learner_stops_pushing_and_old_weights_pause_the_robot(start, address):
    words = ("--set=algo.entropy=0.689", "--set=algo.first_alpha=1e9", "--set=algo.alpha_lr=1")  # α runs away
    words += ("--set", "safety.blend_seconds=0")
    learner = start("learn", "pendulum", "--bind", address, "--out", "learner", *SMALL_LEARNER, *words)
    robot = start(
        "train", "--learner", address, "--out", "robot", "--set", "safety.max_weights_age_seconds=2"
    )
    learner.wait_for("training diverged, so no more weights are pushed")
    robot.wait_for("the learner reports: training diverged")
    robot.wait_for("disarmed: the weights are older than 2 s")
    for command in (robot, learner):
        command.send(signal.SIGINT)
        assert command.finish() == 1
    assert summary("learner")["received"] == summary("robot")["steps"]
