"""Topics of one robot file whose names come close, or meet."""

import pytest
from support.commands import logged

from rtcontrol.catalog import find_robot
from rtcontrol.launcher.graph import NodeConfig

TWINS = "--set=sensors.joints.topic=arm", "--set=action.topic=/arm"


def test_an_absolute_name_moves_aside_only_for_its_relative_twin():
    changes = {"sensors.joints.topic": "arm", "action.topic": "/arm", "safety.estop_topic": "/halt"}
    config = NodeConfig(robot=find_robot("pendulum", changes).robot.to_values(), name="it", simulated=True)
    assert list(map(config.resolve, ("arm", "/arm", "/halt"))) == ["arm", "root/arm", "halt"]


@pytest.mark.slow
def test_twins_stay_apart_under_a_runs_own_simulator(start):
    patient = "--set=safety.stale_after_ms=1000", "--set=safety.blend_seconds=0"
    assert start("deploy", "pendulum", "--sim", "--steps=30", "--record=run", *TWINS, *patient).finish() == 0
    assert abs(logged("run")["observation"][:, 2]).max() > 0.1  # the commands have swung it


@pytest.mark.parametrize(
    ("words", "keys"),
    [
        (("deploy", "pendulum", "--record=run", *TWINS), "sensors.joints and the action"),
        (("sim", "pendulum", *TWINS), "sensors.joints and the action"),
        (("deploy", "pendulum", "--sim", "--set=action.topic=estop"), "the action and safety.estop_topic"),
    ],
)
def test_two_types_on_one_topic_are_refused(rtcontrol, folder, words, keys):
    result = rtcontrol(*words)
    assert (result.status, f"{keys} are both on the topic" in result.err) == (2, True), result.err
    assert not (folder / "run").exists()


@pytest.mark.slow
def test_doctor_names_two_types_on_one_topic(rtcontrol):
    result = rtcontrol("doctor", "pendulum", *TWINS)
    assert (result.status, "are both on the topic /arm" in result.out) == (1, True), result.out
