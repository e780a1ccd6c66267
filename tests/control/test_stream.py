"""`action.stream_hz`: a 20 Hz policy, sent at 500 Hz."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.robots import two_joints

from rtcontrol import make_env
from rtcontrol.control import events
from rtcontrol.control.machine import StateMachine
from rtcontrol.control.options import LoopOptions
from rtcontrol.control.states import State
from rtcontrol.errors import UserError

INTERVAL = 0.002
ARM = {"rate_hz": 20, "action.interface": "position", "action.stream_hz": 500}


class Arm:
    """Its `left` joint, and the points that it was sent."""

    def __init__(self, changes=None):
        self.description = two_joints(ARM | (changes or {}))
        self.machine = StateMachine(self.description, LoopOptions())
        self.now, self.points, self.times = 0.0, [], []
        self.readings = np.zeros(len(self.description.layout.labels))
        for event in events.Arm(None), events.Measured(self.readings), events.Reset(False):
            self.submit(event)
        self.submit(events.Done(State.STARTING))

    def submit(self, event):
        setpoint = self.machine.update(event, self.now).setpoint
        if setpoint is not None:
            self.points.append(setpoint[0])
            self.times.append(self.now)

    def measure(self, left):
        self.readings = self.readings.copy()
        self.readings[self.description.layout.places["joints.position[left]"]] = left
        self.submit(events.Measured(self.readings))

    def tick(self, target, seconds=0.05, late_by=0.0):
        self.submit(events.Drive(np.array([target, 0.0]), self.readings))
        self.wait(seconds, late_by)

    def wait(self, seconds, late_by=0.0):
        end = self.now + seconds
        while (due := self.machine.deadline() + late_by) < end - 1e-9:
            self.now = due
            self.submit(events.BetweenTicks(self.readings, self.now))
            self.submit(events.Time())
        self.now = end

    @property
    def steps(self):
        return np.diff([0.0, *self.points])


def test_each_command_is_reached_in_equal_steps_within_its_period():
    arm = Arm()
    arm.tick(0.5)
    arm.tick(0.25)
    np.testing.assert_allclose(arm.steps, [0.02] * 25 + [-0.01] * 25)
    np.testing.assert_allclose(np.diff(arm.times), INTERVAL)
    assert (arm.points[24], arm.points[-1]) == (0.5, 0.25)


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(
            st.floats(-3, 3), st.sampled_from([0.05, 0.0485, 0.0502, 0.08]), st.sampled_from([0, 0.007])
        ),
        max_size=30,
    ),
    st.sampled_from([None, 10, 2000]),
)
def test_no_timing_takes_it_past_its_speed_acceleration_or_range(ticks, acceleration):
    arm = Arm({"safety.slew": 6, "safety.max_acceleration": acceleration, "action.high": 0.3})
    for target, seconds, late_by in ticks:
        arm.tick(target, seconds, late_by)
    for _ in range(70):
        arm.tick(-0.2)
    assert arm.points[-1] == -0.2
    assert min(arm.points) >= -2 - 1e-9 and max(arm.points) <= 0.3 + 1e-9
    assert np.abs(arm.steps).max() <= 6 * INTERVAL + 1e-12
    moved = arm.steps != 0  # a point is said again where a tick comes just after it
    assert np.diff(np.array(arm.times)[moved]).min() >= INTERVAL / 2 - 1e-9
    is_new = np.diff([-1.0, *arm.times]) >= INTERVAL / 2
    if acceleration:
        assert np.abs(np.diff([0, *arm.steps[is_new], 0])).max() <= acceleration * INTERVAL**2 + 1e-12


def test_a_stop_ends_the_series_at_once_and_takes_no_step_back():
    arm = Arm()
    for tick in range(1, 6):
        arm.measure(max(0.0, 0.1 * (tick - 2)))  # it lags by a period
        arm.tick(0.1 * tick, 0.05 if tick < 5 else 0.021)
    sent = len(arm.points)
    assert arm.machine.stop_command[0] == arm.points[-1] == pytest.approx(0.444)
    arm.submit(events.Estop(True))
    assert arm.times[-1] == arm.now
    arm.wait(2)
    assert set(arm.points[sent:]) == {arm.points[sent - 1]} and len(arm.points[sent:]) >= 20


def test_a_joint_that_is_blocked_is_held_where_it_is():
    arm = Arm()
    for tick in range(1, 20):
        arm.measure(0.05)
        arm.tick(0.02 * tick)
    arm.submit(events.Disarm("asked to"))
    assert arm.points[-1] == 0.05


def test_a_speed_is_not_ramped_down_by_a_stop():
    arm = Arm({"action.interface": "velocity", "safety.max_acceleration": 50})
    arm.tick(1.0)
    arm.submit(events.Pause())
    assert arm.points[-2] > 0 == arm.points[-1]


def test_only_the_topics_of_parts_that_stream_are_served_between_ticks():
    parts = {
        "arm": {"topic": "arm", "type": "JointTrajectory", "joints": ["left"], "stream_hz": 100},
        "gripper": {"topic": "gripper", "joints": ["right"]},
    }
    parts = {name: part | {"interface": "position", "low": -1, "high": 1} for name, part in parts.items()}
    arm, gripper = two_joints({"action": None, "actions": parts}).actions.channels
    assert (arm.is_streamed, arm.period, gripper.is_streamed) == (True, 0.01, False)


def test_lockstep_plays_the_series():
    """Over one period, a torque that rises in four steps gives 5/8 of the impulse of one that is there at once."""
    pytest.importorskip("mujoco")

    def speed(torque, changes):
        with make_env("pendulum", settings={"delay": 0, "sim.substeps": 4} | changes) as env:
            env.reset(seed=0)
            return env.step([torque])[0][2]

    streamed, whole = (speed(1, changes) - speed(0, changes) for changes in ({"action.stream_hz": 200}, {}))
    assert streamed / whole == pytest.approx(5 / 8, abs=0.01)


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"action.stream_hz": 501}, "500"),
        ({"action.stream_hz": 25}, "at least twice rate_hz"),
        ({"action.stream_hz": None, "safety.max_acceleration": 5}, "needs `stream_hz`"),
        ({"safety.max_acceleration": 0}, "max_acceleration"),
        ({"action.choices": {"up": 1, "down": 0}}, "between two `choices`"),
    ],
)
def test_what_cannot_stream_is_refused(changes, error):
    with pytest.raises(UserError, match=error):
        two_joints(ARM | changes)
