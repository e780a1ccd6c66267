"""Resets on hardware, rewards from topics, and pausing."""

from types import SimpleNamespace

import numpy as np
import pytest
from support.bench import Bench
from support.robots import joint_state

from rtcontrol.control import events
from rtcontrol.control.states import Mode, State
from rtcontrol.tasks.built_in import FromTopics

HOME = {
    "action.interface": "position",
    "reset.home": {"pose": {"left": 0.4}, "speed": 0.5, "tolerance": 0.01},
}


def hardware(changes, **plan):
    bench = Bench(changes | {"reset.pause_seconds": 0}, arm=False, **plan)
    bench.can_reset = plan.get("simulated", False)
    assert bench.loop.arm(bench.now) is None
    return bench


def test_the_way_home_is_no_faster_than_stated_and_is_no_step():
    bench = hardware(HOME)
    while not bench.loop.in_episode:
        bench.tick(left=bench.sent[-1] if bench.sent else 0)
    way = np.array(bench.sent[:-1])
    assert (
        np.diff(way).min() >= 0
        and np.diff(way).max() <= 0.02 + 1e-9
        and way[-1] == pytest.approx(0.4, abs=0.011)
    )
    assert bench.now > 0.38 / 0.5 and bench.loop.recorder.steps == 0


def test_a_velocity_joint_is_steered_home_and_then_stopped():
    bench, position = hardware(HOME | {"action.interface": "velocity"}), 0.0
    while not bench.loop.in_episode:
        bench.tick(left=position)
        position += 0.02 * (bench.sent or [0])[-1]
    assert position == pytest.approx(0.4, abs=0.011) and max(bench.sent) <= 0.5 and bench.sent[-2] == 0


@pytest.mark.parametrize(
    ("changes", "ticks", "words"),
    [
        ({"reset.timeout_seconds": 1}, {}, "'left' is still 0.4 from its home"),
        ({"safety.max_following_error": 0.1}, {}, "it is blocked"),
        ({}, {"silent": True}, "stale"),
        ({"safety.hard.speed": 1}, {"speed": 2}, "safety.hard"),
    ],
)
def test_trouble_on_the_way_home_stops_the_robot_where_it_is(changes, ticks, words):
    bench = hardware(HOME | changes)
    bench.tick(60, **ticks)
    assert bench.machine.mode is Mode.STOPPED and words in bench.machine.reason and bench.sent[-1] == 0


@pytest.mark.parametrize("plan", [{"training": False}, {"simulated": True}])
def test_a_deployed_or_simulated_robot_is_neither_sent_home_nor_asked_about(plan):
    bench = hardware(HOME | {"reset.prompt": "Ready?"}, **plan)
    bench.tick(2)
    assert bench.loop.in_episode and not any("Ready?" in notice for notice in bench.notices)


def test_a_prompt_waits_without_a_time_limit_and_sends_nothing():
    bench = hardware({"reset.prompt": "Ready?", "reset.timeout_seconds": 0.1})
    bench.tick(50)
    assert (bench.sent, bench.loop.progress()["prompt"], bench.machine.armed) == ([], "Ready?", True)
    assert bench.loop.proceed(bench.now) is None
    bench.tick(2)
    assert bench.loop.in_episode and "no prompt" in bench.loop.proceed(bench.now)


@pytest.mark.parametrize("motion", ["speed", "left"])
def test_an_episode_waits_until_the_robot_is_still(motion):
    bench = hardware({"reset.still": {"speed": 0.05, "seconds": 0.2}})
    for tick in range(30):
        bench.tick(**{motion: 0.1 + 0.004 * tick})
    bench.tick(6, left=0.216 * (motion == "left"))
    assert not bench.loop.in_episode
    bench.tick(7, left=0.216 * (motion == "left"))
    assert bench.loop.in_episode


def test_a_pause_outlasts_silence_and_only_proceed_ends_it():
    bench = hardware({})
    bench.tick(5)
    assert bench.submit(events.Pause()) is None and bench.sent[-1] == 0
    bench.tick(100, silent=True)
    assert "stale" in bench.loop.proceed(bench.now)
    bench.submit(events.Done(State.PROMPT))
    bench.tick(5)
    assert (bench.machine.mode, bench.steps["truncated"][-1]) == (Mode.DISARMED, True)
    assert bench.loop.proceed(bench.now) is None
    bench.tick(2)
    assert bench.loop.in_episode


