"""The control loop of `record --listen`, fed from a recording and run on the recording's clock."""

from collections.abc import Callable

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.schema import Sensor
from rtcontrol.config.values import Vector
from rtcontrol.control import events
from rtcontrol.control.loop import ControlLoop
from rtcontrol.control.options import LoopOptions
from rtcontrol.control.recorder import Recorder
from rtcontrol.control.states import LATCHED
from rtcontrol.control.step import Records, Session
from rtcontrol.errors import UserError
from rtcontrol.policies.listener import CommandListener
from rtcontrol.policies.runtime import NoPolicy
from rtcontrol.runs.datasets.blocks import BLOCK_BYTES
from rtcontrol.runs.datasets.delay import DelayShift
from rtcontrol.tasks.task import Task


def must_be_recorded(sensor: Sensor) -> bool:
    """A task would draw a goal that the recorded robot knew nothing of."""
    return not sensor.kind.optional or sensor.type == "Goal"


class NoRobot:
    """The port of a loop whose commands go nowhere."""

    def send(self, setpoint: Vector) -> None:
        pass

    def stream(self, setpoint: Vector) -> None:
        pass

    def notify(self, text: str) -> None:
        pass

    def why_not_ready(self) -> str | None:
        return None

    def take_control(self) -> None:
        pass

    def why_not_in_control(self) -> str | None:
        return None

    def is_simulator(self, level: int) -> bool:
        return False

    def request_reset(self, level: int) -> None:
        pass


class Playback:
    """Give `loop.readings` and `listener` what was recorded, call `tick`, and `take` the steps.

    What would stop a robot only ends the episode here, and the next begins as soon as one can.
    """

    def __init__(self, description: Description, task: Task, time_limit: bool, task_advice: str = "") -> None:
        """`task_advice` is for when the task fails."""
        self._task_advice = task_advice
        robot = description.robot
        self.session = Session.begin(description, 0, "data")
        self._description = description.changed(
            {
                "delay": 0,
                "action_history": robot.past_actions,
                "safety.blend_seconds": 0,
                "reset.pause_seconds": 0,
            }
        )
        self._task = task
        self._options = LoopOptions(
            training=True, time_limit=time_limit, records="controller", shadow=True, clear_faults=True
        )
        self._shift = DelayShift(description.spaces, self._keep)
        self._recorder = Recorder(self.session, 0, self._hear)
        self._block = bytearray()
        self._steps = 0
        self._learnable = 0
        self._stops = 0
        self._first_stop = ""
        self._refusals = 0
        self._refusal = ""
        self.restart()

    def restart(self) -> None:
        """Forget all that was heard, as for another recording. Call `cut` first."""
        description = self._description
        policy = NoPolicy(description.actions.size)
        self.loop = ControlLoop(description, self._task, policy, self._recorder, self._options, NoRobot())
        assert self.loop.sources.listener
        self.listener: CommandListener = self.loop.sources.listener
        self.has_terminated = False
        """Whether the newest step was its episode's own end."""

    def tick(self, now: float, missed: int, place: Callable[[], str]) -> None:
        """`place` says where in the recording this is, for messages."""
        loop = self.loop
        if loop.machine.state in LATCHED:
            loop.submit(events.Clear(), now)
        if refusal := loop.arm(now):
            self._refusals += 1
            self._refusal = refusal
            return
        loop.tick(now, missed)
        if loop.failure:
            raise UserError(f"{place()}: {loop.failure}. {self._task_advice}".removesuffix(". "))
        if loop.machine.state in LATCHED:
            self.note_stop(f"{place()}: {loop.machine.reason}")

    def cut(self, now: float) -> None:
        """End the episode at its last tick, if one is under way."""
        self.loop.submit(events.Disarm("the recording has a gap"), now)

    def note_stop(self, reason: str) -> None:
        self._stops += 1
        self._first_stop = self._first_stop or reason

    @property
    def has_a_block(self) -> bool:
        return len(self._block) >= BLOCK_BYTES

    def take(self) -> Records:
        records = np.frombuffer(self._block, self.session.dtype)
        self._block = bytearray()
        return records

    def report(self, source: object, notify: Callable[[str], None], advice: str) -> None:
        """Tell of what was lost, once all is read. Raises UserError, with `advice`, if that is everything."""
        beyond = (
            "a tick was missed, or no action gives the command: it is outside the action's range, or moves "
            "faster than `smoothing_seconds` or the step of a `relative` action or a tool allows"
        )
        if not self._learnable:
            reason = f"in each, {beyond}" if self._steps else self._why_no_episode()
            raise UserError(f"{source} holds no step that can be learned from: {reason}. {advice}")
        if self._stops:
            notify(f"episodes cut short: {self._stops:,}. The first is in {self._first_stop}")
        if self._refusals > self._description.robot.rate_hz:  # any recording takes a moment to get going
            notify(
                f"{source}: no episode could begin at {self._refusals:,} ticks. At the last, {self._refusal}"
            )
        if lost := self._steps - self._learnable:
            notify(f"{source}: {lost:,} of {self._steps:,} steps are not learned from, since {beyond}")

    def _why_no_episode(self) -> str:
        readings = self.loop.readings
        return (
            self._first_stop
            or self._refusal
            or (readings.silence(0.0) if readings.awaits_first_readings() else None)
            or self._description.soft_limits.violation(readings.values)
            or "it has no two ticks in a row with readings and commands"
        )

    def _hear(self, record: bytes) -> None:
        step = np.frombuffer(bytearray(record), self.session.dtype)
        had_terminated = self.has_terminated
        self.has_terminated = bool(step["terminated"][0])
        # Nothing resets a recorded robot, so one that stays at its goal would succeed again at every tick.
        if not (had_terminated and self.has_terminated):
            self._shift.add(step)

    def _keep(self, step: Records) -> None:
        self._block += step.tobytes()
        self._steps += 1
        self._learnable += bool(step["learnable"][0])
