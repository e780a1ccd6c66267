"""Between episodes: what the readings say of the present stage of a reset, as events for the state machine."""

import math

from rtcontrol.config.description import Description
from rtcontrol.control import events
from rtcontrol.control.machine import StateMachine
from rtcontrol.control.options import LoopOptions
from rtcontrol.control.states import State
from rtcontrol.faults import Fault
from rtcontrol.policies.operator_input import OperatorInput
from rtcontrol.sensing.readings import Readings


class ResetWatch:
    """Each method needs readings that have passed inspection, and may raise Fault."""

    def __init__(
        self,
        description: Description,
        machine: StateMachine,
        readings: Readings,
        operator: OperatorInput | None,
        options: LoopOptions,
    ) -> None:
        self._description = description
        self._machine = machine
        self._readings = readings
        self._operator = operator
        self._options = options
        self.restart(-math.inf)

    def restart(self, now: float) -> None:
        """A stage begins."""
        home = self._description.reset.home
        self._earlier = self._readings.values.copy()
        self._waypoint = home.start(self._earlier) if home else self._earlier
        self._standing_still = self._machine.standing_still
        self._moved_at = now
        self._has_driven = False
        # One who is being recorded has not yet let go of the last episode.
        self._is_still_held = self._options.records == "person"

    def homing(self, now: float) -> list[events.Event]:
        description = self._description
        home = description.reset.home
        assert home
        values = self._readings.values
        if problem := description.stance.following_error(values, self._machine.commanded):
            raise Fault(problem)
        is_held = self._person_drives(now)
        self._is_still_held &= is_held
        if is_held and not self._is_still_held:
            raise Fault("a person took over on the way home")
        away = home.away(values)
        if away is None and home.is_choice.any() and not self._has_driven:
            away = "the gripper has not been told its home"  # it may be there only because its stop is so new
        if away is None:
            return [events.Done(State.HOMING)]
        period = description.robot.period
        if now - self._moved_at < period:  # no oftener, since the slew limit counts in ticks
            return [events.Waiting(away)]
        self._waypoint = home.advance(self._waypoint, min(now - self._moved_at, 2 * period))
        self._moved_at = now
        self._has_driven = True
        target = home.target(self._waypoint, values, self._standing_still)
        return [events.Waiting(away), events.Drive(target, values)]

    def stillness(self) -> events.Event:
        still = self._description.robot.reset.still
        assert still
        values = self._readings.values
        if motion := self._description.reset.motion(values, self._earlier):
            self._earlier = values.copy()
            return events.Waiting(motion, still.seconds)
        return events.Done(State.STILLNESS)

    def starting(self, now: float) -> events.Event:
        options = self._options
        if outside := self._description.soft_limits.violation(self._readings.values) or self._tool_astray():
            if options.simulated or not options.training:
                raise Fault(outside)
            # Someone has to put it back, and needs time to let go.
            return events.Waiting(outside, self._description.robot.reset.pause_seconds)
        goal = self._description.robot.goal_sensor
        # A goal of our own drawing would not be the simulator's, nor the one that another controller heads for.
        if (
            goal
            and (options.simulated or options.records == "controller")
            and not self._readings.is_current(goal)
        ):
            return events.Waiting(f"no goal has come on {self._description.robot.sensors[goal].topic}")
        if options.records == "person" and not self._person_drives(now):
            return events.Waiting("no one took the controls", for_a_person=True)
        return events.Done(State.STARTING)

    def _tool_astray(self) -> str | None:
        if self._options.simulated or self._machine.modes:
            return None
        return self._description.actions.far_from_a_box(self._readings.values)

    def _person_drives(self, now: float) -> bool:
        return self._operator is not None and self._operator.device(now) is not None
