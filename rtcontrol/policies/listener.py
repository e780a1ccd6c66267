"""Another controller's commands, as the actions of the steps that we record."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from rtcontrol.actions.command_types import Channel
from rtcontrol.config.description import Description
from rtcontrol.config.values import Indices, Vector, all_finite
from rtcontrol.policies.action_source import ActionSource, ActualStep, Proposal, Situation

_TOLERANCE = 1e-3
_LARGEST_TOOL_STEP = 1.05
"""Inverse kinematics does not come out exactly at the step that it was asked for."""


def why_not_reversible(description: Description) -> str | None:
    """Why this robot's commands do not tell its actions, however they were recorded."""
    actions = description.actions
    if any(part.pd_gains for part in actions.parts):
        return "the commands of `pd` are efforts, which do not tell the targets that it takes as actions"
    if len(actions.relative) and description.robot.max_action_ticks > 1:
        return "a `relative` action cannot be worked out where it lasts for `max_action_seconds`"
    return None


def why_not_audible(description: Description) -> str | None:
    """Why its actions cannot be told from its topics, live or in a bag."""
    actions = description.actions
    if len(actions.grippers):
        return "the goals of a gripper's action are sent to its server alone, and not on a topic"
    if actions.cartesian:
        return "a tool's pose or twist does not tell the joints' positions, which its steps are counted in"
    if any(part.sends_efforts for part in actions.parts):
        return (
            "the commands of `as_effort` are efforts, which do not tell the targets that it takes as actions"
        )
    return why_not_reversible(description)


class CommandListener(ActionSource):
    """It learns the action only after the step, so each proposal is a placeholder for the actual step."""

    def __init__(self, description: Description) -> None:
        self._actions = actions = description.actions
        self._limits = description.command_limits
        self.channels = [one for one in actions.channels if one.places[0] < actions.command_size]
        """Without those that carry gains alone."""
        unheard = np.full(actions.command_size, np.nan)
        self._commands: deque[tuple[float, Vector]] = deque([(-np.inf, unheard)], 4096)
        self._readings = np.zeros(len(description.layout.labels))
        self._last_command = self._last_target = unheard

    def hear(self, places: Indices, values: Sequence[float] | Vector, now: float) -> None:
        command = self._commands[-1][1].copy()
        command[places] = values if len(values) == len(places) else np.nan
        self._commands.append((now, command))

    def hear_message(self, channel: Channel, message: Any, now: float) -> Sequence[float]:
        """Returns the joints' values in it."""
        count = len(channel.joints)
        values = channel.read(message)
        if count < len(channel.places):  # gains follow
            values = values[:count]
        self.hear(channel.places[:count], values, now)
        return values

    def why_not_ready(self, now: float) -> str | None:
        if all_finite(self._commands[-1][1]):
            return None
        topics = " and ".join(channel.topic for channel in self.channels)
        return f"no command of {self._actions.command_size} finite numbers has been heard on {topics}"

    def reset(self, standing_still: Vector) -> None:
        self._last_command = np.full_like(standing_still, np.nan)

    def propose(self, situation: Situation) -> Proposal:
        self._readings = situation.readings
        if not all_finite(self._last_command):  # the filter starts where a policy's would
            self._last_command = self._last_target = situation.last_command
        return Proposal(np.zeros(self._actions.size, np.float32))

    def actual_step(self, began: float, ended: float) -> ActualStep:
        """The command that stood at mid-step: the answer to its first reading, and not yet that to its last."""
        while len(self._commands) > 1 and self._commands[1][0] <= (began + ended) / 2:
            self._commands.popleft()
        command = self._commands[0][1]
        if not all_finite(command):
            self._last_command = self._last_target = np.zeros_like(command)
            return ActualStep(np.zeros(self._actions.size, np.float32), self._last_command, learnable=False)
        target = self._before_smoothing(command)
        actual = self._aiming_at(target, command)
        self._last_command = command
        self._last_target = target
        return actual

    def _before_smoothing(self, command: Vector) -> Vector:
        inertia = self._limits.inertia
        return command if inertia is None else (command - inertia * self._last_command) / (1 - inertia)

    def _aiming_at(self, target: Vector, command: Vector) -> ActualStep:
        """`target` is absolute. No policy could aim at one outside the action's range, or between its choices."""
        actions = self._actions
        origin = actions.absolute(np.zeros_like(target), self._readings, self._last_target)
        wanted = actions.action_between(self._last_command, target - origin)
        action = np.clip(wanted, -1, 1)
        step = actions.target(action, actions.at_rest(target))
        reached = actions.absolute(step, self._readings, self._last_target)
        reached = np.clip(reached, self._limits.low, self._limits.high)
        error = np.abs(actions.normalized(reached) - actions.normalized(target))
        is_in_reach = all(
            np.abs(wanted[actions.shares[tool]]).max() <= _LARGEST_TOOL_STEP for tool in actions.tools
        )
        return ActualStep(action, command, learnable=bool(error.max() <= _TOLERANCE and is_in_reach))
