"""Steps retold under other goals."""

import json
from pathlib import Path

import numpy as np
import pytest
from support.commands import SMALL_LEARNER, logged

from rtcontrol.catalog import find_robot, robot_of_run
from rtcontrol.control.step import Outcome
from rtcontrol.learn.goals import NoHindsightError, goal_view
from rtcontrol.learn.learner import Learner
from rtcontrol.learn.replay.hindsight import Hindsight
from rtcontrol.learn.replay.memory import Transitions
from rtcontrol.runs.folder import RunFolder

SPOT = "support.goal_environments:FindTheSpot-v0"
# Its x is the place, the goal, a constant, and the action in flight.
PLACE = slice(0, 2)
GOAL = slice(2, 4)
REST = slice(4, None)


def walk(count=60, episode=20):
    """Each step's constant is its number."""
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (count + 1, 7)).astype(np.float32)
    x[:, 4] = np.arange(count + 1)
    index = np.arange(count)
    steps = Transitions.plain(
        x[:-1], x[1:, 5:], np.full(count, -1, np.float32), x[1:], np.zeros(count, bool), index % episode > 0
    )
    is_last = index % episode == episode - 1
    return steps._replace(episode=index // episode, episode_return=np.where(is_last, -20, np.nan))


def retold(steps, ends=False, at_once=1000):
    """All rows in replay's order, and which of them are copies."""
    hindsight = Hindsight(goal_view(find_robot(SPOT, {"sim.gymnasium_options.ends": ends})), 4)
    pieces = []
    for start in range(0, len(steps.reward), at_once):
        pieces += hindsight.take(1, steps.rows(slice(start, start + at_once)))
    rows = Transitions(*map(np.concatenate, zip(*(piece for piece, _ in pieces), strict=True)))
    return rows, np.concatenate([np.full(len(piece.reward), is_copy) for piece, is_copy in pieces])


@pytest.mark.parametrize("ends", [False, True])
def test_a_copy_differs_only_in_its_goal_and_what_follows_from_that(ends):
    steps = walk()
    rows, is_copy = retold(steps, ends)
    np.testing.assert_array_equal(rows.observation[~is_copy], steps.observation)
    copies = rows.rows(is_copy)
    numbers = copies.observation[:, 4].astype(int)
    originals = steps.rows(numbers)
    np.testing.assert_array_equal(copies.action, originals.action)
    for part in PLACE, REST:
        np.testing.assert_array_equal(copies.observation[:, part], originals.observation[:, part])
        np.testing.assert_array_equal(copies.next_observation[:, part], originals.next_observation[:, part])

    goals = copies.observation[:, GOAL]
    np.testing.assert_array_equal(copies.next_observation[:, GOAL], goals)
    is_there = np.linalg.norm(copies.next_observation[:, PLACE] - goals, axis=1) <= 0.08
    assert is_there.any() and (copies.reward == is_there - 1.0).all()
    assert (copies.terminated == (is_there & ends)).all()
    assert ends or (np.bincount(numbers) == 4).all()

    goes_on = np.flatnonzero(copies.follows)
    assert len(goes_on) > 100 and not copies.terminated[goes_on - 1].any()
    np.testing.assert_array_equal(copies.observation[goes_on], copies.next_observation[goes_on - 1])
    reached_by = np.abs(goals[:, None] - steps.next_observation[:, PLACE]).sum(2).argmin(1)
    assert (reached_by // 20 == numbers // 20).all() and (reached_by >= numbers)[~copies.follows].all()


@pytest.mark.parametrize("steps", [walk(), walk(620, episode=1000)], ids=["episodes", "endless"])
def test_replay_is_the_same_however_the_steps_arrive(steps):
    whole, is_copy = retold(steps)
    assert is_copy.sum() == 4 * min(500, len(steps.reward))
    np.testing.assert_array_equal(retold(steps, at_once=7)[0].observation, whole.observation)


def test_no_copy_spans_a_break_or_retells_a_failure():
    steps = walk(20)
    steps.follows[10] = False
    steps.terminated[19] = True
    rows, is_copy = retold(steps._replace(outcome=np.where(steps.terminated, Outcome.FAILURE, 0)), at_once=10)
    copies = rows.rows(is_copy)
    assert set(copies.observation[:, 4]) == set(range(19))
    assert not copies.follows[copies.observation[:, 4] == 10].any()


def test_the_goal_is_found_behind_a_robot_files_own_terms():
    terms = [
        {"from": "env.observation", "select": [3, 2], "scale": 10, "offset": 1},
        {"from": "env.observation", "select": [0, 1], "scale": 2},
    ]
    view = goal_view(find_robot(SPOT, {"observation": terms}))
    x = np.array([[0, 0, 1, -1, 7, 8]], np.float32)
    assert view.achieved(x).tolist() == [[0.5, -0.5]]
    assert view.with_goal(x, np.array([0.5, 0.0])).tolist() == [[-10, -5, 1, -1, 7, 8]]


@pytest.mark.parametrize(
    ("robot", "changes", "words"),
    [
        (SPOT, {"observation.0.select": [0, 1, 2]}, "whole desired_goal"),
        (SPOT, {"observation.0.clip": 0.5}, "does more to the achieved_goal"),
        (SPOT, {"max_action_seconds": 0.5}, "an action that lasts"),
        ("support.goal_environments:NeedsInfo-v0", {}, "empty info.*effort"),
    ],
)
def test_a_goal_that_cannot_be_changed_is_explained(robot, changes, words):
    with pytest.raises(NoHindsightError, match=words):
        goal_view(find_robot(robot, changes))


def replay_of(path):
    run = RunFolder(Path(path))
    learner = Learner(run, robot_of_run(run, {}), "cpu", print)
    learner.close()
    return learner.trainer.memory


def test_it_is_on_for_a_goal_and_can_be_turned_off(rtcontrol, folder):
    train = "train", "--lockstep", "--steps=40", *SMALL_LEARNER
    assert "hindsight replay" in rtcontrol(*train, SPOT, "--out=on").out
    assert rtcontrol("train", "--resume", "--out=on", "--steps=60").status == 0
    assert len(replay_of("on")) == 5 * len(logged("on")) == 300
    assert rtcontrol(*train, SPOT, "--out=off", "--set=algo.hindsight=0").status == 0
    assert len(replay_of("off")) == 40
    refusal = rtcontrol(*train, "pendulum", "--out=no", "--set=algo.hindsight=4")
    assert refusal.status == 2 and "the robot has no goal" in refusal.err and not Path("no").exists()


def test_options_reach_the_environment_that_the_robot_is_derived_from(rtcontrol, folder):
    options = "--set=sim.gymnasium_options.size=3", "--set=sim.gymnasium_options.max_episode_steps=5"
    assert rtcontrol("train", SPOT, "--lockstep", "--steps=10", "--out=run", *options).status == 0
    assert logged("run")["action"].shape == (10, 3)
    assert logged("run")["truncated"].nonzero()[0].tolist() == [4, 9]
    assert min(json.loads(rtcontrol("eval", "run", "--episodes=2", "--json").out)["returns"]) == -5
    for mistake, words in ("sim.gymnasium_options.sise=3", "sise"), ("sim.gymnasium_options=3", "KEY=VALUE"):
        refusal = rtcontrol("train", SPOT, "--lockstep", f"--set={mistake}")
        assert refusal.status == 2 and words in refusal.err and "sim.gymnasium_options" in refusal.err


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["dcac", "sac"])
def test_a_sparse_goal_is_learned(rtcontrol, folder, algorithm):
    words = "--lockstep", "--steps=4000", "--out=run", "--seed=10", "--set=sim.gymnasium_options.ends=true"
    assert rtcontrol("train", SPOT, f"--algo={algorithm}", *words).status == 0
    assert json.loads(rtcontrol("eval", "run", "--episodes=40", "--json").out)["success_rate"] >= 0.8
