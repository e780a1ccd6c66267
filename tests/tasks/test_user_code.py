"""A user's task or loss that returns the wrong thing, exits, or edits the robot."""

import numpy as np
import pytest
from support.commands import SMALL_LEARNER, logged

from rtcontrol.catalog import find_robot
from rtcontrol.tasks.answers import as_flag, as_reward, as_scenery
from rtcontrol.tasks.built_in import load_task

HOOKS = "__init__", "reset", "reward", "terminated", "truncated", "succeeded", "start_pose", "scenery"


def write_task(folder, *lines):
    text = "import sys\nimport numpy as np\nfrom rtcontrol import Task\nclass Mine(Task):\n"
    (folder / "mine.py").write_text(text + "".join(f"    {line}\n" for line in lines))
    return "--set=task=mine.py:Mine"


@pytest.fixture
def train(rtcontrol):
    return lambda *words: rtcontrol("train", "--lockstep", "--steps=25", "--out=run", *SMALL_LEARNER, *words)


@pytest.mark.parametrize(
    ("hook", "answer", "words"),
    [
        (
            "terminated",
            "np.zeros(2) > 1",
            "terminated() should return True or False, not array([False, False])",
        ),
        ("terminated", "False, False", "take .any() or .all()"),
        ("truncated", "'no'", "truncated() should return True or False, not 'no'"),
        ("succeeded", "[]", "succeeded() should return True or False, not []"),
        ("reward", "np.ones(3)", "reward() should return one number, not array([1., 1., 1.])"),
        ("reward", "None", "reward() should return one number, not None"),
        ("start_pose", "[0.5]", "one finite position for each joint, as {'elbow': 0.5}, not [0.5]"),
        ("start_pose", "{'hinge': (1, 2)}", "'hinge' has (1, 2)"),
        ("start_pose", "{'hinge': np.nan}", "'hinge' has nan"),
        ("scenery", "{'goal': (1, 2)}", "a finite (x, y, yaw) for each body"),
        ("scenery", "{'goal': np.zeros(7)}", "'goal' has array([0., 0.,"),
        ("scenery", "None", "scenery() should return"),
        *((hook, "sys.exit(0)", "it called sys.exit(0)") for hook in HOOKS),
    ],
)
def test_a_wrong_answer_is_refused_before_the_run(train, folder, hook, answer, words):
    result = train(write_task(folder, f"def {hook}(self, *_): return {answer}"))
    assert (result.status, words in result.err, (folder / "run").exists()) == (2, True, False), result.err


def test_an_exit_at_import_names_its_line(train, folder):
    result = train(write_task(folder, "sys.exit()"))
    assert (result.status, "it called sys.exit() (" in result.err, "mine.py, line 5" in result.err) == (
        2,
        True,
        True,
    )


def test_a_method_that_fails_on_made_up_readings_does_not_hide_the_next(train, folder):
    result = train(
        write_task(folder, "def terminated(self, *_): 1 / 0", "def reward(self, *_): return [1, 2]")
    )
    assert (result.status, "reward() should return one number" in result.err) == (2, True)


def test_every_level_is_rehearsed(train, folder):
    task = write_task(
        folder,
        "levels = 'easy', 'hard'",
        "def succeeded(self, after): return False",
        "def start_pose(self, rng): return {'hinge': [0] * (1 + self.level)}",
    )
    result = train(task)
    assert (result.status, "at the level 'hard'" in result.err) == (2, True)


def test_an_exit_in_a_later_episode_fails_the_run_and_keeps_its_steps(train, folder):
    task = write_task(
        folder,
        "calls = 0",
        "def start_pose(self, rng): self.calls += 1; return {} if self.calls < 4 else sys.exit(0)",
    )
    result = train(task, "--set=episode_seconds=0.1")
    assert (result.status, "it called sys.exit(0)" in result.err, len(logged("run"))) == (1, True, 10)


@pytest.mark.parametrize("failure", ["sys.exit(0)", "1 / 0", "np.nan"])
def test_a_reward_that_fails_only_now_and_then_fails_the_run_and_keeps_its_steps(train, folder, failure):
    task = write_task(
        folder,
        "calls = 0",
        f"def reward(self, *_): self.calls += 1; return {failure} if self.calls % 8 == 0 else 0",
    )
    result = train(task)
    assert (result.status, "rtcontrol eval" in result.out) == (1, False), result.err
    assert 0 < len(logged("run")) < 8 and logged("run")["truncated"][-1]


@pytest.mark.parametrize("text", ["sys.exit(0)", "def loss(policy, batch): sys.exit(0)"])
def test_an_extra_loss_that_exits(train, folder, text):
    (folder / "loss.py").write_text(f"import sys\n{text}\n")
    result = train("--algo=ppo", "--set=algo.extra_loss=loss.py:loss")
    assert (result.status, "it called sys.exit(0)" in result.err) == (2, True), result.err


def test_one_value_may_come_in_any_wrapping():
    answers = None, 0, np.False_, np.array([False]), 1.0, np.True_, np.array([[True]]), [np.True_]
    assert [as_flag("terminated", answer) for answer in answers] == [False] * 4 + [True] * 4
    assert [as_reward(answer) for answer in (2, np.float32(2), np.array([2.0]), [np.int64(2)])] == [2] * 4
    assert as_scenery({"goal": (np.float32(1), 2, np.array(0))}) == {"goal": ([1, 2], [0, 0, 0, 1], None)}


def test_a_task_cannot_edit_the_robot_in_use(folder):
    write_task(folder, "def __init__(self, robot): robot.safety.hard.position['hinge'][1] = 99")
    robot = find_robot("pendulum", {"task": "mine.py:Mine", "safety.hard.position.hinge": [-1, 1]}).robot
    load_task(robot)
    assert robot.safety.hard.position == {"hinge": [-1, 1]}


@pytest.mark.parametrize(
    ("line", "is_told"), [("def succeeded(self, after): return False", True), ("pass", False)]
)
def test_eval_gives_a_rate_of_no_success_where_the_task_judges_it(rtcontrol, folder, line, is_told):
    result = rtcontrol("eval", "pendulum", "--episodes=1", write_task(folder, line))
    assert (result.status, "0% of 1 succeeded" in result.out) == (0, is_told)


@pytest.mark.parametrize(
    ("hook", "answer", "words"),
    [
        ("terminated", "np.zeros(2)", "terminated() should return True or False"),
        ("terminated", "sys.exit(0)", "it called sys.exit(0)"),
        ("reward", "sys.exit(0)", "it called sys.exit(0)"),
    ],
)
def test_a_failure_that_the_rehearsal_does_not_meet_fails_an_evaluation(
    rtcontrol, folder, hook, answer, words
):
    task = write_task(
        folder, f"def {hook}(self, before, command, after): return {answer} if command.any() else 0"
    )
    result = rtcontrol("eval", "pendulum", task)
    assert (result.status, words in result.err) == (1, True), result.err
