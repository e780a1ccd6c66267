"""Another controller's commands, as the actions of the steps that we record."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from rtcontrol.actions.action_map import ActionMap
from rtcontrol.config.values import Indices, Vector, all_finite
from rtcontrol.control.step import Step

_TOLERANCE = 1e-3


class CommandListener:
    def __init__(self, actions: ActionMap) -> None:
        self._actions = actions
        self._commands: deque[tuple[float, Vector]] = deque(
            [(-np.inf, np.full(actions.command_size, np.nan))], 4096
        )

    def hear(self, places: Indices, values: Sequence[float], now: float) -> None:
        command = self._commands[-1][1].copy()
        command[places] = values if len(values) == len(places) else np.nan
        self._commands.append((now, command))

    def problem(self) -> str | None:
        if all_finite(self._commands[-1][1]):
            return None
        topics = " and ".join(channel.topic for channel in self._actions.channels)
        return f"no command of {self._actions.command_size} finite numbers has been heard on {topics}"

    def fill_in(self, step: Step, now: float) -> None:
        """With the command that stood at mid-step: the answer to its first reading, and not yet that to its last."""
        while len(self._commands) > 1 and self._commands[1][0] <= (step.time + now) / 2:
            self._commands.popleft()
        command = self._commands[0][1]
        actions = self._actions
        if not all_finite(command):
            step.learnable = False
            return
        step.command = command
        step.action = actions.action_aiming_at(command)
        # No policy could send what is outside the action's range, or between its choices.
        error = np.abs(
            actions.normalized(actions.target(np.clip(step.action, -1, 1), command))
            - actions.normalized(command)
        )
        step.learnable &= bool(error.max() <= _TOLERANCE)
