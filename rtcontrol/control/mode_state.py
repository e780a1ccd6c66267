"""The state machine's memory of modes: which one is in force, how far it has come, and its hand-over."""

import numpy as np

from rtcontrol.actions.modes import RobotMode
from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector
from rtcontrol.control.handover import Handover
from rtcontrol.errors import unknown


class ModeState:
    def __init__(self, description: Description) -> None:
        assert description.modes
        self.table = description.modes
        self._actions = actions = description.actions
        self._period = description.robot.period
        self._arming_ticks = description.command_limits.blend_ticks
        self._by_law = actions.places(lambda part: bool(part.pd_gains))
        """Where a command is an effort, and says nothing of its target."""
        self._keep_a_pose = actions.places(
            lambda part: part.spec.interface == "position" or bool(part.pd_gains)
        )
        self._with_gains = actions.places(lambda part: bool(part.gains))
        self.current = self.table.first
        self.entries = 0
        """How often a mode has been entered."""
        self.ticks = 0
        """Since the last time."""
        self._by_simulator = False
        self.last_target = np.zeros(actions.command_size)
        self._gains = actions.gains
        self.at_rest = self.last_target
        """The target that keeps the pose in which this mode began, and stops all else."""
        self.handover = Handover(actions, self.last_target, None, 0)

    @property
    def seconds_left(self) -> float:
        """Until the mode's pose is reached. Other modes have none to reach."""
        keyframes = self.current.keyframes
        return max(0.0, keyframes.seconds - self.ticks * self._period) if keyframes else 0.0

    def restart(self, by_simulator: bool) -> None:
        """The robot is about to be driven anew."""
        self._by_simulator = by_simulator
        self.choose(self.table.first_in_simulator if by_simulator else self.table.first)

    def choose(self, mode: RobotMode) -> None:
        self.current = mode
        self.ticks = 0

    def refusal(self, name: str) -> str | None:
        """Why the robot file forbids a switch to this mode now, if it does."""
        mode = self.table.by_name.get(name)
        current = self.current
        if mode is None:
            return unknown("mode", name, self.table.by_name)
        if current.name not in mode.entered_from:
            ways = ", ".join(self.table.reachable_from(current)) or "no other mode"
            return f"'{name}' cannot be entered from '{current.name}', which leads to {ways}"
        if mode.is_policy and self.seconds_left:
            return f"'{current.name}' has not reached its pose: wait {max(0.1, self.seconds_left):.1f} s"
        return None

    def begin(self, standing_still: Vector) -> None:
        """Start the chosen mode on a robot that was not being driven."""
        mode = self.current
        # Only a simulator is known to stand where its policy expects it.
        is_anywhere = mode.is_policy and not self._by_simulator and mode.settings.blend_seconds is None
        self._gains = None
        self._enter(
            mode, standing_still, standing_still, self._arming_ticks if is_anywhere else mode.blend_ticks
        )

    def switch(self, mode: RobotMode, standing_still: Vector, last_command: Vector) -> None:
        start = last_command.copy()
        start[self._by_law] = self.last_target[self._by_law]
        self._enter(mode, start, standing_still, mode.blend_ticks)

    def blend_anew(self, start: Vector, after_ticks: int) -> None:
        """For a person, who may be anywhere, and so gets as long as arming takes."""
        self.last_target = start
        self.handover.start_over(start, self._gains, self._arming_ticks)
        self.handover.postpone(after_ticks)

    def target(self, standing_still: Vector) -> Vector:
        """Of a pose or of damping, for this tick."""
        if keyframes := self.current.keyframes:
            return keyframes.target(self.at_rest, (self.ticks + 1) * self._period)
        target = self.at_rest.copy()
        target[self._with_gains] = standing_still[self._with_gains]  # harmless even if the gains are lost
        return target

    def drive(self, target: Vector, gains: Vector | None) -> tuple[Vector, Vector | None]:
        """The target and the gains of this tick, where the mode asks for these."""
        self.ticks += 1
        gains = self._actions.gains if gains is None else gains
        if not self.handover.is_over:
            target, gains = self.handover.blend(target, gains)
        self.last_target = target
        self._gains = gains
        return target, gains

    def _enter(self, mode: RobotMode, start: Vector, standing_still: Vector, blend_ticks: int) -> None:
        self.choose(mode)
        self.entries += 1
        self.last_target = start
        self.at_rest = standing_still.copy()
        if not mode.is_damping:
            self.at_rest[self._keep_a_pose] = start[self._keep_a_pose]
        self.handover = Handover(self._actions, start, self._gains, blend_ticks)
