import os
import sys
from types import ModuleType

import numpy as np
import pytest
from support.commands import SMALL_LEARNER, logged

from rtcontrol import make_env
from rtcontrol.catalog import find_robot
from rtcontrol.simulation.simulated_robot import SimulatedRobot


def named(name):
    return f"support.odd_environments:{name}-v0"


@pytest.fixture
def train(rtcontrol):
    return lambda name: rtcontrol(
        "train", named(name), "--lockstep", "--steps=10", "--out=run", *SMALL_LEARNER
    )


@pytest.mark.parametrize(
    ("name", "cause", "fix"),
    [
        ("ResetWithoutInfo", "reset() returns one ndarray", "returns (observation, info)"),
        ("ResetWithoutSeed", "reset() does not take `seed`", "seed=None, options=None"),
        ("StepOfFour", "step() returns 4 values", "terminated, truncated, info"),
        ("WrongSize", "its observation has 5 numbers", "observation_space 2"),
        (
            "Endless",
            "no finite low and high",
            "TransformAction(env, lambda action: action, Box(LOW, HIGH, (2,)))",
        ),
        ("AsGoodAsEndless", "no finite low and high", "TransformAction"),
        ("AnyLength", "is no Box", "TransformAction"),
        ("FloatPicture", "has 120,000 numbers", "if they are uint8"),
        ("ExitsIn___init__", "it called sys.exit(0)", "odd_environments.py, line"),
        ("ExitsIn_reset", "it called sys.exit(0)", "odd_environments.py, line"),
    ],
)
def test_a_refusal_gives_the_cause_and_a_way_forward(train, name, cause, fix):
    result = train(name)
    assert (result.status, cause in result.err, fix in result.err) == (2, True, True), result.err


def test_shimmy_is_advised_only_where_the_package_gym_is_in_use(train, monkeypatch):
    assert "shimmy" not in train("Unregistered").err + train("ResetWithoutInfo").err
    monkeypatch.setitem(sys.modules, "gym", ModuleType("gym"))
    assert "shimmy.GymV21CompatibilityV0(env=" in train("Unregistered").err


def test_an_exit_in_a_step_is_no_success(train):
    result = train("ExitsIn_step")
    assert (result.status, "it called sys.exit(0)" in result.err) == (1, True)


def test_an_exit_in_close_loses_nothing(train):
    with pytest.warns(UserWarning, match="failed to close: it called sys.exit"):
        assert train("ExitsIn_close").status == 0
    assert len(logged("run")) == 10


def test_the_wrapper_that_a_refusal_names_works(train):
    assert train("Bounded").status == 0
    assert 0 <= logged("run")["command"].min() < logged("run")["command"].max() <= 5


@pytest.mark.parametrize(
    ("name", "pictures", "channels", "size"),
    [
        ("ColourFilm", 3, 3, (20, 30)),
        ("PlanarFilm", 2, 3, (20, 30)),
        ("GrayFilm", 4, 1, (20, 30)),
        ("LongFilm", 16, 3, (73, 73)),
    ],
)
def test_a_stack_of_pictures_reaches_the_policy_in_its_order(name, pictures, channels, size):
    with make_env(named(name)) as env:
        image = env.reset(seed=0)[0]["image"]
    assert image.shape == (pictures * channels, *size)
    assert image[:, 0, 0].tolist() == np.repeat(range(pictures), channels).tolist()


def test_a_stack_of_pictures_trains(train):
    assert train("ColourFilm").status == 0


def test_a_robot_file_may_take_a_stack_as_numbers():
    changes = {"sim.gymnasium": named("GrayFilm"), "sensors.env.size": 2400}
    reading = SimulatedRobot(find_robot(named("Sampler"), changes), 0).advance(0)["env"]
    assert reading[:2400].tolist() == np.repeat(range(4), 600).tolist()


def test_a_policy_that_took_a_stack_as_numbers_gets_it_so():
    from rtcontrol.simulation.gymnasium_backend import describe

    assert list(describe(named("GrayFilm"), policy_inputs=2401)["sensors"]) == ["env"]
    assert len(describe(named("GrayFilm"), policy_inputs=2)["sensors"]) == 5


@pytest.mark.parametrize(("name", "is_told"), [("NeverSucceeds", True), ("Sampler", False)])
def test_eval_gives_a_rate_of_no_success_where_the_environment_reports_it(rtcontrol, train, name, is_told):
    train(name)
    assert ("0% of 2 succeeded" in rtcontrol("eval", "run", "--episodes=2").out) == is_told


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "status", "words"), [("Drawn", 0, "steps 10/10"), ("Windowed", 2, "there is no screen")]
)
def test_an_environment_that_draws_without_a_screen(start, needs_opengl, name, status, words):
    hidden = "DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL", "RTCONTROL_OPENGL", "PYOPENGL_PLATFORM"
    variables = {key: value for key, value in os.environ.items() if key not in hidden}
    command = start("train", named(name), "--lockstep", "--steps=10", env=variables)
    assert (command.finish(), words in command.output) == (status, True)
