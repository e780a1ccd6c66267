"""An old run's steps, rewarded by another task."""

import re

import numpy as np
import pytest
from support.bench import AGILE, Bench
from support.datasets import read, write_run
from support.robots import two_joints

from rtcontrol.catalog import find_robot
from rtcontrol.control.step import Outcome
from rtcontrol.errors import UserError
from rtcontrol.runs.datasets.logged_readings import readings_in
from rtcontrol.sensing.observation import Observer
from rtcontrol.tasks.built_in import load_task

TASKS = """import rtcontrol
class Near(rtcontrol.Task):
    goal = 0.45
    def reward(self, before, command, after): return after.joint('joints.position', 'left') + command[0]
    def succeeded(self, after): return after.joint('joints.position', 'left') > self.goal
    def terminated(self, before, command, after): return self.succeeded(after)
class Far(Near):
    goal = 0.75
class Never(Near):
    goal = 9
class Push(rtcontrol.Task):
    def reward(self, before, command, after): return after['joints.effort'][0]
"""
SCALED = {"observation": [{"from": "joints.position", "offset": 0.3, "scale": 4, "history": {"length": 2}}]}


@pytest.fixture(autouse=True)
def tasks(folder):
    (folder / "tasks.py").write_text(TASKS)


def robot(task, changes=None):
    return two_joints(AGILE | SCALED | {"task": task and f"tasks.py:{task}"} | (changes or {}))


def record(folder, task, changes=None, mark=None):
    """One episode in which the left joint rises by 0.1 a tick."""
    description = robot(task, changes)
    bench = Bench(SCALED | (changes or {}), lambda _: load_task(description.robot))
    for tick in range(20):
        if mark and tick == 3:
            bench.loop.mark(mark)
        bench.tick(left=tick / 10)
        if bench.loop.recorder.episodes:
            break
    path = folder / f"run-{task}"
    return write_run(path, description, bench.session, [step.tobytes() for step in bench.steps]).path


def test_the_steps_are_those_that_the_new_task_would_have_logged(folder):
    notices = []
    steps = read(record(folder, "Far"), robot("Near"), notices)
    wanted = read(record(folder, "Near"), robot("Near"), notices)
    assert len(steps) == 5 and len(notices) == 1
    for field in "observation", "reward", "terminated", "truncated", "outcome":
        np.testing.assert_allclose(steps[field], wanted[field], atol=1e-6)


def test_the_old_tasks_success_becomes_a_time_limit(folder):
    last = read(record(folder, "Near"), robot("Far"))[-1]
    assert (last["terminated"], last["truncated"], last["outcome"]) == (False, True, Outcome.NONE)


def test_an_edit_of_the_task_is_a_change_and_a_move_is_none(folder):
    run = record(folder, "Near")
    old = read(run, robot(None))["reward"]
    (folder / "moved.py").write_text(TASKS)
    notices = []
    read(run, robot(None, {"task": "moved.py:Near"}), notices)
    assert not notices
    (folder / "tasks.py").write_text(TASKS.replace("+ command[0]", "+ command[0] + 10"))
    np.testing.assert_allclose(read(run, robot("Near"))["reward"], old + 10, atol=1e-5)
    np.testing.assert_array_equal(read(run, robot("Near", {"dataset.rewards": "recorded"}))["reward"], old)


@pytest.mark.parametrize(("task", "mark"), [(None, Outcome.SUCCESS), ("Far", Outcome.FAILURE)])
def test_a_persons_mark_stays(folder, task, mark):
    steps = read(record(folder, task, mark=mark), robot("Never", {"operator.success_reward": 5}))
    assert steps["terminated"][-1] and steps["outcome"][-1] == mark
    assert steps["reward"][-1] == pytest.approx(0.3 + steps["command"][-1, 0] + 5 * (mark is Outcome.SUCCESS))


def test_a_soft_limit_still_terminates(folder):
    limit = {"safety.soft": {"position": {"left": [-1, 0.35]}}}
    assert read(record(folder, "Far", limit), robot("Never", limit))["terminated"].tolist() == [0, 0, 0, 1]


def test_a_reading_that_the_log_lacks_or_has_clipped_is_named(folder, capsys):
    run = record(folder, "Far")
    assert read(run, robot("Push"))["reward"].tolist() == read(run, robot("Far"))["reward"].tolist()
    assert re.search(r"reads joints\.effort.*keep their old rewards", capsys.readouterr().out)
    anew = {"dataset.rewards": "task"}
    with pytest.raises(
        UserError, match=r"reads joints\.effort, which its log lacks.*dataset\.rewards=recorded"
    ):
        read(run, robot("Push", anew))
    clipped = {"observation": [{"from": "joints.position", "clip": 0.25}]}
    with pytest.raises(UserError, match=r"reads joints\.position\[left\], which its log lacks in step 2 "):
        read(record(folder, "Near", clipped), robot("Far", clipped | anew))


def test_an_export_is_rewarded_anew_too(folder, rtcontrol):
    assert rtcontrol("export", record(folder, "Far"), "--format=lerobot", "--out=set").status == 0
    assert [len(read("set", robot(task))) for task in ("Far", "Near")] == [8, 5]


def test_the_pendulums_own_task_gives_its_rewards_again_from_cosine_and_sine(rtcontrol):
    assert (
        rtcontrol("record", "pendulum", "--policy=pendulum", "--lockstep", "--episodes=1", "--out=run").status
        == 0
    )
    notices = []
    anew = read("run", find_robot("pendulum", {"dataset.rewards": "task"}), notices)
    np.testing.assert_allclose(anew["reward"], read("run", find_robot("pendulum", {}))["reward"], atol=1e-5)
    assert "rewarded anew" in notices[0]


@pytest.mark.parametrize(("name", "field"), [("arm-lift", "cube.position"), ("arm-reach", "goal.desired")])
def test_a_position_comes_back_from_its_difference_to_the_tool(name, field):
    description = find_robot(name, {"delay": 0})
    layout = description.layout
    values = np.random.default_rng(0).uniform(size=len(layout.labels))
    if layout.goal:
        layout.goal.fill(values)
    x = Observer(description.observation).observe(values, np.zeros(3, np.float32), 0, [])
    np.testing.assert_allclose(
        readings_in(description, x[None])[0, layout.fields[field]], values[layout.fields[field]], atol=1e-6
    )
