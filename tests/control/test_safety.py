import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.robots import two_joints

from rtcontrol.actions.command_limits import CommandLimits
from rtcontrol.control.safety import Mode, Safety

LOW, HIGH, CHANGE, STOP = (
    np.array([-1.0, 0.5]),
    np.array([2.0, 3.0]),
    np.array([0.25, 0.1]),
    np.array([0.0, 1.0]),
)
ONES, HOLD = np.ones(2), np.full(2, np.nan)
D, B, R, S = Mode


def tick(safety, target):
    with np.errstate(all="ignore"):
        return safety.limit(safety.blend(target))


EVENTS = {
    "arm": Safety.arm,
    "disarm": Safety.disarm,
    "fault": lambda safety: safety.fault("test"),
    "clear": Safety.clear,
    "press": lambda safety: safety.estop(True),
    "release": lambda safety: safety.estop(False),
    "tick": lambda safety: tick(safety, ONES),
    "blend ends": lambda safety: [tick(safety, ONES) for _ in range(3)],
    "NaN": lambda safety: tick(safety, ONES * np.nan),
}
# The events that lead to each state, and the mode after each of EVENTS from there.
STATES = {
    "disarmed": ((), (B, D, S, D, S, D, D, D, D)),
    "blending": (("arm",), (B, D, S, B, S, B, B, R, S)),
    "running": (("arm", "blend ends"), (R, D, S, R, S, R, R, R, S)),
    "stopped": (("arm", "fault"), (S, S, S, D, S, S, S, S, S)),
    "e-stop pressed": (("arm", "press"), (S, S, S, S, S, S, S, S, S)),
    "e-stop released": (("arm", "press", "release"), (S, S, S, D, S, S, S, S, S)),
}


def machine(stop=STOP, change=CHANGE):
    return Safety(CommandLimits(LOW, HIGH, change, stop, blend_ticks=3))


@pytest.mark.parametrize("event", EVENTS)
@pytest.mark.parametrize("state", STATES)
def test_every_event_from_every_state(state, event):
    safety, (path, modes) = machine(), STATES[state]
    for step in (*path, event):
        EVENTS[step](safety)
    assert safety.mode is modes[list(EVENTS).index(event)]
    assert (tick(safety, HIGH).tolist() == STOP.tolist()) or safety.armed


def test_the_first_fault_stays_the_reason():
    safety = machine()
    safety.fault("first")
    safety.fault("second")
    assert "first" in safety.arm()


def test_blending_goes_from_the_measured_pose_to_the_target_in_even_steps():
    safety = machine(stop=HOLD, change=None)
    safety.arm()
    safety.start_from(np.array([-1.0, 3.0]), np.array([-1.0, 3.0]))
    np.testing.assert_allclose(
        [tick(safety, np.array([2.0, 3.0]))[0] for _ in range(5)], [-1, 0, 1, 2, 2], atol=1e-12
    )


def test_hold_is_the_last_good_pose_and_does_not_creep():
    safety = machine(stop=HOLD)
    safety.arm()
    safety.measure(np.array([1.5, 2.0]))
    safety.measure(np.array([np.nan, 2.5]))
    safety.fault("test")
    safety.measure(np.array([1.0, 1.0]))
    assert safety.stop().tolist() == [1.5, 2.0]


VALUES = st.lists(st.floats() | st.floats(-4, 4), min_size=2, max_size=2).map(np.array)
INPUTS = st.tuples(
    st.sampled_from([*"tttttt", "arm", "arm", "clear", "measure", "start", *list(EVENTS)[:6]]), VALUES
)


@settings(max_examples=400)
@given(st.booleans(), st.lists(INPUTS, min_size=10, max_size=60))
def test_no_inputs_give_a_command_outside_range_or_slew(holds, inputs):
    safety = machine(stop=HOLD if holds else STOP)
    previous = safety.stop_command
    for event, values in inputs:
        if event == "t":
            command = tick(safety, values)
            assert (command >= LOW).all() and (command <= HIGH).all()
            if safety.armed:
                assert (np.abs(command - previous) <= CHANGE + 1e-12).all()
            else:
                assert command.tolist() == (safety.stop_command if holds else STOP).tolist()
            previous = command
        elif event == "measure":
            safety.measure(values)
        elif event == "start":  # the slew limit counts from where the robot stands
            safety.start_from(values, values)
            previous = np.clip(values, LOW, HIGH) if np.isfinite(values).all() else previous
        else:
            EVENTS[event](safety)


def test_smoothing_follows_its_time_constant_and_a_stop_bypasses_it():
    description = two_joints({"action.smoothing_seconds": 0.1})
    assert description.observation.reads_last_command
    safety = Safety(description.command_limits)
    safety.arm()
    sent = [safety.limit(np.array([1e9, -1.0])) for _ in range(5)]
    np.testing.assert_allclose(sent[-1], (1 - np.exp(-1)) * np.array([2, -1]))
    assert safety.stop().tolist() == [0, 0]
