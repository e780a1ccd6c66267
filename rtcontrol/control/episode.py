"""One episode's memory: the action queue, and what x holds of the past."""

from collections import deque
from itertools import islice

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector, Vector32
from rtcontrol.sensing.observation import Observer


class Episode:
    def __init__(self, description: Description, standing_still: Vector) -> None:
        self.standing_still = standing_still
        """As a target."""
        self.at_rest = at_rest = description.actions.action_for(standing_still)
        self._layout = description.observation
        self._actions = description.actions
        self._observer = Observer(self._layout)
        self._delay = description.robot.delay
        length = max(self._delay, self._layout.past_actions)
        self._queue = deque([at_rest] * length, maxlen=length)  # newest first
        self._previous_action = np.zeros_like(at_rest)  # what other trainers start this term from
        self.ticks = 0

    def observe(self, readings: Vector, last_command: Vector) -> Vector32:
        """xₜ, from sₜ and cₜ₋₁. Call it once a tick."""
        memory: list[Vector | Vector32] = list(islice(self._queue, self._layout.past_actions))
        if self._layout.reads_last_command:
            memory.append(self._actions.normalized(last_command))
        if self._layout.base_action_size:
            memory.append(np.zeros(self._layout.base_action_size, np.float32))
        return self._observer.observe(readings, self._previous_action, self.ticks, memory)

    @property
    def last_action(self) -> Vector32:
        return self._previous_action if self.ticks else self.at_rest

    def amend(self, action: Vector32) -> None:
        """The last tick's action turned out to be this one."""
        self._previous_action = action
        if self._queue:
            self._queue[0] = action

    def delayed_action(self) -> Vector32 | None:
        """aₜ₋N, or None without delay."""
        return self._queue[self._delay - 1] if self._delay else None

    def advance(self, action: Vector32) -> None:
        """End tick t with its action aₜ."""
        self._queue.appendleft(action)
        self._previous_action = action
        self.ticks += 1
