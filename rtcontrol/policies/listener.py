"""Another controller's commands, as the actions of the steps that we record."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from rtcontrol.actions.action_map import ActionMap
from rtcontrol.config.values import Indices, Vector, all_finite
from rtcontrol.policies.action_source import ActionSource, Correction, Proposal, Situation

_TOLERANCE = 1e-3


class CommandListener(ActionSource):
    """It learns the action only after the step, so each proposal is a placeholder that a correction replaces."""

    def __init__(self, actions: ActionMap) -> None:
        self._actions = actions
        self._commands: deque[tuple[float, Vector]] = deque(
            [(-np.inf, np.full(actions.command_size, np.nan))], 4096
        )

    def hear(self, places: Indices, values: Sequence[float], now: float) -> None:
        command = self._commands[-1][1].copy()
        command[places] = values if len(values) == len(places) else np.nan
        self._commands.append((now, command))

    def why_not_ready(self, now: float) -> str | None:
        if all_finite(self._commands[-1][1]):
            return None
        topics = " and ".join(channel.topic for channel in self._actions.channels)
        return f"no command of {self._actions.command_size} finite numbers has been heard on {topics}"

    def propose(self, situation: Situation) -> Proposal:
        return Proposal(np.zeros(self._actions.size, np.float32))

    def correction(self, began: float, ended: float) -> Correction:
        """The command that stood at mid-step: the answer to its first reading, and not yet that to its last."""
        while len(self._commands) > 1 and self._commands[1][0] <= (began + ended) / 2:
            self._commands.popleft()
        command = self._commands[0][1]
        actions = self._actions
        if not all_finite(command):
            return Correction(np.zeros(actions.size, np.float32), np.zeros_like(command), learnable=False)
        action = actions.action_aiming_at(command)
        # No policy could send what is outside the action's range, or between its choices.
        reachable = actions.target(np.clip(action, -1, 1), command)
        error = np.abs(actions.normalized(reachable) - actions.normalized(command))
        return Correction(action, command, learnable=bool(error.max() <= _TOLERANCE))
