import numpy as np
import pytest
from support.commands import SMALL_LEARNER
from support.scenes import write_shaky_robot

from rtcontrol import make_env
from rtcontrol.errors import RunError, UserError

UNSTABLE = "the simulation is unstable: the joint 'hinge' runs away at a physics step of 20 ms"
COMMANDS = (
    ("train", "--lockstep", "--steps=300", "--out=run", *SMALL_LEARNER),
    ("eval", "pendulum", "--robot"),
)


@pytest.mark.parametrize("command", COMMANDS, ids=["train", "eval"])
@pytest.mark.parametrize(("at_rest", "status"), [(True, 2), (False, 1)])
def test_an_unstable_scene_ends_the_command(rtcontrol, folder, command, at_rest, status):
    result = rtcontrol(*command, write_shaky_robot(folder, at_rest))
    assert (result.status, UNSTABLE in result.err) == (status, True), result.err
    assert "rtcontrol eval" not in result.out and "mean return" not in result.out
    assert (folder / "run").exists() == (command[0] == "train" and not at_rest)


def test_a_limit_that_ends_each_episode_does_not_hide_it(rtcontrol, folder):
    result = rtcontrol(*COMMANDS[0], write_shaky_robot(folder), "--set=safety.soft.speed=40")
    assert (result.status, UNSTABLE in result.err) == (1, True), result.err


def test_the_fix_that_it_names_works(rtcontrol, folder):
    assert (
        rtcontrol(
            *COMMANDS[1], write_shaky_robot(folder, True), "--set=sim.substeps=40", "--episodes=1"
        ).status
        == 0
    )


def test_an_environment_raises(folder):
    with pytest.raises(UserError, match=UNSTABLE):
        make_env(write_shaky_robot(folder, at_rest=True))
    with make_env(write_shaky_robot(folder)) as env, pytest.raises(RunError, match=UNSTABLE):
        env.reset(seed=0)
        for _ in range(50):
            if any(env.step(np.ones(1, np.float32))[2:4]):
                env.reset()
