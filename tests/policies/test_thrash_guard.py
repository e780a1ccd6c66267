"""Policies that thrash, and those that only move hard."""

import math

import numpy as np
import pytest
from support.bench import Bench

from rtcontrol.catalog import find_policy
from rtcontrol.control.options import LoopOptions
from rtcontrol.control.reading_checks import ReadingChecks
from rtcontrol.control.recorder import Recorder
from rtcontrol.control.states import Mode
from rtcontrol.control.step import Session
from rtcontrol.policies.policy_file import load_policy

ARM = {"action.interface": "position", "action.scale": 0.5}


def deployed(action_at, changes, ticks=200):
    bench = Bench(changes, training=False, stops_thrashing=True)
    for tick in range(ticks):
        bench.act = lambda observation, tick=tick: np.array([action_at(tick), 0], np.float32)
        bench.tick()
    return bench


def feedback(tick):
    return 0.1 * (-1.5) ** tick


@pytest.mark.parametrize("interface", ["position", "velocity", "effort"])
def test_a_policy_that_feeds_on_its_output_is_stopped_within_a_few_swings(interface):
    bench = deployed(feedback, ARM | {"action.interface": interface}, 60)
    assert "the policy thrashes: it swung 'left'" in bench.machine.reason
    assert (np.abs(np.diff(bench.sent)) > 3).sum() <= (6 if interface == "position" else 12)


@pytest.mark.parametrize(
    ("action_at", "changes"),
    [
        pytest.param(lambda tick: 4 * math.sin(math.tau * 3 * tick / 50), ARM, id="a wide gait of 3 Hz"),
        pytest.param(lambda tick: 4 * (-1) ** tick * (tick % 50 < 3), ARM, id="kicks"),
        pytest.param(lambda tick: 0.4 * (-1) ** tick, ARM, id="jitter"),
        pytest.param(lambda tick: (-1) ** tick, {}, id="bang-bang effort"),
        pytest.param(lambda tick: 4 * (-1) ** tick, ARM | {"safety.slew": 2}, id="tamed by slew"),
        pytest.param(lambda tick: 4 * (-1) ** tick, ARM | {"safety.max_swings": 0}, id="turned off"),
    ],
)
def test_hard_motion_is_no_fault(action_at, changes):
    assert deployed(action_at, changes).machine.mode is Mode.RUNNING


def assert_trips_nothing(path, description, ticks=600):
    """With half of the swings that the default allows, and its readings checked as a real robot's would be."""
    from rtcontrol.lockstep import Lockstep

    description = description.changed({"safety.max_swings": description.robot.safety.max_swings // 2})
    recorder = Recorder(Session.begin(description, 0, "test"), 0, None)
    options = LoopOptions(arm=True, simulated=True, stops_thrashing=True)
    notices = []
    lockstep = Lockstep(description, load_policy(path, description), recorder, options, 0, notices.append)
    checks = ReadingChecks(description, LoopOptions())
    loop = lockstep.loop
    for tick in range(ticks):
        lockstep.advance()
        now = tick * description.robot.period
        checks.note_command(loop.machine.limiter.last_command)
        for sensor, place in description.layout.sensors.items():
            assert checks.screen(sensor, loop.readings.values[place].tolist(), now) is not None
        assert checks.problem(now) is None
        if not loop.in_episode:
            checks.restart()
    lockstep.simulator.close()
    assert notices == [] and recorder.steps > 0.9 * ticks


@pytest.mark.parametrize("name", ["pendulum", "quadruped", "rover", "arm-reach", "arm-lift"])
def test_our_policies_trip_no_guard(name):
    assert_trips_nothing(*find_policy(name, None, {}, print))


@pytest.mark.parametrize("wish", [[1, 0, 0], [1.5, 0.8, 1.2]])
def test_the_go1s_policy_trips_no_guard(go1, wish):
    changes = {"sim.scene": str(go1 / "scene.xml"), "observation.6.value": wish}
    assert_trips_nothing(*find_policy(str(go1 / "policy.onnx"), "go1", changes, print))
