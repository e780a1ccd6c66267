"""What happens between two episodes: a move home, the reset service, a prompt, and a wait for stillness."""

import math
from collections import deque
from collections.abc import Callable
from enum import Enum

from rtcontrol.config.description import Description
from rtcontrol.control.port import Port
from rtcontrol.control.stepper import Fault, Stepper


class _Stage(Enum):
    HOME, SERVICE, PROMPT, STILL = range(4)


class ResetSequence:
    def __init__(self, description: Description, stepper: Stepper, port: Port) -> None:
        self._description = description
        self._settings = description.robot.reset
        self._plan = description.reset
        self._stepper = stepper
        self._safety = stepper.safety
        self._readings = stepper.readings
        self._port = port
        self._stages: deque[_Stage] = deque()
        self._work: dict[_Stage, Callable[[float], None]] = {
            _Stage.HOME: self._go_home,
            _Stage.STILL: self._await_stillness,
        }
        self._give_up_at = math.inf
        self._delay = ""
        self.was_reset = self.was_still = False
        """Whether a service put the robot back and no hand came after it, and whether it was seen to be still."""

    def __bool__(self) -> bool:
        return bool(self._stages)

    @property
    def question(self) -> str | None:
        return self._settings.prompt if self._is_at(_Stage.PROMPT) else None

    def start(self, now: float, on_hardware: bool) -> None:
        """Only the service is for a simulator of our own, or a robot that does not train."""
        stated = self._settings.home, True, self._settings.prompt, self._settings.still
        wanted = [stage for stage, value in zip(_Stage, stated, strict=True) if value]
        self._stages = deque(wanted if on_hardware else [_Stage.SERVICE])
        self.was_reset = self.was_still = False
        self._enter(now)

    def cancel(self) -> None:
        self._stages.clear()

    def answered(self, now: float) -> None:
        if self._is_at(_Stage.SERVICE):
            self.was_reset = True
            self._readings.forget(now)
            self._next(now)

    def confirmed(self, now: float) -> None:
        if self._is_at(_Stage.PROMPT):
            self.was_reset = False
            self._next(now)

    def watch(self, now: float) -> None:
        """Raises Fault."""
        if work := self._work.get(self._stages[0]):
            work(now)
        if self._stages and now > self._give_up_at:
            raise Fault(f"the episode could not begin: {self._delay}")

    def _is_at(self, stage: _Stage) -> bool:
        return bool(self._stages) and self._stages[0] is stage

    def _next(self, now: float) -> None:
        self._stages.popleft()
        self._enter(now)

    def _enter(self, now: float) -> None:
        self._give_up_at = now + self._settings.timeout_seconds
        self._since = now
        self._earlier = self._readings.values.copy()
        if self._is_at(_Stage.HOME):
            assert self._plan.home
            # One who is being recorded has not yet let go of the last episode.
            self._still_holding = self._stepper.records_a_person
            self._standing_still = self._stepper.anchor()
            self._waypoint = self._plan.home.start(self._earlier)
        elif self._is_at(_Stage.SERVICE):
            self._delay = "the reset service did not answer"
            if not self._port.request_reset(self._stepper.curriculum.level):
                self._next(now)
        elif self._is_at(_Stage.PROMPT):
            self._give_up_at = math.inf  # they may take their time
            self._port.notify(f"{self._settings.prompt}\nThen press Enter, or run `rtcontrol proceed`")

    def _go_home(self, now: float) -> None:
        home = self._plan.home
        values = self._readings.values
        period = self._description.robot.period
        assert home
        if problem := self._stepper.inspect(now) or self._description.stance.following_error(
            values, self._safety.last_command
        ):
            raise Fault(problem)
        is_overruled = self._stepper.is_overruled(now)
        self._still_holding &= is_overruled
        if is_overruled and not self._still_holding:
            raise Fault("a person took over on the way home")
        away = home.away(values)
        if away is None:
            # Not the whole stop: a stated one would take the joints away from home again.
            command = self._description.stance.command(self._safety.last_command, self._safety.stop_command)
            self._safety.last_command = command
            self._port.send(command)
            self._next(now)
        elif now - self._since >= period:  # no oftener, since the slew limit counts in ticks
            self._waypoint = home.advance(self._waypoint, min(now - self._since, 2 * period))
            self._since = now
            self._delay = away
            self._stepper.drive(home.target(self._waypoint, values, self._standing_still), values)

    def _await_stillness(self, now: float) -> None:
        assert self._settings.still
        values = self._readings.values
        if delay := self._readings.silence(now) or self._plan.motion(values, self._earlier):
            self._delay = delay
            self._since = now
            self._earlier = values.copy()
        elif now - self._since >= self._settings.still.seconds:
            self.was_still = True
            self._next(now)
