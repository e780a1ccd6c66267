"""From the state machine's commands to setpoints, at ticks and between them: the stream, the gains and the efforts."""

import math

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector
from rtcontrol.control import events
from rtcontrol.control.cartesian_setpoint import CartesianSetpoint
from rtcontrol.control.grips import Grips
from rtcontrol.control.stop_hold import HOLD_SECONDS
from rtcontrol.control.stream import Stream
from rtcontrol.sensing.readings import Readings, Screen

_DAMPING_SECONDS = 3.0
"""Efforts that we compute must be zero before we fall silent, so their damping fades out by this time."""
_FADING_SECONDS = 1.0


class Transmitter:
    def __init__(self, description: Description) -> None:
        actions = description.actions
        limits = description.command_limits
        self._limits = limits
        self._command = np.zeros(actions.command_size)
        self.stream = (
            Stream(limits.stream, description.robot.period, self._command) if limits.stream else None
        )
        self._nominal_gains = self._gains = actions.gains
        self._servo = actions.servo
        self._grips = Grips(description) if len(actions.grippers) else None
        self._tools = [CartesianSetpoint(part, description.robot.period) for part in actions.cartesian]
        self.works_between_ticks = bool(self.stream or self._servo)
        self.hold_seconds = HOLD_SECONDS + (_DAMPING_SECONDS if self._servo else 0.0)
        """For how long a stop has to be repeated."""
        self._joints: tuple[Vector, Vector] | None = None
        """The positions and velocities that efforts are computed from."""
        self._read_at = -math.inf
        self._stopped_at = -math.inf

    def start_from(self, standing_still: Vector) -> None:
        if self.stream:
            self.stream.rest_at(standing_still)
        if self._grips:
            self._grips.start_from(standing_still)

    def drive(self, command: Vector, gains: Vector | None, readings: Vector, now: float) -> Vector:
        """Without `gains`, those of the robot file apply."""
        self._command = self.stream.aim(command, now) if self.stream else command
        self._gains = self._nominal_gains if gains is None else gains
        self._stopped_at = math.inf
        if self._grips:
            self._grips.drive(command)
        for tool in self._tools:
            tool.drive(command, readings)
        self.read(readings, now)
        return self.setpoint(now)

    def stop(self, command: Vector, since: float, stays_stiff: bool = False) -> None:
        self._command = command
        if self.stream:
            self.stream.rest_at(command)
        if self._grips:
            self._grips.stop(command)
        for tool in self._tools:
            tool.stop()
        if not stays_stiff:
            self._gains = self._limits.stop_gains
            self._stopped_at = since

    def read(self, readings: Vector, read_at: float) -> bool:
        """Take the joints' readings. True if they are new, and call for new efforts."""
        if self._servo is None or read_at <= self._read_at:
            return False
        self._joints = self._servo.joints(readings)
        self._read_at = read_at
        return read_at <= self._stopped_at + self.hold_seconds

    def step(self, now: float) -> bool:
        """Move on to the stream's next point. False if none is due."""
        point = self.stream.due(now) if self.stream else None
        if point is not None:
            self._command = point
        return point is not None

    def setpoint(self, now: float) -> Vector:
        """The command, then any gains, and then the poses or twists of tools."""
        setpoint = self._for_the_joints(now)
        if self._tools:
            return np.concatenate((setpoint, *(tool.values(self._command) for tool in self._tools)))
        return setpoint

    def _for_the_joints(self, now: float) -> Vector:
        command = self._grips.put_into(self._command) if self._grips else self._command
        if self._gains is None:
            return command
        setpoint = np.concatenate((command, self._gains))
        if servo := self._servo:
            share = min(1.0, (self._stopped_at + _DAMPING_SECONDS - now) / _FADING_SECONDS)
            if self._joints and share > 0 and now - self._read_at <= servo.stale_after:
                setpoint[servo.law.places] = share * servo.law.efforts(setpoint, *self._joints)
            else:
                setpoint[servo.law.places] = 0.0
        return setpoint


def between_ticks(
    description: Description, readings: Readings, checks: Screen | None, now: float
) -> events.BetweenTicks:
    """Damping goes on whatever else has failed, but not from joints that are silent or that lie."""
    servo = description.actions.servo
    if servo is None or (checks and checks.problem(now)):
        return events.BetweenTicks(readings.values, -math.inf)
    return events.BetweenTicks(readings.values, min(map(readings.heard_at, servo.sensors)))
