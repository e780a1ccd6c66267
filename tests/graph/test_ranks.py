"""`rtcontrol learn` under torchrun."""

import signal

import pytest
from support.commands import SMALL_LEARNER, free_port, summary, torchrun, wait_until

pytestmark = pytest.mark.slow


def rank(command, number):
    return next(child for child in command.children() if child.environ()["RANK"] == str(number))


def test_the_death_of_a_rank_ends_them_all_and_a_resume_loses_no_step(start):
    address = f"127.0.0.1:{free_port()}"
    robot = start("train", "--learner", address, "--steps", 10**6, "--out", "robot")
    words, updates = ("pendulum", "--bind", address, *SMALL_LEARNER), 0
    for victim in (1, 0):
        learner = start("learn", *words, "--out", "learner", launcher=torchrun(2))
        wait_until(lambda u=updates: summary("learner").get("updates", 0) > u + 50, "updates", 120)
        rank(learner, victim).kill()
        assert learner.process.wait(90) != 0 and not learner.children()
        assert "another learner process has died" in learner.output
        words, updates = ("--resume",), summary("learner")["updates"]

    learner = start("learn", "--resume", "--out", "learner", launcher=torchrun(2))
    wait_until(
        lambda: summary("learner")["updates"] > updates + 50 and summary("robot")["backlog"] < 50,
        "a resume",
        120,
    )
    robot.send(signal.SIGINT)
    assert robot.finish() == 0
    learner.send(signal.SIGINT)
    learner.process.wait(60)
    assert "rtcontrol eval learner" in learner.output and "has died" not in learner.output
    assert summary("learner")["received"] == summary("robot")["steps"]


def test_a_mistake_is_named_once_and_leaves_no_rank_waiting(start, folder):
    words = (
        "learn",
        "pendulum",
        "--bind",
        f"127.0.0.1:{free_port()}",
        "--set=algo.batch_size=7",
        "--out",
        "run",
    )
    learner = start(*words, launcher=torchrun(2))
    assert learner.process.wait(90) != 0 and not (folder / "run").exists()
    assert learner.output.count("make it a multiple of 2") == 1 and "has died" not in learner.output
