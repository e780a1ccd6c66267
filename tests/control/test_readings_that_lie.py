"""Readings that jump, wrap, freeze or were never filled in, and honest ones that look like them."""

import math
import random
from types import SimpleNamespace

import numpy as np
import pytest
from support.bench import Bench
from support.robots import joint_state, two_joints

from rtcontrol.control import events
from rtcontrol.control.states import Mode, State
from rtcontrol.control.step import Outcome
from rtcontrol.errors import UserError

USUAL = {"safety.max_joint_speed": None}
ARM = USUAL | {"action.interface": "position", "action.low": -6.5, "action.high": 6.5, "safety.slew": 0.5}


def standing_at(pose, changes=ARM, **options):
    bench = Bench(changes, can_reset=False, arm=False, **options)
    bench.tick(40, left=pose)
    assert bench.loop.arm(bench.now) is None
    bench.tick(3, left=pose)
    return bench


def test_one_wild_reading_is_dropped_and_the_run_goes_on():
    bench = standing_at(1.6)
    bench.tick(left=0)
    bench.tick(3, left=1.6)
    assert bench.machine.mode is Mode.RUNNING and (bench.steps["observation"][:, 0] > 1.5).all()


@pytest.mark.parametrize("pose", [1.6, 0.25])
def test_a_second_publisher_of_zeros_stops_the_arm_where_it_is_and_keeps_it_from_arming(pose):
    bench = standing_at(pose)
    for _ in range(20):
        bench.tick(left=pose)
        bench.hear(left=0)
    assert "two publishers" in bench.machine.reason and bench.sent[-1] == pose
    bench.submit(events.Clear())
    assert "joints.position[left] jumped" in bench.loop.arm(bench.now)


@pytest.mark.parametrize("speed", [0, -80])
def test_a_jump_that_lasts_is_a_fault_even_where_the_driver_derives_a_speed_from_it(speed):
    bench = standing_at(1.6)
    bench.tick(left=0, speed=speed)
    bench.tick(3, left=0)
    assert "jumped from 1.6 to 0" in bench.machine.reason and bench.sent[-1] == 1.6


@pytest.mark.parametrize("trouble", [{"silent": True}, {"left": -1.5}])
@pytest.mark.parametrize(("speed", "command"), [(0, 3), (2, 3), (2, 0.42)])
def test_an_arm_that_moved_on_unseen_is_not_thrown_back_by_its_stop(speed, command, trouble):
    bench = standing_at(0, ARM | {"safety.slew": None})
    bench.act = lambda observation: np.array([command / 6.5, 0], np.float32)
    for tick in range(1, 11):
        bench.tick(left=speed * 0.02 * tick)
    while bench.machine.armed and tick < 50:
        tick += 1
        bench.tick(**trouble)
    assert bench.machine.mode is Mode.STOPPED
    assert bench.sent[-1] == pytest.approx(min(speed * 0.02 * tick, command), abs=1e-5)


def test_a_stop_that_is_being_held_is_not_moved_to_an_old_reading():
    bench = standing_at(1, ARM | {"reset.pause_seconds": 5})
    bench.loop.mark(Outcome.SUCCESS)
    bench.tick(left=1)
    bench.tick(3, left=1.05)
    bench.tick(30, silent=True)
    assert bench.machine.mode is Mode.STOPPED and bench.sent[-1] == 1


def test_an_arm_is_not_armed_on_its_first_reading():
    bench = Bench(ARM, can_reset=False, arm=False)
    bench.hear(left=1.6)
    assert "steady readings" in bench.loop.arm(bench.now)


def test_a_joint_may_go_as_fast_as_its_command_or_its_velocity_explains():
    bench = standing_at(0, ARM | {"safety.slew": None, "action.scale": 40})
    for _ in range(8):
        bench.tick(left=bench.sent[-1])
    assert bench.machine.mode is Mode.RUNNING and bench.sent[-1] > 4

    bench = standing_at(0)
    for tick in range(1, 9):  # as a leg does that hits the ground
        bench.tick(left=0.5 * tick, speed=25)
    assert bench.machine.mode is Mode.RUNNING and bench.loop.recorder.steps == 10


