"""Any order of events, over a channel that loses commands, with readings that wrap and glitch.

The robot has an arm under position control and a wheel under velocity control. Both keep their last command.
With modes, the arm has gains too, and sinks when it has no stiffness. With a stream, it is sent several
points in each period.
"""

import math

import numpy as np
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test
from support.modes import Constant, other_policy
from support.robots import joint_state, session_of, two_joints

from rtcontrol import Task
from rtcontrol.control import events
from rtcontrol.control.handover import Handover
from rtcontrol.control.loop import ControlLoop
from rtcontrol.control.machine import StateMachine
from rtcontrol.control.mode_state import ModeState
from rtcontrol.control.options import LoopOptions
from rtcontrol.control.recorder import Recorder
from rtcontrol.control.states import DRIVING, LATCHED, State
from rtcontrol.control.stop_hold import StopHold
from rtcontrol.control.stream import Stream
from rtcontrol.control.transmitter import Transmitter
from rtcontrol.policies.takeover import Takeover
from rtcontrol.sensing.joint_tracker import JointTracker

PERIOD = 0.05
LARGEST_STEP = 0.4
WHEEL_LIMIT = 50
ROBOT = {
    "rate_hz": 1 / PERIOD,
    "episode_seconds": 2,
    "action": None,
    "actions": {
        "arm": {"topic": "arm", "interface": "position", "joints": ["left"], "low": -6, "high": 6},
        "wheel": {"topic": "wheel", "interface": "velocity", "joints": ["right"], "low": -2, "high": 2},
    },
    "safety": {"blend_seconds": 0.5, "hard": {"position": {"right": [-WHEEL_LIMIT, WHEEL_LIMIT]}}},
    "operator": {"override_topic": "leader"},
}
RESETS = [
    {"pause_seconds": 0.5},
    {"prompt": "Ready?", "still": {"seconds": 0.2}},
    {"home": {"pose": {"left": -2.5}, "speed": 2}, "service": "put_back"},
]
REQUESTS = [
    events.Disarm("asked to"),
    events.Pause(),
    events.Latch("the stop service", by_operator=True),
    events.Estop(True),
    events.Estop(False),
    events.Clear(),
]
TICKS = st.sampled_from([1, 3, 12, 30])


