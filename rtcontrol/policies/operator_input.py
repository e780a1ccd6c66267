"""What a person is doing: with a joystick whose button is held, a SpaceMouse, a leader arm or the override topic."""

import math
from collections.abc import Sequence
from enum import Enum, auto

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector, all_finite
from rtcontrol.policies.space_mouse import SpaceMouse

AT_REST = 0.2
"""An axis within this of zero is at rest."""
_AT_ITS_END = 0.9
_TRIGGER_SECONDS = 2.0
"""An axis that stays at its end for this long, while no one drives, is a trigger that has been let go."""


class Device(Enum):
    JOYSTICK = auto()
    SPACE_MOUSE = auto()
    OVERRIDE = auto()
    """The override topic or a leader arm, which both give a target."""


class OperatorInput:
    def __init__(self, description: Description) -> None:
        self._settings = description.robot.operator
        self._joystick = description.joystick
        self._command_size = description.actions.command_size
        self._limit = self._settings.stale_after_ms / 1000
        self._used_axes = sorted(set(self._settings.joy.axes.values())) if self._settings.joy else []
        self._axes: Sequence[float] = ()
        self.buttons: Sequence[int] = ()
        self.target: Vector = np.empty(0)
        self.ignored_axes = set(self._used_axes)
        """Those not seen at rest. A trigger rests at ±1, and would drive its joint at full speed."""
        self._at_its_end_since: dict[int, float] = {}
        self._joy_at: float | None = None
        self._override_at = -math.inf
        self.mouse = SpaceMouse(self._settings.twist, self._limit) if self._settings.twist else None
        self._leader = description.leader
        self._leaders_button = self._settings.leader.button if self._settings.leader else None
        self._leaders_button_held_at = -math.inf

    @property
    def axes(self) -> list[float]:
        return [0.0 if axis in self.ignored_axes else value for axis, value in enumerate(self._axes)]

    def hear_joy(self, axes: Sequence[float], buttons: Sequence[int], now: float) -> None:
        self._axes = axes
        self.buttons = buttons
        self._joy_at = now
        if self._joystick.mismatch(axes, buttons):
            return
        for axis in self._used_axes:
            if abs(axes[axis]) <= AT_REST:
                self.ignored_axes.discard(axis)
            if abs(axes[axis]) < _AT_ITS_END or self._joystick.is_held(buttons):
                self._at_its_end_since.pop(axis, None)
            elif now - self._at_its_end_since.setdefault(axis, now) > _TRIGGER_SECONDS:
                self.ignored_axes.add(axis)  # some drivers report 0 for a trigger until it is first touched

    def hear_override(self, target: Sequence[float], now: float) -> None:
        self.target = np.array(target, np.float64)
        self._override_at = now

    def hear_leader(self, names: Sequence[str], positions: Sequence[float], now: float) -> None:
        assert self._leader
        self.hear_override(self._leader.target(names, positions).tolist(), now)

    def hear_leaders_button(self, buttons: Sequence[int], now: float) -> None:
        button = self._leaders_button
        is_held = button is not None and button < len(buttons) and buttons[button]
        self._leaders_button_held_at = now if is_held else -math.inf

    def problem(self, now: float) -> str | None:
        """Once a joystick has been heard, someone may be counting on it to take over."""
        if self._joy_at is not None and self._settings.joy:
            joystick = f"the joystick (topic {self._settings.joy.topic})"
            if now - self._joy_at > self._limit:
                return f"{joystick} has been silent for over {self._limit * 1000:.0f} ms"
            if mismatch := self._joystick.mismatch(self._axes, self.buttons):
                return f"{joystick} {mismatch}"
        if self._overrides(now) and not (len(self.target) == self._command_size and all_finite(self.target)):
            if self._leader and self._settings.leader:
                joint = self._leader.names[np.isfinite(self.target).argmin()]
                return (
                    f"the leader (topic {self._settings.leader.topic}) gives no finite position for '{joint}'"
                )
            return f"a message on {self._settings.override_topic} is not {self._command_size} finite numbers"
        if self._leader and self._overrides(now) and (problem := self._leader.far_out_of_range(self.target)):
            return problem
        return self.mouse.problem if self.mouse else None

    def device(self, now: float) -> Device | None:
        """The one that is in use. The joystick comes first: it is in someone's hands. Ask only without a `problem`."""
        if self._joy_at is not None and self._joystick.is_held(self.buttons):
            return Device.JOYSTICK
        if self.mouse and self.mouse.is_in_use(now):
            return Device.SPACE_MOUSE
        return Device.OVERRIDE if self._overrides(now) else None

    def _overrides(self, now: float) -> bool:
        is_allowed = self._leaders_button is None or now - self._leaders_button_held_at <= self._limit
        return is_allowed and now - self._override_at <= self._limit