def test_a_wheel_of_unknown_speed_is_believed_at_its_second_reading_unless_its_speed_is_stated():
    for changes, mode in (USUAL, Mode.RUNNING), ({"safety.max_joint_speed": {"left": 5}}, Mode.STOPPED):
        bench = standing_at(0, changes)
        for tick in range(1, 9):
            bench.tick(left=10.0 * tick)
        assert bench.machine.mode is mode


@pytest.mark.parametrize("stated", [0, -1, {"elbow": 1}, [1, 2, 3]])
def test_a_stated_speed_must_make_sense(stated):
    with pytest.raises(UserError, match="max_joint_speed"):
        two_joints({"safety.max_joint_speed": stated})


@pytest.mark.parametrize(("lowest", "start"), [(-math.pi, -2.9), (0, 0.2)])
def test_an_angle_that_wraps_is_held_on_its_own_turn(lowest, start):
    bench = standing_at(start)
    for tick in range(1, 11):
        bench.tick(left=(start - 0.05 * tick - lowest) % math.tau + lowest)
    bench.loop.finish()
    assert bench.sent[-1] == pytest.approx(start - 0.5)


def sunk_to(pose, start=-2.9):
    """Disarmed, with a driver that wraps at ±π."""
    bench = standing_at(start)
    bench.submit(events.Disarm("asked to"))
    for angle in np.linspace(start, pose, 60):
        bench.tick(left=math.remainder(angle, math.tau))
    return bench


def first_command_at(bench, reported):
    bench.tick(60, left=reported)
    assert bench.loop.arm(bench.now) is None
    bench.sent.clear()
    bench.tick(3, left=reported)
    return bench.sent[0]


@pytest.mark.parametrize(("before", "after"), [(-3.1, -3.25), (-3.25, -3.1), (-3.8, -3.9)])
@pytest.mark.parametrize("trouble", [{"count": 2}, {"count": 5}, {"count": 20, "silent": True}])
def test_an_angle_that_wraps_behind_zeros_or_a_short_silence_keeps_its_turn(before, after, trouble):
    bench = sunk_to(before)
    bench.tick(left=0, **trouble)
    assert first_command_at(bench, math.remainder(after, math.tau)) == pytest.approx(after, abs=0.02)


@pytest.mark.parametrize(("commanded", "silent_ticks"), [(0, 0), (-1.2, 20)])
def test_zeros_are_not_taken_for_a_return_to_an_old_command(commanded, silent_ticks):
    bench = sunk_to(-3.1, commanded)
    bench.tick(silent_ticks, silent=True)
    bench.tick(3, left=0)
    assert first_command_at(bench, math.tau - 3.25) == pytest.approx(-3.25, abs=0.02)


def test_a_joint_that_is_at_once_where_it_is_told_to_be_has_not_wrapped():
    bench = standing_at(0, ARM | {"safety.slew": None})
    for command in (-2, 0, 2, -2):
        bench.act = lambda observation, command=command: np.array([command / 6.5, 0], np.float32)
        bench.tick(left=bench.sent[-1])
    bench.tick(left=-2)
    assert bench.machine.mode is Mode.RUNNING and bench.sent[-1] == pytest.approx(-2)


@pytest.mark.parametrize("silent", [False, True])
def test_an_angle_that_had_the_time_to_go_either_way_round_is_not_driven(silent):
    bench = sunk_to(-3.1)
    bench.tick(100, left=0, silent=silent)
    bench.tick(200, left=math.tau - 3.25)
    assert "joints.position[left] went unseen from -3.1 to 3.03" in bench.loop.arm(bench.now)


def test_an_angle_that_is_known_to_wrap_is_driven_only_once_it_is_back_from_a_leap():
    bench = sunk_to(-3.9)
    bench.tick(200, left=0)
    assert "a whole turn off" in bench.loop.arm(bench.now)
    assert first_command_at(bench, math.tau - 3.9) == pytest.approx(-3.9, abs=0.02)


