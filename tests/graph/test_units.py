"""`doctor` on readings that are not in SI units."""

import json
import math
import time

import numpy as np
import pytest
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from support.drivers import Driver

from rtcontrol.config.description import Description
from rtcontrol.doctor.units import UnitWatch, speed_ratio

TURRET = {
    "name": "turret",
    "rate_hz": 20,
    "sensors": {"joints": {"topic": "joint_states", "type": "JointState"}},
    "observation": [{"from": "joints.position", "as": "cos_sin"}, {"from": "joints.velocity"}],
    "action": {"topic": "commands", "interface": "velocity", "joints": ["yaw"], "low": -1, "high": 1},
    "safety": {"stale_after_ms": 2000},
}
DEGREES = math.degrees(1)


def swaying(seconds, position_unit=1.0, velocity_unit=1.0, reach=0.3):
    message = JointState(
        name=["yaw"],
        position=[position_unit * (1.5 + reach * math.sin(2 * seconds))],
        velocity=[velocity_unit * 2 * reach * math.cos(2 * seconds)],
    )
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(round(seconds * 1e9), 10**9)
    return message


class Playback:
    """In place of the survey: three seconds of messages at once."""

    def __init__(self, **motion):
        self._motion = motion

    def subscribe(self, topic, ros_type, hear):
        for tick in range(150):
            hear(swaying(tick / 50, **self._motion))


@pytest.mark.parametrize(
    ("motion", "level", "words"),
    [
        ({"position_unit": DEGREES}, "error", "positions seem to be in degrees"),
        ({"position_unit": DEGREES, "reach": 0.0}, "warning", "reads 85.94, which is beyond a turn"),
        ({"position_unit": DEGREES, "velocity_unit": DEGREES}, "warning", "beyond a turn"),
        ({"position_unit": 1000.0}, "warning", "millimetres"),
        ({"velocity_unit": DEGREES}, "warning", "degrees a second"),
        ({"velocity_unit": 60 / math.tau}, "warning", "turns a minute"),
        ({"velocity_unit": -1.0}, "warning", "their signs differ"),
    ],
    ids=str,
)
def test_a_wrong_unit_is_named(motion, level, words):
    (finding,) = UnitWatch(Playback(**motion), Description(TURRET), str).findings()
    assert (finding.level, finding.check) == (level, "units")
    assert "joints.position[yaw]" in finding.message and words in finding.message


@pytest.mark.parametrize(
    "motion", [{}, {"reach": 0.0}, {"velocity_unit": 0.0}, {"velocity_unit": math.nan}], ids=str
)
def test_radians_pass(motion):
    assert not list(UnitWatch(Playback(**motion), Description(TURRET), str).findings())


def test_noise_at_rest_says_nothing_and_a_wrap_does_not_mislead():
    times = np.arange(150) / 50
    for seed in range(200):
        positions, velocities = np.random.default_rng(seed).normal(0, 0.01, (2, 150))
        assert speed_ratio(times, positions, velocities) is None
    assert speed_ratio(times, 5 * times % math.tau, np.full(150, 5.0)) == pytest.approx(1)


@pytest.mark.slow
def test_the_doctor_does_not_pass_degrees(start, folder):
    (folder / "robot.yaml").write_text(json.dumps(TURRET))
    turret = Driver("turret")
    turret.stream(JointState, "joint_states", 50, lambda: swaying(time.time(), DEGREES))
    turret.node.create_subscription(Float64MultiArray, "commands", print, 1)
    with turret:
        command = start("doctor", "robot.yaml", "--namespace", turret.namespace)
        assert command.finish() == 1
    assert "the positions seem to be in degrees" in command.output
