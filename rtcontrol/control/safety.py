"""The safety state machine. Every command passes through it, and it does no I/O."""

from enum import Enum

import numpy as np

from rtcontrol.actions.command_limits import CommandLimits
from rtcontrol.config.values import Vector, all_finite


class Mode(Enum):
    DISARMED = "disarmed"
    BLENDING = "blending"
    RUNNING = "running"
    STOPPED = "stopped"


class Safety:
    """disarmed → (arm) → blending → running. A fault leads from anywhere to stopped, which only `clear` leaves.

    Events that can be refused return the reason, or None when they took effect.
    """

    def __init__(self, limits: CommandLimits) -> None:
        self._limits = limits
        self._enter(Mode.DISARMED)
        self.estop_pressed = False
        self._holds = np.isnan(limits.stop)
        self.stop_command = self.in_range(np.nan_to_num(limits.stop))
        self.last_command = self._blend_from = self.stop_command
        self._blended_ticks = 0

    def _enter(self, mode: Mode, reason: str = "") -> None:
        self.mode: Mode = mode
        self.reason: str = reason
        self.armed: bool = mode in (Mode.BLENDING, Mode.RUNNING)

    def arm(self) -> str | None:
        if self.mode is Mode.STOPPED:
            return f"the robot is stopped ({self.reason}): run `rtcontrol clear` first"
        if self.mode is Mode.DISARMED:
            self._enter(Mode.RUNNING)
            self.blend_in()
        return None

    def blend_in(self) -> None:
        """Start blending anew, if armed."""
        if self.armed and self._limits.blend_ticks:
            self._enter(Mode.BLENDING)
            self._blended_ticks = 0

    def disarm(self, reason: str = "") -> None:
        if self.mode is not Mode.STOPPED:
            self._enter(Mode.DISARMED, reason)

    def fault(self, reason: str) -> None:
        if self.mode is not Mode.STOPPED:  # the first cause is the one worth knowing
            self._enter(Mode.STOPPED, reason)

    def estop(self, pressed: bool) -> None:
        self.estop_pressed = pressed
        if pressed:
            self.fault("e-stop")

    def clear(self) -> str | None:
        if self.estop_pressed:
            return "the e-stop is still pressed: release it, by publishing false on its topic"
        if self.mode is Mode.STOPPED:
            self._enter(Mode.DISARMED)
        return None

    def measure(self, pose: Vector) -> None:
        """Keep `hold` at the last good pose. Once stopped it stays put, or a loaded joint would creep."""
        if self.armed and all_finite(pose):
            self.stop_command = np.where(self._holds, self.in_range(pose), self._limits.stop)

    def start_from(self, target: Vector, command: Vector) -> None:
        """Anchor blending and the slew limit at the target and the command of standing still."""
        if all_finite(target) and all_finite(command):
            self._blend_from, self.last_command = target, self.in_range(command)
        else:
            self.fault("the measured pose is not finite")

    def blend(self, target: Vector) -> Vector:
        """The target for this tick: part of the way from standing still, while blending in."""
        if self.mode is not Mode.BLENDING:
            return target
        share = self._blended_ticks / self._limits.blend_ticks
        self._blended_ticks += 1
        if self._blended_ticks >= self._limits.blend_ticks:
            self._enter(Mode.RUNNING)
        return self._blend_from + share * self._limits.blends * (target - self._blend_from)

    def limit(self, command: Vector) -> Vector:
        """What may be sent in place of `command`: smoothed and within limits while armed, and else the stop."""
        if self.armed and not all_finite(command):
            self.fault("the command is NaN or infinite")
        if not self.armed:
            return self.stop()
        change = self._limits.max_change
        inertia = self._limits.inertia
        if inertia is not None:
            command = self.in_range(command)  # or a wild value would get past the filter in one tick
            command = command + inertia * (self.last_command - command)
        if change is not None:
            command = np.minimum(np.maximum(command, self.last_command - change), self.last_command + change)
        self.last_command = self.in_range(command)
        return self.last_command

    def stop(self) -> Vector:
        """The stop command, which bypasses the slew limit."""
        self.last_command = self.stop_command
        return self.stop_command

    def in_range(self, command: Vector) -> Vector:
        return np.minimum(np.maximum(command, self._limits.low), self._limits.high)
