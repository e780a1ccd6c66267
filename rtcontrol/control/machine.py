"""The state machine. Events and the time go in; the state, and what to send, come out. It does no I/O.

Every change of state passes through `_enter`, which starts a stop whenever the robot ceases to be driven or armed.
docs/safety.md has the diagram.
"""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from rtcontrol.actions.modes import RobotMode
from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector, all_finite
from rtcontrol.control import events
from rtcontrol.control.limiter import Limiter
from rtcontrol.control.mode_state import ModeState
from rtcontrol.control.options import LoopOptions
from rtcontrol.control.states import ARMED, DRIVING, IN_EPISODE, LATCHED, Mode, State
from rtcontrol.control.stop_hold import HOLD_SECONDS, StopHold
from rtcontrol.control.transmitter import Transmitter

RUN_ENDED = "the run has ended"
_FIRST_REASON_TO_WAIT = {
    State.SERVICE: "the reset service did not answer",
    State.STILLNESS: "the robot was not still for long enough",
}


@dataclass(slots=True)
class Output:
    command: Vector | None = None
    """A new command, or a stop."""
    setpoint: Vector | None = None
    """To be sent now. Without a `command`, it is only for the topics that are served between ticks."""
    refusal: str | None = None
    """Why a request was not granted."""


class StateMachine:
    def __init__(
        self,
        description: Description,
        options: LoopOptions,
        reckon: Callable[[float], dict[int, float]] = lambda now: {},
    ) -> None:
        """`reckon` tells where the joints without a good reading may be at a time, by their places in a command."""
        self._reckon = reckon
        self._description = description
        self._options = options
        self._reset = description.robot.reset
        self._stance = description.stance
        self.modes = ModeState(description) if description.modes and options.uses_modes else None
        limits = description.command_limits
        self.limiter = Limiter(
            replace(limits, blend_ticks=0) if self.modes else limits
        )  # modes blend by themselves
        self.transmitter = Transmitter(description)
        self._stream = self.transmitter.stream
        self._holds = np.isnan(description.command_limits.stop)
        self.hold = StopHold(description.robot.period, self.transmitter.hold_seconds)
        self.state = State.ARMING if options.arm else State.DISARMED
        self.reason = ""
        self.estop_pressed = False
        self.by_operator = False
        """Whether a person asked for the present latch."""
        self.finished = False
        self.standing_still = self.limiter.stop_command
        """As an absolute target, from the last good readings."""
        self.now = 0.0
        """The time of the last event."""
        self._output = Output()
        self._measured_at = -math.inf
        self._readings: Vector | None = None
        self._ending: str | None = None
        """Why the last episode ended, or None if there was none since arming."""
        self._stages: deque[State] = deque()
        self.by_simulator = False
        """Whether a simulator of ours does the latest reset."""
        self._is_put_back = False
        """Whether this reset's service leaves the robot at its start, with no hand coming after it."""
        self._pause_seconds = 0.0
        self._waiting_for = ""
        self._ready_at = -math.inf
        self._give_up_at = math.inf

    @property
    def armed(self) -> bool:
        return self.state in ARMED

    @property
    def mode(self) -> Mode:
        if self.state in ARMED:
            return Mode.BLENDING if self.limiter.is_blending or self.state is State.BLENDING else Mode.RUNNING
        return Mode.STOPPED if self.state in LATCHED else Mode.DISARMED

    @property
    def stop_command(self) -> Vector:
        """What a stop would send now."""
        stop = self.limiter.stop_command
        return np.where(self._holds, self._stream.instead_of(stop), stop) if self._stream else stop

    @property
    def commanded(self) -> Vector:
        """Where the robot has last been told to be, which in a stream may be short of the last command."""
        return self._stream.point if self._stream else self.limiter.last_command

    @property
    def blended_to(self) -> Vector:
        """The target that the blend has come to."""
        return self.modes.last_target if self.modes else self.limiter.blended_to

    def deadline(self) -> float:
        """When something is next to be sent, even if nothing happens."""
        return min(self.hold.deadline(), self._stream.deadline) if self._stream else self.hold.deadline()

    def update(self, event: events.Event, now: float) -> Output:
        self.now = now
        self._output = Output()
        state = self.state
        match event:
            case events.Measured() if state in ARMED:
                self._measure(event.readings)
            case events.Drive() if state in DRIVING:
                self._drive(event)
            case events.BetweenTicks():
                has_new_readings = self.transmitter.read(event.readings, event.read_at)
                if self.transmitter.step(now) or has_new_readings:
                    self._output.setpoint = self.transmitter.setpoint(now)
            case events.Time():
                self._pass_time()
            case events.Latch():
                self._latch(event.reason, event.by_operator, event.held_seconds)
            case events.Estop():
                self.estop_pressed = event.pressed
                if event.pressed:
                    self._latch("e-stop", by_operator=True)
            case events.Clear():
                self._clear(State.DISARMED)
            case events.Arm() if state not in ARMED:
                self._arm(event.not_ready)
            case events.Disarm() if state in LATCHED:
                self._enter(State.STOPPED, self.reason)
            case events.Disarm():
                self._enter(State.DISARMED, event.reason)
            case events.Pause() if state in LATCHED:
                self._output.refusal = f"the robot is stopped ({self.reason})"
            case events.Pause():
                self._enter(State.PAUSED, "paused")
            case events.Suspend() if state in ARMED:
                self._enter(State.ARMING, event.reason)
            case events.Finish():
                self.finished = True
                if state in ARMED:
                    self._enter(State.DISARMED, RUN_ENDED)
            case events.EndEpisode() if state in IN_EPISODE:
                self._ending = event.reason
                self._enter(State.IDLE)
            case events.Reset() if state is State.IDLE:
                self._start_reset(event.by_simulator)
            case events.Waiting() if state in ARMED and state not in IN_EPISODE:
                self._wait(event)
            case events.Done() if state is event.stage and now >= self._ready_at:
                self._end_stage()
            case events.ChangeOfHands() if state is State.BLENDING:
                self._blend_anew()
            case events.Switch():
                self._output.refusal = self._switch(event)
            case events.ModeEnded() if state in IN_EPISODE and self.modes:
                if following := self.modes.current.settings.then:
                    self._change_mode(self.modes, self.modes.table.by_name[following])
        return self._output

    def _enter(self, state: State, reason: str = "", held_seconds: float = 0.0) -> None:
        before = self.state
        self.state = state
        self.reason = reason
        self._waiting_for = _FIRST_REASON_TO_WAIT.get(state, "no tick came")
        self._ready_at = self.now
        has_time_limit = state in ARMED and state not in (*IN_EPISODE, State.PROMPT, State.HOLDING)
        self._give_up_at = self.now + self._reset.timeout_seconds if has_time_limit else math.inf
        if before in DRIVING and state not in DRIVING:
            self._allow_for_unseen_motion()
            self._stop(held_seconds, stays_home=before is State.HOMING and state in ARMED)
        elif before in ARMED and state not in ARMED and self._knows_where_to_stop():
            if self.hold.is_holding(self.now):
                self._keep_the_stop_where_unseen()
            self._stop(held_seconds)

    def _allow_for_unseen_motion(self) -> None:
        """A joint goes on towards its command while it is not read. To hold its old pose would throw it back."""
        if reckoned := self._reckon(self.now):
            pose = self.limiter.stop_command.copy()
            for place, position in reckoned.items():
                pose[place] = np.clip(position, *sorted((pose[place], self.commanded[place])))
            self.limiter.hold_at(pose)

    def _keep_the_stop_where_unseen(self) -> None:
        """A joint may have reached the stop that is still being held since it was last read."""
        if places := list(self._reckon(self.now)):
            pose = self.limiter.stop_command.copy()
            pose[places] = self.commanded[places]
            self.limiter.hold_at(pose)

    def _knows_where_to_stop(self) -> bool:
        """A robot that was not being driven has had its stop. A pose that it has since left would throw it."""
        return not self._stance.stop_pulls or self.now - self._measured_at <= HOLD_SECONDS

    def _stop(self, held_seconds: float, stays_home: bool = False) -> None:
        command = self.stop_command
        if stays_home:  # a stated stop would take the joints away from home again
            command = self._stance.command(self.commanded, command)
        self.limiter.last_command = command
        is_endless = self.state in LATCHED and not self._stance.commands_poses
        self.hold.start(command, self.now - held_seconds, is_endless)
        self.transmitter.stop(command, self.now - held_seconds, stays_stiff=stays_home)
        self._repeat_stop()

    def _repeat_stop(self) -> None:
        self._output.command = self.hold.due(self.now)
        if self._output.command is not None:
            self._output.setpoint = self.transmitter.setpoint(self.now)

    def _measure(self, readings: Vector) -> None:
        if self._stance.reads_pose:
            pose = self._stance.target(readings, self.standing_still)
            if not all_finite(pose):
                return
            self.standing_still = pose
            if self._stance.holds:
                self.limiter.hold_at(pose)
        self._measured_at = self.now
        self._readings = readings

    def _drive(self, event: events.Drive) -> None:
        target = event.target
        gains = event.gains
        if self.modes:
            target, gains = self.modes.drive(target, gains)
            if self.state is State.BLENDING and self.modes.handover.is_over:
                self._enter(State.RUNNING)
        elif self.state is State.BLENDING:
            target = self.limiter.blend(target)
            if not self.limiter.is_blending:
                self._enter(State.RUNNING)
        command = self._description.actions.command(target, event.readings)
        if all_finite(command):
            self.hold.end()
            command = self._output.command = self.limiter.limit(command)
            self._output.setpoint = self.transmitter.drive(command, gains, event.readings, self.now)
        else:
            self._latch("the command is NaN or infinite")

    def _blend_anew(self) -> None:
        """From the pose that was last commanded and from no speed or effort, once the new hands' action is due."""
        start = self._stance.resting(self.blended_to, self.limiter.last_command, self.standing_still)
        queued = max(0, self._description.robot.delay - 1)
        (self.modes or self.limiter).blend_anew(start, queued)

    def _pass_time(self) -> None:
        self._repeat_stop()
        if self.now > self._give_up_at:
            self._latch(f"the episode could not begin: {self._waiting_for}")
        elif self.state is State.HOLDING and not self.hold.is_holding(self.now):
            self._next_stage()
        elif self.state is State.RECOVERING and self.now >= self._ready_at:
            self._clear(State.ARMING)

    def _latch(self, reason: str, by_operator: bool = False, held_seconds: float = 0.0) -> None:
        if self.state in LATCHED:
            if by_operator:
                self.by_operator = True
                self._enter(State.STOPPED, self.reason)  # the first cause is the one worth knowing
            return
        self.by_operator = by_operator
        recovers = self._options.clear_faults and not by_operator
        self._enter(State.RECOVERING if recovers else State.STOPPED, reason, held_seconds)
        self._ready_at = self.now + self._description.robot.period

    def _clear(self, following: State) -> None:
        if self.estop_pressed:
            self._output.refusal = "the e-stop is still pressed: release it, by publishing false on its topic"
        elif self.state in LATCHED:
            self.hold.is_endless = False
            self._enter(following)

    def _arm(self, not_ready: str | None) -> None:
        if self.state in LATCHED:
            self._output.refusal = f"the robot is stopped ({self.reason}): run `rtcontrol clear` first"
        elif refusal := (RUN_ENDED if self.finished else not_ready):
            self._output.refusal = refusal
            if self.state is State.ARMING:
                self.reason = refusal
        else:
            self._ending = None
            self.limiter.blend_in()
            if self.modes:
                self.modes.restart(by_simulator=False)
            self._enter(State.IDLE)

    def _switch(self, event: events.Switch) -> str | None:
        modes = self.modes
        if modes is None:
            return "this run has no modes"
        if self.state in LATCHED:
            return f"the robot is stopped ({self.reason}): run `rtcontrol clear` and `rtcontrol arm` first"
        if self.state not in ARMED:
            return "the robot is not armed: run `rtcontrol arm` first"
        if event.name == modes.current.name:  # a repeated request must not start it anew
            return None
        if refusal := modes.refusal(event.name):
            return refusal
        mode = modes.table.by_name[event.name]
        if event.not_ready and not mode.is_damping:
            return event.not_ready
        if self.state in IN_EPISODE:
            self._change_mode(modes, mode)
        else:
            modes.choose(mode)
        return None

    def _change_mode(self, modes: ModeState, mode: RobotMode) -> None:
        if modes.current.is_damping:  # a limp robot is wherever it has sunk to
            self._anchor()
        modes.switch(mode, self.standing_still, self.limiter.last_command)
        self._enter(State.BLENDING)

    def _start_reset(self, by_simulator: bool) -> None:
        self.by_simulator = by_simulator and not self._options.shadow
        if self.modes and self.by_simulator:
            self.modes.restart(by_simulator=True)
        self._stages.clear()
        if self.by_simulator:
            self._stages.append(State.SERVICE)
        elif self._ending and (not self._options.training or self._options.records == "excitation"):
            # A deployed robot is never reset unasked, nor are test motions that met a limit tried again.
            self._latch(self._ending)
            return
        elif self._options.training and not self._options.shadow:
            stated = {
                State.HOMING: self._reset.home,
                State.HOLDING: self._reset.service,
                State.SERVICE: self._reset.service,
                State.PROMPT: self._reset.prompt,
                State.STILLNESS: self._reset.still,
            }
            self._stages.extend(stage for stage, setting in stated.items() if setting)
        self._is_put_back = State.SERVICE in self._stages and State.PROMPT not in self._stages
        has_waited = self._is_put_back or State.STILLNESS in self._stages
        self._pause_seconds = self._reset.pause_seconds if self._ending and not has_waited else 0.0
        self._next_stage()

    def _wait(self, event: events.Waiting) -> None:
        self._waiting_for = event.reason
        self._ready_at = max(self._ready_at, self.now + event.quiet_seconds)
        if event.for_a_person:
            self._give_up_at = self.now + self._reset.timeout_seconds

    def _end_stage(self) -> None:
        if self.state is State.STARTING:
            self._anchor()
            if self.modes:
                self.modes.begin(self.standing_still)
            self._enter(State.BLENDING if self.modes or self.limiter.is_blending else State.RUNNING)
        elif self.state in (State.HOMING, State.SERVICE, State.PROMPT, State.STILLNESS):
            self._next_stage()

    def _next_stage(self) -> None:
        stage = self._stages.popleft() if self._stages else State.STARTING
        self._enter(stage)
        if stage is State.HOMING:
            self._anchor()
        elif stage is State.HOLDING and not self.hold.is_holding(self.now):
            self._next_stage()
        elif stage is State.SERVICE:
            self.hold.end()  # or a simulator would be pulled from its new pose to the old one
        elif stage is State.STILLNESS:
            assert self._reset.still
            self._ready_at += self._reset.still.seconds
        elif stage is State.STARTING:
            self._ready_at += self._pause_seconds
            self._give_up_at += self._pause_seconds
            if not self._is_put_back:
                self.limiter.blend_in()  # it will start from wherever it is, perhaps in someone's hands

    def _anchor(self) -> None:
        # While a stop is held, a gripper may still be on its way there.
        seen = None if self.hold.is_holding(self.now) else self._readings
        target = self.standing_still = self._stance.as_left(
            self.standing_still, self.limiter.last_command, seen
        )
        self.limiter.start_from(target, self._stance.command(target, self.limiter.stop_command))
        self.transmitter.start_from(self.limiter.last_command)
