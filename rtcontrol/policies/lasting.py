"""Actions that last for several ticks, until the task calls them done or their time is up."""

from dataclasses import replace

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector, Vector32
from rtcontrol.policies.action_source import ActionSource, Proposal, Situation, SourceWrapper
from rtcontrol.tasks.guard import GuardedTask
from rtcontrol.tasks.task import State


class LastingActions(SourceWrapper):
    def __init__(self, inner: ActionSource, description: Description, task: GuardedTask) -> None:
        super().__init__(inner)
        self._actions = description.actions
        self._most_ticks = description.robot.max_action_ticks
        self._task = task
        self._standing_still = np.zeros(description.actions.command_size)
        self._chosen: Proposal | None = None
        self._ticks = 0

    def reset(self, standing_still: Vector) -> None:
        super().reset(standing_still)
        self._standing_still = standing_still
        self._chosen = None

    def goes_on(self, sensors: State) -> bool:
        """Whether the last action lasts for the tick that has these readings too."""
        if self._chosen is None or self._ticks >= self._most_ticks:
            return False
        target = self._actions.target(self._chosen.action, self._standing_still)
        return not self._task.action_done(target, self._ticks, sensors)

    def propose(self, situation: Situation) -> Proposal:
        if self._chosen and self.goes_on(situation.sensors):
            self._ticks += 1
            return replace(self._chosen, is_repeat=True)
        self._chosen = self._inner.propose(situation)
        self._ticks = 1
        return self._chosen

    def amend(self, action: Vector32) -> None:
        super().amend(action)
        if self._chosen:
            self._chosen = replace(self._chosen, action=action, extras=None)

    def interrupt(self) -> None:
        super().interrupt()
        self._chosen = None
