"""The lidar, the goal, the Twist, and the rover's worlds."""

import math
import re
from types import SimpleNamespace

import numpy as np
import pytest

from rtcontrol.catalog import find_robot
from rtcontrol.errors import UserError
from rtcontrol.sensing.geometry import distance_and_bearing
from rtcontrol.sensing.laser_scan import Sectors, fill_scan
from rtcontrol.sensing.readings import Readings
from rtcontrol.simulation.simulated_robot import SimulatedRobot
from rtcontrol.tasks.built_in import load_task
from rtcontrol.tasks.task import State

SECTORS = Sectors([-1.5, -0.5, 0.5, 1.5], max_range=4)


def scan(count, first, increment, ranges):
    values = [ranges(math.remainder(first + increment * beam, math.tau)) for beam in range(count)]
    return SimpleNamespace(
        ranges=values, angle_min=first, angle_increment=increment, range_min=0.1, range_max=8
    )


@pytest.mark.parametrize(
    "shape", [(360, -math.pi, math.tau / 360), (411, 0, math.tau / 411), (200, 2, -0.02)]
)
def test_sectors_do_not_depend_on_a_scans_length_first_angle_or_direction(shape):
    def ranges(angle):
        return 1 if -1.2 < angle < -1 else 2 if abs(angle) < 0.1 else 0.3 if abs(angle) > 1.6 else 6

    assert SECTORS.read(scan(*shape, ranges)).tolist() == [1, 2, 4]


@pytest.mark.parametrize(
    ("value", "read"), [(math.nan, 3), (math.inf, 3), (0, 3), (0.05, 3), (-1, 3), (-math.inf, 0.1)]
)
def test_beams_without_an_echo_are_passed_over(value, read):
    assert SECTORS.read(scan(100, -2, 0.04, lambda angle: value if angle < 0.2 else 3)).tolist()[1] == read


def test_what_a_lidar_cannot_see_is_no_open_ground():
    for count, value in ((0, 1), (100, 0), (100, math.nan)):
        assert np.isnan(SECTORS.read(scan(count, -2, 0.04, lambda angle, value=value: value))).all()
    assert np.isnan(SECTORS.read(scan(50, -0.4, 0.04, lambda angle: 1))).tolist() == [True, False, False]
    assert SECTORS.read(scan(100, -2, 0.04, lambda angle: 0.05 if angle < 0.6 else math.inf)).tolist() == [
        0.1,
        0.1,
        4,
    ]


def test_a_goal_is_needed_once_and_outlasts_a_reset():
    description = find_robot("rover", {})
    readings = Readings(description.robot, description.layout)
    for now, silence in ((0, "goal_pose) has sent nothing"), (100, "None")):
        readings.forget(now)
        readings.store("scan", np.ones(13), now)
        readings.store("odom", np.ones(13), now)
        assert silence in str(readings.silence(now))
        readings.store("goal", np.ones(7), now)


def test_a_bearing_is_from_the_robots_nose():
    facing_north = 0, 0, math.sin(math.pi / 4), math.cos(math.pi / 4)
    assert distance_and_bearing((-2, 1), (1, 1), facing_north) == pytest.approx((3, math.pi / 2))
    assert distance_and_bearing((0, 0), (1, 1), facing_north) == pytest.approx((2**0.5, 0.75 * math.pi))


class Drive:
    def __init__(self, level, seed):
        self.description = description = find_robot("rover", {})
        self.simulator, self.task = SimulatedRobot(description, seed), load_task(description.robot)
        self.readings = Readings(description.robot, description.layout)
        self.simulator.reset(level)

    def state(self, command=None):
        simulator = self.simulator
        if command:
            simulator.send(np.array(command, float), simulator.time)
        self.sensed = simulator.advance(simulator.time + simulator.substeps * bool(command))
        for name, sensed in self.sensed.items():
            self.readings.store_simulated(name, sensed, 0)
        return State(self.description.layout, self.readings.values.copy())


def test_the_wheels_follow_a_twist_and_a_scan_reads_the_same_from_its_message():
    drive = Drive(0, 0)
    state = [drive.state([0.3, -1.0]) for _ in range(5)][-1]
    assert (state["odom.linear_velocity"][0], state["odom.angular_velocity"][2]) == pytest.approx(
        (0.3, -1), rel=0.1
    )
    message = SimpleNamespace()
    fill_scan(message, drive.sensed["scan"], [])
    drive.readings.receive("scan", message, 0)
    assert (
        drive.readings.values[drive.description.layout.fields["scan.nearest"]].tolist()
        == state["scan.nearest"].tolist()
    )


@pytest.mark.parametrize(("level", "arrivals"), [(0, [10]), (1, range(4)), (2, [0]), (3, [0])])
def test_heading_straight_for_the_goal_arrives_in_the_empty_room_and_crashes_into_obstacles(level, arrivals):
    drive, successes = Drive(level, 0), 0
    for _ in range(10):
        drive.simulator.reset(level)
        before = after = drive.state()
        assert after["scan.nearest"].min() > 0.4
        while not drive.task.terminated(before, None, after):
            _, bearing = distance_and_bearing(
                after["goal.position"], after["odom.position"], after["odom.orientation"]
            )
            before, after = after, drive.state([0.5 * (abs(bearing) < 0.2), np.clip(2 * bearing, -1.5, 1.5)])
            assert drive.simulator.time < 150 * drive.simulator.substeps
        successes += drive.task.succeeded(after)
        assert (drive.task.reward(before, None, after) > 4) == drive.task.succeeded(after)
    assert successes in arrivals


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sensors.scan.sectors": [1, 0]}, "rising angles"),
        ({"sensors.scan.sectors": [-90, 0, 90]}, "in radians"),
        ({"sensors.scan.max_range": None}, "max_range: this key is required"),
        ({"observation.1.seen_from": None}, "needs a whole position"),
        ({"observation.1.seen_from": "scan"}, "unknown sensor field 'scan.position'"),
        ({"action.joints": ["linear.x", "yaw"]}, "unknown axis 'yaw'"),
        ({"action.interface": "effort"}, "a Twist needs `velocity`"),
        ({"sensors.wheels": {"topic": "wheels", "type": "JointState"}}, "nothing names a joint"),
        ({"safety.soft.speed": 1}, "name those that it limits"),
        ({"sim.wheels": None}, "simulated by `sim.wheels`"),
        ({"curriculum.level": "maze"}, "Valid choices: dead_end, empty, scattered, wall"),
    ],
    ids=str,
)
def test_a_bad_rover_is_refused(changes, message):
    with pytest.raises(UserError, match=re.escape(message)):
        SimulatedRobot(find_robot("rover", changes), 0)
