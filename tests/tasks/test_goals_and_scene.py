"""Goals that a task draws, and what a task sees and sets of the simulator's scene."""

import math

import numpy as np
import pytest
from support.arms import Played, arm
from support.bench import Bench

import rtcontrol
from rtcontrol import GoalTask
from rtcontrol.errors import UserError
from rtcontrol.simulation.simulated_robot import SimulatedRobot
from rtcontrol.tasks.goal_view import task_goal_view

GOAL = {
    "topic": "goal",
    "type": "Goal",
    "achieved": "joints.position",
    "tolerance": 0.1,
    "low": [1, 3],
    "high": [2, 4],
}
REAL = {
    "sensors.goal": GOAL,
    "observation": [{"from": "goal.desired"}],
    "episode_seconds": 0.1,
    "reset.pause_seconds": 0,
}


def with_task(folder, body, robot="arm-lift", changes=()):
    (folder / "mine.py").write_text(f"from rtcontrol import GoalTask, Task\n\nclass Mine({body}")
    return arm({"task": "mine.py:Mine"} | dict(changes), robot)


def test_on_a_real_robot_the_task_draws_a_goal_for_each_episode_until_one_is_published():
    bench = Bench(REAL, GoalTask, can_reset=False)
    bench.tick(30)
    steps = bench.steps
    goals = [np.unique(steps["observation"][steps["episode"] == episode], axis=0) for episode in range(3)]
    assert [len(goal) for goal in goals] == [1, 1, 1] and len(np.unique(goals)) == 6
    assert (np.array(goals) >= [1, 3]).all() and (np.array(goals) <= [2, 4]).all()
    assert not steps["reward"].any()
    bench.loop.readings.store("goal", [0.05, 0.5], bench.now)
    bench.tick(300)
    late = bench.steps[-20:]
    assert (late["observation"] == np.float32([0.05, 0.5])).all() and late["reward"].all()
    assert set(late["outcome"][late["truncated"]]) == {1}


def test_another_controller_is_recorded_only_with_the_goal_that_it_was_given():
    bench = Bench(REAL, GoalTask, can_reset=False, records="controller", shadow=True)
    bench.loop.sources.listener.hear(np.arange(2), [0, 0], bench.now)
    bench.tick(10)
    assert bench.machine.armed and not bench.loop.in_episode
    bench.loop.readings.store("goal", [0.05, 0.5], bench.now)
    bench.tick(2)
    assert bench.loop.in_episode


def test_the_scenery_the_reward_and_the_policy_share_one_goal(folder):
    task = """GoalTask):
    def draw_goal(self, rng):
        return [rng.uniform(0.4, 0.5), 0.1, 0.02]
    def scenery(self, rng):
        return {"cube": (self.goal[0], self.goal[1], 0)}
    """
    goal = GOAL | {"achieved": "scene.cube.position", "tolerance": 0.002, "low": [0] * 3, "high": [1] * 3}
    description = with_task(
        folder, task, changes={"sensors.goal": goal, "observation": [{"from": "goal.desired"}]}
    )
    seen = []
    for seed in 1, 2, 1:
        robot = Played(description, seed)
        robot.play([], 2)
        assert robot.recorder.newest.reward == 1
        assert robot.observation[:2] == pytest.approx(robot["cube.position"][:2], abs=1e-5)
        seen.append(robot.observation[0])
    assert seen[0] == seen[2] != seen[1]


def test_a_body_gets_a_full_pose_and_a_mass_for_one_episode(folder):
    task = """Task):
    levels = ("heavy", "thrown", "plain")
    def succeeded(self, after):
        return False
    def scenery(self, rng):
        return [
            {"cube": {"mass": 0.4}},
            {"cube": {"position": (0.3, 0.3, 2), "orientation": (3, 0, 0, 4)}},
            {},
        ][self.level]
    """
    description = with_task(
        folder,
        task,
        changes={"sensors.scene.contacts": {"floor": ["cube", "world"], "grip": ["hand", "cube"]}},
    )
    simulator = SimulatedRobot(description, 0)

    def after_a_while(level):
        simulator.reset(level)
        return simulator.advance(5 * simulator.substeps)["scene"]

    assert after_a_while(0)[13:] == pytest.approx([0.4 * 9.81, 0], rel=0.01)
    fallen = [0.3, 0.3, 2 - 9.81 / 8, 0.6, 0, 0, 0.8, 0, 0, -9.81 / 2, 0, 0, 0, 0, 0]
    assert after_a_while(1) == pytest.approx(fallen, abs=0.011)
    assert after_a_while(2)[13] == pytest.approx(0.05 * 9.81, rel=0.01)


