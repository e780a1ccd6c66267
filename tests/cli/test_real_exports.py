"""Policies that others trained do here what they do in a plain MuJoCo loop, whose figures these are."""

import json
import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from cli.test_manual import examples
from cli.test_manual_commands import commands
from support.shared_exports import import_shared, shared_export

from rtcontrol.catalog import find_policy
from rtcontrol.control.options import LoopOptions
from rtcontrol.control.recorder import Recorder
from rtcontrol.control.step import Session
from rtcontrol.policies.policy_file import load_policy

pytestmark = pytest.mark.slow

SPEEDS = {
    "gym_g1": 0.477,
    "holosoma_g1_fastsac": 0.416,
    "sar_go2_himloco": 0.439,
    "sar_go2_robot_lab": 0.449,
    "unitree_lab_g1": 0.483,
}
JOINT_SPEEDS_AT_REST = {
    "gym_g1": 0.360,
    "holosoma_g1_fastsac": 0.001,
    "sar_go2_himloco": 0.003,
    "sar_go2_robot_lab": 0.123,
    "unitree_lab_g1": 0.001,
}


def deployed(name, twist=(0, 0, 0)):
    """10 s with the modes and the guard against thrashing, as `deploy` has them. Returns qpos and qvel by tick."""
    from rtcontrol.lockstep import Lockstep

    path, description = find_policy(name, None, {}, print)
    recorder = Recorder(Session.begin(description, 0, "test"), 0, None)
    options = LoopOptions(arm=True, simulated=True, stops_thrashing=True, uses_modes=True)
    lockstep = Lockstep(description, load_policy(path, description), recorder, options, 0, print)
    forward, sideways, turning = twist
    lockstep.held_readings = {"cmd_vel": np.array([forward, sideways, 0, 0, 0, turning, *twist], float)}
    data = lockstep.simulator._backend._data
    history = []
    for _ in range(500):
        lockstep.advance()
        history.append((data.qpos.copy(), data.qvel.copy()))
    assert (recorder.episodes, lockstep.loop.progress().get("stops") or []) == (0, [])
    assert recorder.steps > 490
    return map(np.array, zip(*history, strict=True))


@pytest.mark.parametrize("name", SPEEDS)
def test_it_walks_as_fast_and_does_not_fall(rtcontrol, name):
    import_shared(rtcontrol, name)
    score = json.loads(rtcontrol("eval", name, "--twist", "0.5,0,0", "--episodes", 1, "--json").out)
    assert score["falls"] == 0 and score["episodes"][0]["seconds"] == 10
    assert score["twist"][0] == pytest.approx(SPEEDS[name], abs=0.03)


@pytest.mark.parametrize("name", SPEEDS)
def test_it_stands_as_still_and_trips_no_guard(rtcontrol, name):
    import_shared(rtcontrol, name)
    positions, velocities = deployed(name)
    assert np.abs(velocities[100:, 6:]).mean() == pytest.approx(
        JOINT_SPEEDS_AT_REST[name], abs=0.01, rel=0.15
    )
    assert np.linalg.norm(positions[-1, :2] - positions[100, :2]) / 8 < 0.03
    positions, _ = deployed(name, (1, 0.3, 0.2))
    assert np.linalg.norm(positions[-1, :2]) > 3


def test_the_spin_kick_turns_and_lands(rtcontrol):
    name = import_shared(rtcontrol, "mjlab_g1_spinkick")
    assert json.loads(rtcontrol("eval", name, "--episodes", 1, "--json").out)["falls"] == 0
    positions, velocities = deployed(name)
    w, x, y, z = positions[:, 3:7].T
    upwards = np.stack([2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)], axis=1)
    turn_about_the_vertical = 0.02 * (upwards * velocities[:, 3:6]).sum()
    assert turn_about_the_vertical == pytest.approx(11.83, abs=0.1)
    assert (positions[:, 2].max(), positions[-1, 2]) == pytest.approx((1.02, 0.74), abs=0.03)


def test_the_manuals_first_commands_print_what_it_shows(rtcontrol):
    page = "deploying.md", "From an export to a walking robot in three commands"
    Path("unitree_g1").symlink_to(shared_export("unitree_lab_g1"))
    init, evaluate, _ = commands(examples(page[0], "sh", page[1])[0])
    shown = examples(page[0], "text", page[1])
    assert rtcontrol(*init).out == shown[0]
    without_figures = partial(re.sub, r" *-?\d\.\d{3}", "")
    assert without_figures(rtcontrol(*evaluate).out) == without_figures(shown[1])
