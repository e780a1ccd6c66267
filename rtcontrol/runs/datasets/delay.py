"""From steps at delay 0 to the steps that send the same commands at the robot's own delay."""

from collections import deque
from collections.abc import Callable

import numpy as np

from rtcontrol.config.spaces import ActionCopy, Spaces
from rtcontrol.config.values import Vector32
from rtcontrol.control.step import Records


class DelayShift:
    """The command of tick t+N is the action of tick t, so each action moves N steps back, and so do its copies in x.

    An episode's last N actions were never sent, so any will do. They repeat the last that was.
    """

    def __init__(self, spaces: Spaces, emit: Callable[[Records], None]) -> None:
        self._delay = spaces.delay
        self._copies = spaces.action_copies
        self._emit = emit
        self._waiting: deque[Records] = deque()
        self._actions: deque[Vector32] = deque(maxlen=max((c.age for c in self._copies), default=0) + 2)
        """Of this episode, newest first."""

    def add(self, step: Records) -> None:
        """One step, which it may change."""
        self._waiting.append(step)
        self._actions.appendleft(step["action"][0].copy())
        if len(self._waiting) > self._delay:
            self._release()
        if step["terminated"][0] or step["truncated"][0]:
            for ahead in reversed(range(self._delay)):
                self._actions.appendleft(self._actions[0])
                if len(self._waiting) > ahead:
                    self._release()
            self._actions.clear()

    def _release(self) -> None:
        step = self._waiting.popleft()
        step["action"] = self._actions[0]
        if self._delay:
            step["learnable"] &= all(later["learnable"][0] for later in self._waiting)
            step["action_goes_on"] = bool(self._waiting) and self._waiting[-1]["action_goes_on"]
            for copy in self._copies:
                self._write(step["next_observation"][0], copy, copy.age)
                self._write(step["observation"][0], copy, copy.age + 1)
        self._emit(step)

    def _write(self, observation: Vector32, copy: ActionCopy, age: int) -> None:
        if age < len(self._actions):  # or it is from before the episode, and stays as it is
            low, high = copy.bounds or (-(copy.clip or np.inf), copy.clip or np.inf)
            values = np.minimum(np.maximum(self._actions[age] * copy.scale, low), high)
            observation[copy.start : copy.start + len(values)] = values