@pytest.mark.parametrize(
    ("scenery", "cause"),
    [
        ({"cube": {"position": (1, 2)}}, "the position of a body as 3 finite numbers"),
        ({"cube": {"weight": 1}}, "unknown key 'weight'"),
        ({"cube": {"mass": -1}}, "a mass above 0"),
        ({"cube": {"orientation": (0, 0, 0, 0)}}, "an orientation that is not 0"),
        ({"hand": {"position": (0, 0, 0)}}, "neither mocap nor free"),
        ({"world": {"mass": 1}}, "has no mass"),
    ],
)
def test_wrong_scenery_is_named(folder, scenery, cause):
    with pytest.raises(UserError, match=cause):
        SimulatedRobot(with_task(folder, f"Task):\n    def scenery(self, rng):\n        return {scenery}"), 0)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"observation.0": {"from": "scene.cube.position"}}, "for the task alone"),
        (
            {"observation.0": {"from": "tool.position", "as": "difference", "seen_from": "scene.cube"}},
            "task alone",
        ),
        (
            {
                "sensors.goal": GOAL | {"achieved": "scene.grip", "low": [0], "high": [1]},
                "observation.0": {"from": "goal.error"},
            },
            "for the task alone",
        ),
        ({"sensors.scene.bodies": ["cub"]}, "unknown body 'cub'"),
        ({"sensors.cube.bodies": ["cube"]}, "`bodies` needs `type: Scene`"),
        ({"sensors.goal": GOAL | {"achieved": "tool.position"}}, "has 2 values, and tool.position has 3"),
        ({"sensors.goal": GOAL | {"high": [0, 5]}}, "no low may be above its high"),
        ({"sensors.goal": {"topic": "goal", "type": "Goal"}}, "a Goal needs the key `achieved`"),
    ],
)
def test_a_mistake_in_the_file_is_named(changes, cause):
    with pytest.raises(UserError, match=cause):
        SimulatedRobot(arm(changes, "arm-lift"), 0)


@pytest.mark.parametrize(
    "words", [("train", "arm-lift", "--no-sim"), ("record", "arm-lift", "--set=operator.twist={}")]
)
def test_a_real_robot_has_no_scene(rtcontrol, folder, words):
    result = rtcontrol(*words)
    assert result.status == 2 and "--set sensors.scene=null" in result.err and not list(folder.iterdir())


POSITION = {"from": "tool.position", "offset": 0.3, "scale": 2}
DESIRED = {"from": "goal.desired", "offset": [0.4, 0, 0.1], "scale": -3}
ERROR = {"from": "goal.error", "scale": 10, "history": {"length": 2}}


@pytest.mark.parametrize("terms", [[POSITION, DESIRED], [POSITION, ERROR], [ERROR, DESIRED]])
def test_a_state_under_another_goal_is_what_the_robot_would_have_seen(terms):
    env = rtcontrol.make_env("arm-reach", settings={"observation": terms})
    view = task_goal_view(arm({"observation": terms}))
    states, rewards = [], []
    for seed in 1, 2:
        env.reset(seed=seed)
        steps = [env.step([0.3, 1, -1]) for _ in range(5)]
        states.append(np.array([step[0] for step in steps]))
        rewards.append([step[1] for step in steps])
    goal = Played(arm(), seed=2)["goal.desired"]
    np.testing.assert_allclose(view.with_goal(states[0], goal), states[1], atol=1e-5)
    np.testing.assert_allclose(view.judge(view.achieved(states[0]), goal)[0], rewards[1], atol=1e-5)
    assert not math.isclose(rewards[0][-1], rewards[1][-1], rel_tol=0.01)


def test_no_other_goal_is_put_where_the_reward_or_the_state_would_be_wrong(folder):
    own_reward = "GoalTask):\n    def reward(self, before, command, after):\n        return 1"
    assert task_goal_view(with_task(folder, own_reward, "arm-reach")) is None
    assert task_goal_view(arm({"observation": [POSITION, DESIRED, ERROR | {"clip": 1}]})) is None
    assert task_goal_view(arm({"observation": [ERROR]})) is None
