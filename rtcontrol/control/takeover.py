"""A person's say in the action: by a joystick whose button is held, or on the override topic."""

import math
from collections.abc import Sequence

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector, Vector32, all_finite


class Takeover:
    def __init__(self, description: Description) -> None:
        self._settings = settings = description.robot.operator
        self._actions = description.actions
        self._joystick = description.joystick
        self._limit = settings.stale_after_ms / 1000
        self._handback_ticks = round(settings.handback_seconds * description.robot.rate_hz)
        self._joy: tuple[Sequence[float], Sequence[int]] = (), ()
        self._target: Vector = np.empty(0)
        self._joy_at: float | None = None
        self._override_at = -math.inf
        self._left_at: Vector32 | None = None
        """The person's last action, until the policy has it back."""
        self._ticks_since = 0

    def hear_joy(self, axes: Sequence[float], buttons: Sequence[int], now: float) -> None:
        self._joy = (axes, buttons)
        self._joy_at = now

    def hear_override(self, target: Sequence[float], now: float) -> None:
        self._target = np.array(target, np.float64)
        self._override_at = now

    def problem(self, now: float) -> str | None:
        """Once a joystick has been heard, someone may be counting on it to take over."""
        if self._joy_at is not None and self._settings.joy:
            silence = (
                f"has been silent for over {self._limit * 1000:.0f} ms"
                if now - self._joy_at > self._limit
                else None
            )
            if trouble := silence or self._joystick.mismatch(*self._joy):
                return f"the joystick (topic {self._settings.joy.topic}) {trouble}"
        if self._overrides(now) and not (
            len(self._target) == self._actions.command_size and all_finite(self._target)
        ):
            return f"a message on {self._settings.override_topic} is not {self._actions.command_size} finite numbers"
        return None

    def is_active(self, now: float) -> bool:
        """Ask only where there is no `problem`."""
        return self._overrides(now) or self._holds_the_button()

    @property
    def is_handing_back(self) -> bool:
        return self._left_at is not None

    def forget(self) -> None:
        self._left_at = None

    def persons_action(self, now: float, last: Vector32, command: Vector, standing_still: Vector) -> Vector32:
        """The joystick comes before the topic: it is in someone's hands."""
        if self._left_at is None or self._ticks_since:
            last = self._joystick.taken_at(last, command)
        if self._holds_the_button():
            action = self._joystick.action(*self._joy, last, standing_still)
        elif self._overrides(now):
            action = self._actions.action_aiming_at(self._target)
        else:
            action = self._joystick.released(last, standing_still)
        self._left_at = action
        self._ticks_since = 0
        return action

    def hand_back(self, action: Vector32) -> Vector32:
        """Part of the way from the person's last action to the policy's. Choices change only at the end."""
        self._ticks_since += 1
        if self._left_at is None or self._ticks_since >= self._handback_ticks:
            self._left_at = None
            return action
        blended = self._left_at.copy()
        count = len(self._actions.continuous)
        blended[:count] += self._ticks_since / self._handback_ticks * (action[:count] - blended[:count])
        return blended

    def _overrides(self, now: float) -> bool:
        return now - self._override_at <= self._limit

    def _holds_the_button(self) -> bool:
        return self._joy_at is not None and self._joystick.is_held(self._joy[1])
