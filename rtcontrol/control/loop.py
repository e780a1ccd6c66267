"""All that happens around ticks: arming, resets, faults and the end of a run. It does no I/O of its own."""

import math
from collections import deque
from collections.abc import Callable
from typing import Any

from rtcontrol.config.description import Description
from rtcontrol.control.options import LoopOptions
from rtcontrol.control.port import Port
from rtcontrol.control.recorder import Recorder
from rtcontrol.control.reset_sequence import ResetSequence
from rtcontrol.control.safety import Mode
from rtcontrol.control.step import Outcome
from rtcontrol.control.stepper import CodeFault, Fault, Stepper
from rtcontrol.policies.source import ActionSource
from rtcontrol.tasks.task import Task

MAX_FAULTS_IN_A_ROW = 10
"""Faults with no good step between them, after which clearing again is pointless."""
PAUSED = "paused"
_PATIENCE_SECONDS = 2.0
_REPEAT_A_POSE_SECONDS = 1.0
"""No longer: someone may move the stopped robot, and a controller that came back would throw it to the old pose."""


class ControlLoop:
    def __init__(
        self,
        description: Description,
        task: Task,
        policy: ActionSource,
        recorder: Recorder,
        options: LoopOptions,
        port: Port,
    ) -> None:
        self._description = description
        self._robot = description.robot
        self._policy = policy
        self._options = options
        self._port = port
        self._stepper = Stepper(description, task, policy, recorder, options, port.send)
        self.safety = self._stepper.safety
        self.readings = self._stepper.readings
        self.recorder = recorder
        self.warm = self._stepper.warm
        self.curriculum = self._stepper.curriculum
        self._levels = task.levels
        self.takeover = self._stepper.takeover
        self.listener = self._stepper.listener
        self.missed_deadlines = 0
        self._stops: deque[dict[str, Any]] = deque(maxlen=32)
        self.finished = False
        self.failure: str | None = None
        """Why the run cannot go on, if it cannot."""
        self._wants_arming = options.arm
        self._missed_in_a_row = self._faults_in_a_row = self._steps_at_fault = 0
        self._clear_at = self._next_stop = self._last_stop = math.inf
        self._next_arming = -math.inf
        self._waiting_since: float | None = None
        self._told = ""
        self._resetting = ResetSequence(description, self._stepper, port)
        self._pause = 0.0
        self._begin_after = self._begin_by = math.inf
        self._not_begun = ""

    @property
    def in_episode(self) -> bool:
        return self._stepper.in_episode

    def progress(self) -> dict[str, Any]:
        """For the run's summary."""
        progress: dict[str, Any] = {"stops": list(self._stops)} if self._stops else {}
        if self._levels and self._options.training:
            progress["level"] = self._levels[self.curriculum.top]
        if self._options.records:
            progress["episodes"] = self.recorder.kept_episodes
        elif self._robot.operator.can_drive:
            progress["taken_over"] = round(self.recorder.steps_by_person / max(1, self.recorder.steps), 4)
        if self._robot.reset.prompt:
            progress["prompt"] = self._resetting.question
        return progress

    def mark(self, outcome: Outcome) -> str | None:
        """End the episode with a person's verdict. Returns the reason for a refusal."""
        if not self.in_episode:
            return "no episode is under way"
        if outcome is Outcome.DISCARD and self._options.training and not self._options.records:
            return "the learner already has its steps, so it cannot be discarded"
        self._stepper.mark = outcome
        return None

    def tick(self, now: float, missed: int = 0) -> None:
        """`missed` ticks were skipped since the last one."""
        if not self.safety.armed:
            return
        try:
            if self._stepper.in_episode:
                self._count(missed)
            elif not self._begin(now):
                return
            ending = self._stepper.tick(now, after_gap=missed > 0)
        except Fault as fault:
            self.fault(str(fault), now)
            if isinstance(fault, CodeFault) and self._options.clear_faults and not self._options.training:
                # An evaluation that went on would report a score that means nothing.
                self.failure = str(fault)
            return
        if ending:
            if self._options.records:
                self._port.notify(f"episode {self.recorder.episodes} is over, as {ending}")
            if (
                self.recorder.steps == self._options.max_steps
                or self.recorder.kept_episodes == self._options.max_episodes
            ):
                self.finish()
            elif not self._reset(now) and not self._options.training:
                self.fault(ending, now)

    def watch(self, now: float) -> None:
        """What time alone can bring about. Call it at least once a period."""
        mode = self.safety.mode
        if self.safety.armed:
            self._watch_armed(now)
        elif mode is Mode.STOPPED:
            if self._next_stop <= now <= self._last_stop:  # repeated, in case one is lost or overtaken
                self._port.send(self.safety.stop())
                self._next_stop = now + self._robot.period
            if now >= self._clear_at and self.clear() is None:
                self._wants_arming = True
        elif self._wants_arming and now >= self._next_arming and not self.finished:
            self._arm_unasked(now)

    def arm(self, now: float) -> str | None:
        """Returns the reason for a refusal."""
        if self.safety.armed:
            return None
        refusal = (
            self._why_not_ready(now) if self.safety.mode is Mode.DISARMED else None
        ) or self.safety.arm()
        if refusal:
            return refusal
        self._wants_arming = False
        self._waiting_since = None
        self._told = ""
        self._stepper.inspect(now)
        self._port.notify("armed")
        self._reset(now, pause=0.0)
        return None

    def disarm(self, reason: str = "") -> None:
        was_armed = self.safety.armed
        self._wants_arming = False
        self._clear_at = math.inf
        self.safety.disarm(reason)
        if was_armed:
            self._halt()
            self._tell_of_stop(f"disarmed: {reason}" if reason else "disarmed")

    def fault(self, reason: str, now: float, by_operator: bool = False) -> None:
        if by_operator:
            self._clear_at = math.inf
        if self.safety.mode is not Mode.STOPPED or self._stepper.in_episode:
            was_driving = self.safety.armed or self._stepper.in_episode
            self.safety.fault(reason)
            self._stopped(now, was_driving, by_operator)

    def estop(self, pressed: bool, now: float) -> None:
        if pressed:
            self.fault("e-stop", now, by_operator=True)
        self.safety.estop(pressed)

    def clear(self) -> str | None:
        """Returns the reason for a refusal."""
        refusal = self.safety.clear()
        if not refusal:
            self._clear_at = self._next_stop = math.inf
        return refusal

    def reset_done(self, now: float) -> None:
        self._go_on_resetting(self._resetting.answered, now)

    def pause(self) -> str | None:
        """Returns the reason for a refusal."""
        if self.safety.mode is Mode.STOPPED:
            return f"the robot is stopped ({self.safety.reason})"
        self.disarm(PAUSED)
        return None

    def confirm(self, now: float) -> bool:
        """Answer the reset's prompt. False if there is none."""
        asked = self._resetting.question is not None
        self._go_on_resetting(self._resetting.confirmed, now)
        return asked

    def proceed(self, now: float) -> str | None:
        """After a prompt or a pause. Returns the reason for a refusal."""
        if self.confirm(now):
            return None
        is_paused = (self.safety.mode, self.safety.reason) == (Mode.DISARMED, PAUSED)
        return (
            self.arm(now)
            if is_paused or self.safety.mode is Mode.STOPPED
            else "no prompt waits, and the run is not paused"
        )

    def finish(self) -> None:
        """Stop the robot for good."""
        self.finished = True
        if self.safety.armed:
            self.safety.disarm("the run has ended")
            self._halt()

    def _halt(self) -> None:
        self._port.send(self.safety.stop())
        self._resetting.cancel()
        self._stepper.abandon()

    def _stopped(self, now: float, was_driving: bool, by_operator: bool) -> None:
        self._wants_arming = False
        if was_driving:  # a robot that we are not driving may be someone else's to command
            self._halt()
            self._next_stop = now + self._robot.period
            self._last_stop = (
                now + _REPEAT_A_POSE_SECONDS if self._description.stance.commands_poses else math.inf
            )
        self._tell_of_stop(f"stopped: {self.safety.reason}")
        if self._options.clear_faults and not by_operator:
            self._faults_in_a_row = (
                1 if self.recorder.steps > self._steps_at_fault else self._faults_in_a_row + 1
            )
            self._steps_at_fault = self.recorder.steps
            self._clear_at = now + self._robot.period
            if self._faults_in_a_row >= MAX_FAULTS_IN_A_ROW:
                self.failure = f"{MAX_FAULTS_IN_A_ROW} faults in a row. The last: {self.safety.reason}"
                self.finish()

    def _tell_of_stop(self, text: str) -> None:
        number = self._stops[-1]["number"] + 1 if self._stops else 1
        self._stops.append(
            {
                "session": self.recorder.session.id,
                "number": number,
                "step": self.recorder.steps,
                "reason": text,
            }
        )
        self._port.notify(text)

    def _count(self, missed: int) -> None:
        self.missed_deadlines += missed
        self._missed_in_a_row = self._missed_in_a_row + missed if missed else 0
        if self._missed_in_a_row > self._robot.safety.max_missed_deadlines:
            raise Fault(f"{self._missed_in_a_row} deadlines were missed in a row")

    def _reset(self, now: float, pause: float | None = None) -> bool:
        """Get ready for the next episode. False if the robot has no reset, and only gets a pause."""
        self._pause = self._robot.reset.pause_seconds if pause is None else pause
        if not self._options.shadow:
            self._resetting.start(
                now, self._options.training and not self._port.is_simulator(self.curriculum.level)
            )
        if not self._resetting:
            self._after_reset(now)
        return bool(self._resetting)

    def _after_reset(self, now: float) -> None:
        by_service = self._resetting.was_reset
        has_waited = by_service or self._resetting.was_still
        self._not_begun = "no tick came"
        self._begin_after = now + (0.0 if has_waited else self._pause)
        self._begin_by = self._begin_after + self._robot.reset.timeout_seconds
        if not by_service:
            self.safety.blend_in()  # it will start from wherever it is, perhaps in someone's hands

    def _go_on_resetting(self, event: Callable[[float], None], now: float) -> None:
        if self._resetting:
            try:
                event(now)
            except Fault as fault:
                self.fault(str(fault), now)
            if self.safety.armed and not self._resetting:
                self._after_reset(now)

    def _begin(self, now: float) -> bool:
        if self._resetting or self.readings.silence(now):
            return False
        problem = self._stepper.inspect(now)
        outside = self._description.soft_limits.violation(self.readings.values)
        if problem or (outside and (self._options.simulated or not self._options.training)):
            raise Fault(problem or outside)
        if outside:  # someone has to put it back, and needs time to let go
            self._not_begun = outside
            self._begin_after = now + self._robot.reset.pause_seconds
        if outside or now < self._begin_after:
            return False
        if self._options.records == "person" and not self.takeover.is_active(now):
            self._begin_by = now + self._robot.reset.timeout_seconds  # they may take their time
            return False
        self._missed_in_a_row = 0
        self._stepper.begin()
        return True

    def _watch_armed(self, now: float) -> None:
        if not self._stepper.in_episode:
            self._stepper.inspect(now)  # a reset moves the robot, and `hold` must not pull it back
            if self._resetting:
                self._go_on_resetting(self._resetting.watch, now)
            elif now > self._begin_by:
                self.fault(
                    f"the episode could not begin: {self.readings.silence(now) or self._not_begun}", now
                )
            return
        silence = self.readings.silence(now)
        pause = self._policy.why_not_ready(now)
        if silence:
            self.fault(silence, now)
        elif pause:
            self.disarm(pause)
            self._wants_arming = True
            self._told = pause

    def _why_not_ready(self, now: float) -> str | None:
        return (
            ("the run has ended" if self.finished else None)
            or self._policy.why_not_ready(now)
            or self.readings.silence(now)
            or (self.listener.problem() if self.listener else None)
            or (None if self._options.simulated else self._unsafe_start(now))
            or self._port.why_not_ready()
        )

    def _unsafe_start(self, now: float) -> str | None:
        return self._stepper.inspect(now) or self._description.stance.out_of_range(self.readings.values)

    def _arm_unasked(self, now: float) -> None:
        refusal = self.arm(now)
        if refusal is None:
            return
        self._next_arming = now + 0.05
        self.safety.disarm(refusal)
        if self._waiting_since is None:
            self._waiting_since = now
        # Most obstacles are only start-up, and are gone before they would be read.
        if refusal != self._told and now - self._waiting_since > _PATIENCE_SECONDS:
            self._told = refusal
            self._waiting_since = now
            self._port.notify(f"not armed: {refusal}")