def test_each_message_of_an_event_counts_once_and_none_from_before_the_episode():
    sensors = {
        f"sensors.{name}": {"topic": name, "type": "std_msgs/Float64", "events": True}
        for name in ("reward", "success")
    }
    bench = Bench(sensors, task=FromTopics, simulated=True)

    def hear(name, value):
        bench.loop.readings.receive(name, SimpleNamespace(data=value), bench.now)

    hear("success", True)
    bench.tick(2)
    hear("reward", 2)
    hear("reward", 0.5)
    bench.tick(2)
    hear("success", True)
    bench.tick()
    assert bench.steps[["reward", "terminated", "outcome"]].tolist() == [
        (0, 0, 0),
        (2.5, 0, 0),
        (0, 0, 0),
        (0, 1, 1),
    ]


def test_a_stated_stop_does_not_undo_the_move_home():
    bench = hardware(HOME | {"safety.stop": 0, "reset.prompt": "Ready?"})
    bench.tick(2)
    while not bench.loop.progress()["prompt"]:
        bench.tick(left=bench.sent[-1])
    assert bench.sent[-1] == pytest.approx(0.4, abs=0.011)


def test_a_stop_that_is_a_pose_is_not_repeated_for_ever():
    bench = hardware({"action.interface": "position"})
    bench.tick(3)
    bench.loop.fault("the controller has gone", bench.now)
    bench.tick(55)
    count = len(bench.sent)
    bench.tick(20, left=1.5)
    assert len(bench.sent) == count > 20


def test_one_who_is_recorded_can_stop_the_move_home_by_taking_over_anew():
    bench = hardware(HOME | {"operator.override_topic": "poses"}, records="person")
    for pause in 3, 20, 1:
        assert bench.machine.armed
        bench.operator.hear_override([0, 0], bench.now)
        bench.tick(pause)
    assert "took over on the way home" in bench.machine.reason


def test_an_event_outlasts_its_sensors_staleness_limit():
    sensor = {"topic": "reward", "type": "std_msgs/Float64", "events": True}
    readings = Bench({"sensors.reward": sensor}).loop.readings
    readings.receive("reward", SimpleNamespace(data=1.0), 0.0)
    readings.receive("joints", joint_state({"left": 0, "right": 0}), 5.0)
    assert readings.silence(5.0) is None and readings.values[-1] == 1


@pytest.mark.parametrize(
    "reset", [{"prompt": "Ready?"}, {"still": {"seconds": 9}}, {"service": "put_back"}, {"pause_seconds": 9}]
)
def test_a_hard_limit_holds_in_every_stage_of_a_reset(reset):
    changes = {"reset": reset, "safety.hard.position": {"left": [-1, 1]}, "episode_seconds": 0.02}
    bench = Bench(changes, can_reset=False, arm=False)
    bench.answers = False
    bench.loop.arm(bench.now)
    bench.tick(5)
    assert bench.machine.armed and not bench.loop.in_episode
    bench.tick(left=1.5)
    assert bench.machine.mode is Mode.STOPPED and "joints.position[left] is 1.5" in bench.machine.reason


def test_a_reset_service_is_called_only_once_the_stop_has_been_held():
    bench = hardware({"reset.service": "put_back", "safety.soft.speed": 1})
    bench.tick(3)
    bench.tick(speed=2)
    bench.answers = False
    bench.tick(49)
    assert (bench.resets, bench.sent[3:]) == (1, [0] * 50)
    bench.tick(10)
    assert bench.resets == 2 and len(bench.sent) <= 54


def test_a_command_that_is_not_finite_on_the_way_home_is_followed_by_the_stop():
    bench = hardware(HOME | {"action.interface": "velocity"})
    bench.tick(10)
    assert bench.sent[-1] > 0
    bench.submit(events.Drive(np.full(2, np.nan), bench.loop.readings.values))
    assert (bench.machine.mode, bench.sent[-1]) == (Mode.STOPPED, 0)
