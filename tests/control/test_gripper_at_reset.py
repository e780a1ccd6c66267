"""A gripper with a stated stop stays as a reset leaves it, until the policy chooses."""

import numpy as np
from support.arms import Played, arm
from support.bench import Bench

from rtcontrol.control.states import State

SHUT = {"actions.gripper.safety": {"stop": "shut"}}
ROBOT = {
    "action": None,
    "actions": {
        "gripper": {
            "topic": "gripper",
            "interface": "position",
            "joints": ["left"],
            "choices": {"open": 0.8, "shut": 0},
            "safety": {"stop": "shut"},
        },
        "arm": {"topic": "commands", "interface": "position", "joints": ["right"], "low": -1, "high": 1},
    },
    "delay": 2,
    "episode_seconds": 0.4,
    "safety.blend_seconds": 0.1,
}


class Opening(Bench):
    """Its gripper goes where it is told, and its policy wants it open."""

    def act(self, observation):
        return np.array([0.5, 1, 0], np.float32)

    def run_until(self, state):
        for _ in range(1000):
            self.tick(left=self.sent[-1] if self.sent else 0.0)
            if self.machine.state is state:
                return
        raise AssertionError(self.machine.state)


def test_the_simulator_starts_each_episode_with_it_open_and_its_stop_still_shuts_it():
    robot = Played(arm(SHUT | {"episode_seconds": 1, "delay": 2, "safety.blend_seconds": 0.3}, "arm-lift"))
    for _ in range(2):
        while robot.loop.in_episode:
            assert robot["joints.position"][-1] > 0.039
            robot.play([0, 0, 0, 1, 0])
        assert robot.commands[-1][-1] == 0
        robot.play([0, 0, 0, 1, 0])
    assert robot.recorder.episodes == 2


def test_it_stays_open_after_homing():
    bench = Opening(
        ROBOT | {"reset.home": {"pose": {"left": 0.8, "right": 0.5}, "speed": 5}}, can_reset=False
    )
    for _ in range(2):
        bench.run_until(State.STARTING)
        bench.sent.clear()
        bench.run_until(State.HOMING)
        assert set(bench.sent[:-1]) == {0.8} and bench.sent[-1] == 0


def test_a_home_that_does_not_name_it_leaves_it_shut():
    bench = Opening(ROBOT | {"reset.home": {"pose": {"right": 0.52}}}, can_reset=False)
    bench.run_until(State.RUNNING)
    bench.run_until(State.STARTING)
    bench.sent.clear()
    bench.run_until(State.BLENDING)
    assert set(bench.sent) == {0}
