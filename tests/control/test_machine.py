"""The state machine alone: every event from every state, and the arithmetic of its commands."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.robots import two_joints

from rtcontrol.control import events
from rtcontrol.control.machine import StateMachine
from rtcontrol.control.options import LoopOptions
from rtcontrol.control.states import ARMED, DRIVING, LATCHED, State

EVERY_STAGE = {
    "action.interface": "velocity",
    "safety.blend_seconds": 0.04,
    "reset": {"home": {"pose": 0}, "service": "put_back", "prompt": "Ready?", "still": {"seconds": 0.1}},
}
READINGS = np.zeros(6)


class Driven:
    def __init__(self, changes, **options):
        self.machine = StateMachine(two_joints(changes), LoopOptions(training=True, **options))
        self.now = 0.0

    def update(self, event, later=0.0):
        self.now += later
        return self.machine.update(event, self.now)

    def drive(self, target):
        with np.errstate(all="ignore"):
            return self.update(events.Drive(np.array(target, float), READINGS)).command

    def running_from(self, pose):
        self.update(events.Arm(None))
        self.update(events.Measured(np.array([*pose, 0, 0, 0, 0], float)))
        self.update(events.Reset(by_simulator=False))
        self.update(events.Done(State.STARTING))
        return self


def at(state):
    """By the way through a whole reset, which passes every armed state."""
    driven = Driven(EVERY_STAGE, clear_faults=state is State.RECOVERING)
    last = {
        State.PAUSED: events.Pause(),
        State.ARMING: events.Suspend("old weights"),
        State.STOPPED: events.Latch("test"),
        State.RECOVERING: events.Latch("test"),
    }
    way = [
        (events.Arm(None), 0),
        (events.Reset(by_simulator=False), 0),
        (events.Done(State.HOMING), 0),
        (events.Time(), 1.1),
        (events.Done(State.SERVICE), 0),
        (events.Done(State.PROMPT), 0),
        (events.Done(State.STILLNESS), 0.2),
        (events.Done(State.STARTING), 0),
        *[(events.Drive(np.ones(2), READINGS), 0)] * 2,
        (last.get(state), 0),
    ]
    while driven.machine.state is not state:
        driven.update(*way.pop(0))
    return driven


def expected(state, event):
    latched, armed = state in LATCHED, state in ARMED
    return {
        "arm": state if latched or armed else State.IDLE,
        "refused arm": state,
        "disarm": State.STOPPED if latched else State.DISARMED,
        "pause": state if latched else State.PAUSED,
        "suspend": State.ARMING if armed else state,
        "fault": state if latched else State.STOPPED,
        "e-stop": State.STOPPED,
        "clear": State.DISARMED if latched else state,
        "finish": State.DISARMED if armed else state,
        "end": State.IDLE if state in (State.BLENDING, State.RUNNING) else state,
        "NaN": State.STOPPED if state in DRIVING else state,
    }[event]


EVENTS = {
    "arm": events.Arm(None),
    "refused arm": events.Arm("not yet"),
    "disarm": events.Disarm("test"),
    "pause": events.Pause(),
    "suspend": events.Suspend("test"),
    "fault": events.Latch("test"),
    "e-stop": events.Estop(True),
    "clear": events.Clear(),
    "finish": events.Finish(),
    "end": events.EndEpisode("test"),
    "NaN": events.Drive(np.full(2, np.nan), READINGS),
}


@pytest.mark.parametrize("state", State)
def test_every_event_from_every_state(state):
    for name, event in EVENTS.items():
        driven = at(state)
        command, after = driven.update(event).command, driven.machine.state
        assert after is expected(state, name), name
        stops = (state in DRIVING and after not in DRIVING) or (state in ARMED and after not in ARMED)
        assert (command is not None) == stops and not (stops and command.any()), name
        assert (driven.drive([1, 1]) is not None) == (after in DRIVING), name


def test_a_pressed_estop_cannot_be_cleared_and_the_first_fault_stays_the_reason():
    driven = at(State.RUNNING)
    for event in events.Latch("first"), events.Latch("second"), events.Estop(True):
        driven.update(event)
    assert "still pressed" in driven.update(events.Clear()).refusal
    assert "first" in driven.update(events.Arm(None)).refusal


@pytest.mark.parametrize(("interface", "repeats"), [("velocity", 100), ("position", 50)])
def test_a_latched_stop_is_repeated_each_period_and_a_pose_for_a_second_only(interface, repeats):
    driven = Driven({"action.interface": interface}).running_from([0, 0])
    driven.update(events.Latch("test"))
    sent = [driven.update(events.Time(), 0.00499).command for _ in range(401)]
    assert sum(command is not None for command in sent) == pytest.approx(repeats, abs=1)


def test_a_pose_that_the_watchdog_has_finished_holding_is_not_sent_again():
    driven = Driven({"action.interface": "position"}).running_from([1, 1])
    assert driven.update(events.Latch("it hung", held_seconds=5)).command is None


def test_a_pose_that_a_service_has_since_left_unseen_is_not_sent():
    driven = Driven({"action.interface": "position", "reset.service": "put_back"}).running_from([1, 1])
    assert driven.machine.state is State.SERVICE
    assert driven.update(events.Finish(), later=5).command is None


def test_blending_goes_from_the_measured_pose_to_the_target_in_even_steps():
    driven = Driven({"action.interface": "position", "safety.blend_seconds": 0.06}).running_from([-1, 0])
    np.testing.assert_allclose([driven.drive([2, 0])[0] for _ in range(5)], [-1, 0, 1, 2, 2], atol=1e-12)


def test_hold_is_the_last_good_pose_and_does_not_creep():
    driven = Driven({"action.interface": "position"}).running_from([1.5, 2])
    driven.update(events.Measured(np.array([np.nan, 1, 0, 0, 0, 0])))
    driven.update(events.Latch("test"))
    driven.update(events.Measured(np.ones(6)))
    assert driven.update(events.Time(), 0.1).command.tolist() == [1.5, 2]


@settings(max_examples=100)
@given(st.lists(st.lists(st.floats() | st.floats(-4, 4), min_size=2, max_size=2), min_size=10, max_size=40))
def test_no_target_gives_a_command_outside_range_or_slew(targets):
    changes = {"safety.slew": [10, 5], "safety.high": 1, "safety.blend_seconds": 0.06}
    driven, previous = Driven(changes).running_from([0, 0]), np.zeros(2)
    for target in targets:
        command = driven.drive(target)
        if not driven.machine.armed:
            assert command.tolist() == [0, 0]
            return
        assert (command >= -2).all() and (command <= 1).all()
        assert (np.abs(command - previous) <= [0.2 + 1e-12, 0.1 + 1e-12]).all()
        previous = command


def test_smoothing_follows_its_time_constant_and_a_stop_bypasses_it():
    driven = Driven({"action.smoothing_seconds": 0.1}).running_from([0, 0])
    sent = [driven.drive([1e9, -1]) for _ in range(5)]
    np.testing.assert_allclose(sent[-1], (1 - np.exp(-1)) * np.array([2, -1]))
    assert driven.update(events.Pause()).command.tolist() == [0, 0]