class World(RuleBasedStateMachine):
    """The robot, its channel, and the loop's policy and port."""

    version, extras = 0, None

    @initialize(reset=st.sampled_from(RESETS), training=st.booleans(), data=st.data())
    def start(self, reset, training, data):
        description = two_joints(ROBOT | {"reset": reset} | self.changes(data))
        self.build(description, LoopOptions(training=training, time_limit=training, arm=True))

    def changes(self, data):
        return {}

    def build(self, description, options, others=None):
        self.now, self.arm, self.wheel = 0.0, -2.9, 0.0
        self.kept = [self.arm, 0.0]
        self.last_sent, self.stopped_at = self.arm, -math.inf
        self.lost = self.glitches = self.silent = self.ticks_past_the_limit = 0
        self.leader, self.goal, self.aim, self.is_broken = None, -3.6, self.arm, False
        self.state = State.DISARMED
        recorder = Recorder(session_of(description), 0, None)
        self.loop = ControlLoop(description, Task(description.robot), self, recorder, options, self, others)
        self.machine = self.loop.machine
        self.wait(5)

    @rule(
        event=st.sampled_from(REQUESTS),
        lost=st.sampled_from([0, 5, 15]),
        glitches=st.integers(0, 2),
        ticks=TICKS,
    )
    def request(self, event, lost, glitches, ticks):
        self.glitches = glitches
        self.wait(glitches)
        self.lost = lost
        self.loop.submit(event, self.now)
        self.check(cleared=isinstance(event, events.Clear))
        self.wait(ticks + 2)

    @rule(clears=st.booleans(), ticks=TICKS)
    def go_on(self, clears, ticks):
        if clears:
            self.loop.submit(events.Estop(False), self.now)
            self.loop.submit(events.Clear(), self.now)
            self.check(cleared=True)
        self.loop.submit(events.Done(State.SERVICE), self.now)
        self.loop.proceed(self.now)
        self.loop.arm(self.now)
        self.check()
        self.wait(ticks)

    @rule(
        trouble=st.sampled_from(["lost", "glitches", "silent"]), count=st.sampled_from([1, 2, 6]), ticks=TICKS
    )
    def suffer(self, trouble, count, ticks):
        setattr(self, trouble, min(count, 3) if trouble == "glitches" else count)
        self.wait(min(count, 3) + ticks)

    @rule(leader=st.sampled_from([None, -1.0, -3.8]), ticks=TICKS)
    def take_over(self, leader, ticks):
        if leader is None or self.leader is None:  # a leader arm does not itself jump
            self.leader = leader
        self.wait(ticks + 6 * (leader is None))

    @rule(ticks=TICKS)
    def push_the_wheel_past_its_limit_and_back(self, ticks):
        self.wheel = 2.0 * WHEEL_LIMIT
        self.wait(4 + ticks)
        self.wheel = 0.0
        self.wait(3)

    @rule(ticks=TICKS)
    def break_the_policy(self, ticks):
        self.is_broken = True
        self.wait(ticks)
        self.is_broken = False

    @rule(ticks=TICKS)
    def wait(self, ticks):
        for _ in range(ticks):
            self.pass_time_until(self.now + PERIOD)
            self.move_the_arm()
            self.wheel += self.kept[1] * PERIOD
            if self.leader is not None:
                self.loop.sources.operator.hear_override([self.leader, 1.0], self.now)
            if self.sense():
                self.loop.tick(self.now)
            self.check()
            self.loop.watch(self.now)
            self.check()
            if not self.lost and self.state not in DRIVING and self.now - self.stopped_at < 0.99:
                assert self.kept == [self.last_sent, 0], "the stop was lost"
            self.lost = max(0, self.lost - 1)

    def teardown(self):
        if hasattr(self, "loop"):
            self.lost = 10
            self.loop.finish(self.now)
            self.check()
            self.wait(20)

    def pass_time_until(self, tick):
        self.now = tick

    def move_the_arm(self):
        self.arm += np.clip(self.kept[0] - self.arm, -3 * PERIOD, 3 * PERIOD)

    def sense(self):
        if self.silent:
            self.silent -= 1
            return False
        angle = 0.0 if self.glitches else math.remainder(self.arm, math.tau)
        self.glitches = max(0, self.glitches - 1)
        self.ticks_past_the_limit = (self.ticks_past_the_limit + 1) * (abs(self.wheel) > WHEEL_LIMIT)
        return self.loop.readings.receive(
            "joints", joint_state({"left": angle, "right": self.wheel}), self.now
        )

    def check(self, cleared=False):
        before, self.state = self.state, self.machine.state
        assert cleared or before not in LATCHED or self.state in LATCHED, "a latch opened by itself"
        assert self.ticks_past_the_limit < 4 or not self.machine.armed, "armed past a hard limit"
        if before in DRIVING and self.state not in DRIVING:
            self.stopped_at = self.now

    def send(self, command):
        arm, wheel = command.tolist()
        self.move_to(arm)
        assert wheel == 0 or self.machine.state in DRIVING, "a wheel was driven outside an episode"
        if not self.lost:
            self.kept[1] = wheel

    def move_to(self, arm):
        assert min(abs(arm - self.last_sent), abs(arm - self.arm)) <= LARGEST_STEP, "the arm's command jumped"
        self.last_sent = arm
        if not self.lost:
            self.kept[0] = arm

    def act(self, observation):
        """Leads the arm to and fro across −π."""
        if abs(self.aim - self.goal) < 0.1:
            self.goal = -6.0 - self.goal
        self.aim += math.copysign(0.1, self.goal - self.aim)
        return np.array([self.aim / 6, math.nan if self.is_broken else 0.5], np.float32)

    def reset(self):
        self.aim = self.arm

    def amend(self, action):
        self.aim = 6 * float(action[0])

    def why_not_ready(self, now=None):
        return None

    def notify(self, text):
        pass

    def take_control(self):
        pass

    def why_not_in_control(self):
        return None

    def is_simulator(self, level):
        return False

    def request_reset(self, level):
        pass


MODES = {
    "limp": {"damping": 2},
    "stand": {"keyframes": [{"pose": {"left": -2.2}, "seconds": 1}], "gains": {"kp": 100, "kd": 4}},
    "walk": {"policy": "own", "from": ["stand", "dance"], "blend_seconds": 0.4},
    "dance": {"policy": "elsewhere", "from": ["walk"], "blend_seconds": 0.4},
    "sit": {"keyframes": [{"pose": {"left": -3.5}, "seconds": 1}], "from": ["stand", "walk"], "then": "limp"},
}
LEADS_TO = {
    "limp": {"stand"},
    "stand": {"limp", "walk", "sit"},
    "walk": {"limp", "stand", "dance", "sit"},
    "dance": {"limp", "stand", "walk"},
    "sit": {"limp", "stand"},
}
WITH_MODES = ROBOT | {
    "actions.arm.gains": {"kp": 40, "kd": 1, "topic": "gains"},
    "actions.arm.safety": {"stop": "damp"},
    "modes": MODES,
}
LARGEST_KP_STEP = 20


