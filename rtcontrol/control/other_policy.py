"""Running a policy whose joints, gains and rate are not those of the robot file."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector
from rtcontrol.control import events
from rtcontrol.control.limiter import Limiter
from rtcontrol.control.machine import Output, StateMachine
from rtcontrol.control.states import State
from rtcontrol.control.stepper import Submit
from rtcontrol.policies.runtime import PolicyRuntime
from rtcontrol.tasks.task import Task


class OtherPolicy(NamedTuple):
    description: Description
    """As `config.other_policies.as_a_mode` gives it."""
    task: Task
    runtime: PolicyRuntime


class MachineView:
    """The state machine as such a policy's stepper sees it: with its own joints only, and in its own order."""

    def __init__(self, own: Description, robot: Description, machine: StateMachine, submit: Submit) -> None:
        self._machine = machine
        self._submit = submit
        self._places = np.array([robot.actions.joints.index(joint) for joint in own.actions.joints])
        self._efforts = own.actions.places(lambda part: bool(part.pd_gains))
        self.limiter = Limiter(replace(own.command_limits, inertia=None))
        """It has the policy's own range and slew. The state machine's limits, and smoothing, come after that."""
        self._gains = None
        if robot.actions.gains is not None and own.actions.gains is not None:
            self._gains = robot.actions.gains.copy()
            self._gains.reshape(2, -1)[:, self._places] = own.actions.gains.reshape(2, -1)
        self._target = machine.standing_still

    @property
    def state(self) -> State:
        return self._machine.state

    @property
    def armed(self) -> bool:
        return self._machine.armed

    @property
    def reason(self) -> str:
        return self._machine.reason

    @property
    def standing_still(self) -> Vector:
        return self._machine.standing_still[self._places]

    @property
    def commanded(self) -> Vector:
        return self._machine.commanded[self._places]

    @property
    def blended_to(self) -> Vector:
        return self._machine.blended_to[self._places]

    def update(self, event: events.Event, now: float) -> Output:
        return self._machine.update(event, now)

    def begin(self, at_rest: Vector) -> None:
        """The joints that the policy does not move will stay where they are."""
        self._target = at_rest
        self.limiter.last_command = self._machine.limiter.last_command[self._places]

    def submit(self, event: events.Event, now: float) -> Output:
        if not isinstance(event, events.Drive):
            return self._submit(event, now)
        within = self.limiter.limit(event.target)
        within[self._efforts] = event.target[self._efforts]  # there the range is the effort's
        self._target = self._target.copy()
        self._target[self._places] = np.where(np.isfinite(event.target), within, event.target)
        return self.repeat(event.readings, now)

    def repeat(self, readings: Vector, now: float) -> Output:
        """Drive to the last target again, as a slower policy does between its own ticks."""
        if self._submit(events.Drive(self._target, readings, self._gains), now).command is None:
            return Output()
        self.limiter.last_command = self._machine.limiter.last_command[self._places]
        return Output(self.limiter.last_command)
