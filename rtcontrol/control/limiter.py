"""The arithmetic of the state machine's commands: blending, smoothing, slew, range and the stop."""

import numpy as np

from rtcontrol.actions.command_limits import CommandLimits
from rtcontrol.config.values import Vector


class Limiter:
    def __init__(self, limits: CommandLimits) -> None:
        self._limits = limits
        self._holds = np.isnan(limits.stop)
        self._stop_command = self.in_range(np.nan_to_num(limits.stop))
        self._new_pose: Vector | None = None
        self.last_command = self.stop_command
        self._blend_from = self.blended_to = self.stop_command
        self._blended_ticks = limits.blend_ticks

    @property
    def is_blending(self) -> bool:
        return self._blended_ticks < self._limits.blend_ticks

    @property
    def stop_command(self) -> Vector:
        """Worked out when it is asked for, which is after the tick's command has gone."""
        if self._new_pose is not None:
            self._stop_command = np.where(self._holds, self.in_range(self._new_pose), self._limits.stop)
            self._new_pose = None
        return self._stop_command

    def blend_in(self) -> None:
        self._blended_ticks = 0

    def blend_anew(self, start: Vector, after_ticks: int) -> None:
        self._blend_from = self.blended_to = start
        self._blended_ticks = -after_ticks

    def hold_at(self, pose: Vector) -> None:
        self._new_pose = pose

    def start_from(self, target: Vector, command: Vector) -> None:
        """Anchor blending and the slew limit at the target and the command of standing still."""
        self._blend_from = self.blended_to = target
        self.last_command = self.in_range(command)

    def blend(self, target: Vector) -> Vector:
        """The target for this tick, part of the way from standing still. Call it only while `is_blending`."""
        share = max(0, self._blended_ticks) / self._limits.blend_ticks
        self._blended_ticks += 1
        self.blended_to = self._blend_from + share * self._limits.blends * (target - self._blend_from)
        return self.blended_to

    def limit(self, command: Vector) -> Vector:
        """What may be sent in place of a finite command."""
        inertia = self._limits.inertia
        if inertia is not None:
            command = self.in_range(command)  # or a wild value would get past the filter in one tick
            command = command + inertia * (self.last_command - command)
        change = self._limits.max_change
        if change is not None:
            command = np.minimum(np.maximum(command, self.last_command - change), self.last_command + change)
        self.last_command = self.in_range(command)
        return self.last_command

    def in_range(self, command: Vector) -> Vector:
        return np.minimum(np.maximum(command, self._limits.low), self._limits.high)