class WorldWithModes(World):
    @initialize(delay=st.sampled_from([0, 2]), switches=st.integers(0, 3), data=st.data())
    def start(self, delay, switches, data):
        self.mode, self.last_kp, self.kept_kp = "limp", 0, 0
        description = two_joints(WITH_MODES | {"delay": delay} | self.changes(data))
        slower = WITH_MODES | {"rate_hz": 10, "delay": delay // 2, "actions.arm.gains.kp": 70}
        others = {"dance": other_policy(description, slower, Constant(-0.2, -0.5))}
        self.build(description, LoopOptions(arm=True, uses_modes=True), others)
        for name in ["stand", "walk", "dance"][:switches]:
            self.switch(name, 30)
            assert self.mode == name

    @rule(name=st.sampled_from(list(MODES)), ticks=st.sampled_from([0, 1, 3, 30]))
    def switch(self, name, ticks):
        refusal = self.loop.switch(name, self.now)
        assert refusal or self.machine.armed, "a switch was granted to a robot that is not armed"
        assert not (refusal and name == "limp" and self.machine.armed), "damping was refused"
        self.check()
        self.wait(ticks)

    def move_the_arm(self):
        if self.kept_kp:
            super().move_the_arm()
        else:
            self.arm = max(self.arm - PERIOD, min(self.arm, -3.9))

    def check(self, cleared=False):
        super().check(cleared)
        before, self.mode = self.mode, self.loop.progress()["mode"] or "limp"
        assert self.mode in {before, *LEADS_TO[before]}, "a switch took a way that is not stated"

    def send(self, setpoint):
        kp = setpoint[2]
        is_limp = self.machine.state not in DRIVING or self.machine.modes.current.name == "limp"
        assert not is_limp or kp == 0, "the arm was stiff when it should be limp"
        assert kp - self.last_kp <= LARGEST_KP_STEP, "the gains jumped"
        self.last_kp = kp
        if not self.lost:
            self.kept_kp = kp
        super().send(setpoint[:2])


POINTS_IN_A_PERIOD = 5
STREAM_LIMITS = [{}, {"safety.slew": {"left": 3}}, {"safety.max_acceleration": {"left": 40}}]


class Streamed:
    """For either world. A stop, and the first point after the arm was left alone, may be at its pose instead."""

    is_pulled = False

    def changes(self, data):
        limits = data.draw(st.sampled_from(STREAM_LIMITS))
        return {"actions.arm.stream_hz": POINTS_IN_A_PERIOD / PERIOD} | limits

    def pass_time_until(self, tick):
        while (due := self.machine.deadline()) < tick - 1e-6:
            self.now = due
            self.loop.watch(self.now)
            self.check()
        self.now = tick

    def check(self, cleared=False):
        super().check(cleared)
        assert self.state in DRIVING or not self.is_pulled, "the stop did not go at once"

    def send(self, setpoint):
        is_stiff = len(setpoint) == 2 or setpoint[2] > 0
        was_pulled, self.is_pulled = self.is_pulled, is_stiff and self.machine.state in DRIVING
        if was_pulled and self.is_pulled:
            self.check_step(setpoint[0])
        super().send(setpoint)

    def stream(self, setpoint):
        assert self.machine.state in DRIVING, "the series went on after the stop"
        if self.is_pulled:
            self.check_step(setpoint[0])
        self.move_to(setpoint[0])

    def check_step(self, point):
        assert abs(point - self.last_sent) <= LARGEST_STEP / POINTS_IN_A_PERIOD, "a point jumped"


class StreamedWorld(Streamed, World):
    pass


class StreamedWorldWithModes(Streamed, WorldWithModes):
    pass


def explore(world=World, **options):
    run_state_machine_as_test(world, settings=settings(max_examples=100, stateful_step_count=20, **options))


def test_every_stop_is_held_nothing_jumps_limits_hold_and_only_clear_opens_a_latch():
    explore()


def test_the_same_holds_with_switches_which_take_only_the_stated_ways():
    explore(WorldWithModes)


@pytest.mark.parametrize("world", [StreamedWorld, StreamedWorldWithModes])
def test_the_same_holds_for_a_stream_whose_stop_goes_at_once_and_whose_points_never_jump(world):
    explore(world)


def wrap(patch, kind, method, change):
    """`change` gets the real method, and then its arguments."""
    real = getattr(kind, method)
    patch.setattr(kind, method, lambda *arguments, **named: change(real, *arguments, **named))


def sent_once(due, hold, now):
    command = due(hold, now)
    hold.end()
    return command


def no_stop_after_an_episode(stop, machine, *arguments, **named):
    if not machine.armed:
        stop(machine, *arguments, **named)


def never_a_jump(examine, *arguments):
    return examine(*arguments)[0], None


def no_blend(change_hands, takeover, device, by_person, last):
    change_hands(takeover, device, by_person, last)
    if by_person:
        takeover._blend_from = None


def limits_only_at_the_start(inspect, loop, now):
    return loop.machine.state in (State.STARTING, State.HOMING) and inspect(loop, now)


def arms_from_a_latch(arm, machine, not_ready):
    machine.state = State.DISARMED
    arm(machine, not_ready)


WITHOUT = {
    "repeats": (StopHold, "due", sent_once, "stop was lost"),
    "the stop on leaving an episode": (StateMachine, "_stop", no_stop_after_an_episode, "stop was lost"),
    "the check for jumps": (JointTracker, "_examine", never_a_jump, "jumped"),
    "distrust of a jump that lasts": (JointTracker, "_note_lasting_jump", lambda *_: None, "jumped"),
    "blending in a takeover": (Takeover, "_change_hands", no_blend, "jumped"),
    "limits in a reset": (ControlLoop, "_inspect_between_episodes", limits_only_at_the_start, "hard limit"),
    "the latch": (StateMachine, "_arm", arms_from_a_latch, "latch opened"),
}


@pytest.mark.parametrize("guard", [*WITHOUT, "unwrapping"])
def test_the_property_fails_without_each_guard(guard, monkeypatch):
    if guard == "unwrapping":  # a wrap is still excused, and so taken as it comes
        monkeypatch.setattr("rtcontrol.sensing.joint_tracker.add", lambda reported, turns: reported)
        failure = "jumped"
    else:
        *target, failure = WITHOUT[guard]
        wrap(monkeypatch, *target)
    with pytest.raises(AssertionError, match=failure):
        explore(phases=[Phase.generate], report_multiple_bugs=False)


def series_goes_on(stop, transmitter, *arguments, **named):
    stream, transmitter.stream = transmitter.stream, None
    stop(transmitter, *arguments, **named)
    transmitter.stream = stream


def in_one_step(aim, stream, command, now):
    stream.rest_at(command)
    return command


STREAMED_WITHOUT = {
    "ending the series": (Transmitter, "stop", series_goes_on, "series went on"),
    "the series": (Stream, "aim", in_one_step, "point jumped"),
    "repeats": WITHOUT["repeats"],
    "the stop at once": (StateMachine, "_stop", no_stop_after_an_episode, "at once"),
}


@pytest.mark.parametrize("guard", STREAMED_WITHOUT)
def test_the_property_of_streams_fails_without_each_guard(guard, monkeypatch):
    *target, failure = STREAMED_WITHOUT[guard]
    wrap(monkeypatch, *target)
    with pytest.raises(AssertionError, match=failure):
        explore(StreamedWorld, phases=[Phase.generate], report_multiple_bugs=False)


def only_the_gains_blend(blend, handover, target, gains):
    return target, blend(handover, target, gains)[1]


def only_the_target_blends(blend, handover, target, gains):
    return blend(handover, target, gains)[0], gains


WITH_MODES_WITHOUT = {
    "blending the target": (Handover, "blend", only_the_gains_blend, "command jumped"),
    "blending the gains": (Handover, "blend", only_the_target_blends, "gains jumped"),
    "the stated ways": (ModeState, "refusal", lambda *_: None, "not stated"),
}


@pytest.mark.parametrize("guard", WITH_MODES_WITHOUT)
def test_the_property_of_switches_fails_without_each_guard(guard, monkeypatch):
    *target, failure = WITH_MODES_WITHOUT[guard]
    wrap(monkeypatch, *target)
    with pytest.raises(AssertionError, match=failure):
        explore(WorldWithModes, phases=[Phase.generate], report_multiple_bugs=False)