@pytest.mark.parametrize("pose", [-2, -3.2])
def test_a_reset_service_may_put_the_arm_over_half_a_turn_away(pose):
    bench = Bench(ARM | {"reset.service": "put_back"}, can_reset=False, arm=False)
    bench.tick(40, left=1.5)
    bench.tick(40, left=3)
    assert bench.loop.arm(bench.now) is None
    bench.answers = False
    bench.tick(20, silent=True)
    bench.answers = True
    bench.tick(40, left=pose)
    assert bench.loop.in_episode and bench.sent[0] == pytest.approx(pose, abs=0.02)


def test_an_angle_that_is_only_observed_stays_as_its_driver_gives_it():
    bench = standing_at(3.1, USUAL)
    bench.tick(4, left=-3.1)
    assert bench.machine.mode is Mode.RUNNING and bench.loop.recorder.steps == 6
    assert bench.steps["observation"][-1, 0] == pytest.approx(-3.1)


def test_a_reset_service_may_put_the_arm_elsewhere_at_once():
    bench = Bench(ARM | {"reset.service": "put_back"}, can_reset=False)
    assert bench.machine.state is State.SERVICE
    bench.tick(40, left=1.5)
    assert bench.loop.in_episode and bench.sent[0] == 1.49


def test_a_repeated_reading_that_claims_to_move_is_a_fault():
    bench = standing_at(3.25, USUAL)
    bench.tick(30, left=3.25, speed=2)
    assert "sensor 'joints' (topic joint_states) is stuck" in bench.machine.reason


@pytest.mark.parametrize(("position", "speeds"), [(3.25, [0]), (3.25, [0.05]), (3.25, [0.4, -0.4]), (0, [2])])
def test_a_coarse_encoder_at_rest_or_a_driver_without_one_is_no_fault(position, speeds):
    bench = standing_at(position, USUAL)
    for tick in range(800):
        bench.tick(left=position, speed=speeds[tick % len(speeds)])
    assert bench.machine.mode is Mode.RUNNING


def vector(*values):
    return SimpleNamespace(**dict(zip("xyzw", values, strict=False)))


def imu(orientation=(0, 0, 0, 1), rates=(0, 0, 0), acceleration=(0, 0, 9.81)):
    parts = {"orientation": orientation, "angular_velocity": rates, "linear_acceleration": acceleration}
    fields = {name: vector(*values) for name, values in parts.items()}
    return SimpleNamespace(**fields, **{f"{name}_covariance": [0] for name in parts})


def imu_problem(messages, changes=None):
    changes = {"sensors.body": {"topic": "imu", "type": "Imu"}} | (changes or {"safety.hard.tilt": 0.6})
    readings = Bench(changes, arm=False).loop.readings
    for tick, message in enumerate(messages):
        readings.receive("joints", joint_state({"left": 0, "right": 0}), tick / 50)
        readings.receive("body", message, tick / 50)
    return readings.problem(tick / 50)


def test_an_orientation_that_was_never_filled_in_is_found_by_the_other_fields():
    rolled, noise = imu(acceleration=(0, 8.25, 5.3)), random.Random(0)
    assert "never filled in" in imu_problem([rolled])
    assert "tilt of 1.00" in imu_problem([imu()] * 9 + [rolled] * 20)
    assert "a turn of" in imu_problem([imu(rates=(0, 0, noise.gauss(1, 0.01))) for _ in range(50)])


@pytest.mark.parametrize("changes", [None, {"observation": [{"from": "body.orientation"}]}])
def test_an_orientation_of_zeros_was_never_filled_in_either(changes):
    assert "never filled in: it is all zeros" in imu_problem([imu((0, 0, 0, 0))], changes)
    assert imu_problem([imu((0, 0, 0, 0))], {"delay": 0}) is None


def test_a_level_robot_a_bump_and_an_orientation_that_nothing_reads_are_no_fault():
    rolled = imu(acceleration=(0, 8.25, 5.3))
    assert imu_problem([imu()] * 50 + [rolled] * 5) is None
    assert imu_problem([imu(acceleration=(0, 0, 0))] * 50) is None
    assert imu_problem([imu((0, 0, 1e-9, 1), acceleration=(0, 8.25, 5.3))] * 50) is None
    assert imu_problem([rolled] * 50, {"delay": 0}) is None


def test_a_frozen_imu_is_a_fault():
    assert "is stuck" in imu_problem([imu((0.1, 0, 0, 0.99), rates=(1, 0, 0))] * 50)
