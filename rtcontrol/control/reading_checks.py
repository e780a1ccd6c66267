"""Which of a robot's sensors are checked for jumps and lies, from what its file says of each joint."""

import math
from collections import deque
from collections.abc import Sequence

from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector
from rtcontrol.control.options import LoopOptions
from rtcontrol.sensing.joint_tracker import JointTracker, TrackedJoint
from rtcontrol.sensing.lies import FrozenReading, Motion, UnfilledOrientation

_COMMANDS_REMEMBERED_SECONDS = 0.5
_RATES = {"position": "linear_velocity", "orientation": "angular_velocity"}


class ReadingChecks:
    """The run's own simulator is exempt: it has one publisher, never wraps an angle, and may be told to add noise."""

    def __init__(self, description: Description, options: LoopOptions) -> None:
        self._description = description
        self._layout = description.layout
        robot = description.robot
        seconds = _COMMANDS_REMEMBERED_SECONDS + robot.latency_ms[1] / 1000
        self._commands: deque[Vector] = deque(maxlen=math.ceil(seconds * robot.rate_hz) + 2)
        self.note_command = self._commands.append
        self._trackers: dict[str, tuple[JointTracker, slice, slice | None]] = {}
        self._lie_checks: dict[str, list[FrozenReading | UnfilledOrientation]] = {}
        self._lies: dict[str, str] = {}
        for name, sensor in () if options.simulated else robot.sensors.items():
            if sensor.kind.optional or sensor.keep_last:  # goals and wishes, which may jump
                continue
            motions = (
                self._track_joints(name, options.shadow) if self._layout.joints[name] else self._motions(name)
            )
            title = f"sensor '{name}' (topic {sensor.topic})"
            checks: list[FrozenReading | UnfilledOrientation] = (
                [FrozenReading(title, motions)] if motions else []
            )
            if sensor.type == "Imu" and self._layout.fields[f"{name}.orientation"].start in self._layout.used:
                checks.append(UnfilledOrientation(title))
            if checks:
                self._lie_checks[name] = checks

    def screen(self, sensor: str, reading: Sequence[float], now: float) -> Sequence[float] | None:
        """The reading to act on, with its angles unwrapped, or None if it is held back."""
        values = list(reading)
        for check in self._lie_checks.get(sensor, ()):
            if lie := check.check(values, now):
                self._lies[sensor] = lie
                break
        else:
            self._lies.pop(sensor, None)
        if sensor not in self._trackers:
            return values
        tracker, positions, velocities = self._trackers[sensor]
        reported = values[positions]
        tracked = tracker.take(reported, values[velocities] if velocities else [0.0] * len(reported), now)
        if tracked is None:
            return None
        return (
            values
            if tracked == reported
            else [*values[: positions.start], *tracked, *values[positions.stop :]]
        )

    def jump(self, now: float) -> str | None:
        for tracker, _, _ in self._trackers.values():
            if problem := tracker.problem(now):
                return problem
        return None

    def problem(self, now: float) -> str | None:
        return self.jump(now) or (next(iter(self._lies.values())) if self._lies else None)

    def doubt(self, now: float) -> str | None:
        """Why the robot should not be armed yet, although there is no `problem`."""
        return next(filter(None, (tracker.doubt(now) for tracker, _, _ in self._trackers.values())), None)

    def reckon(self, now: float) -> dict[int, float]:
        """Where the joints that have missed a tick's good reading may be by now, by their places in a command."""
        unseen_for = 1.5 * self._description.robot.period
        trackers = (tracker for tracker, _, _ in self._trackers.values())
        return {place: at for tracker in trackers for place, at in tracker.reckon(now, unseen_for).items()}

    def unfilled_orientations(self) -> list[str]:
        """The IMUs whose orientation is read, and has only ever been exactly level."""
        return [
            name
            for name, checks in self._lie_checks.items()
            if any(isinstance(check, UnfilledOrientation) and not check.was_filled for check in checks)
        ]

    def restart(self) -> None:
        """A simulator has put the robot somewhere else."""
        for tracker, _, _ in self._trackers.values():
            tracker.restart()

    def expect_commands(self, until: float) -> None:
        """For so long, a joint that leaps may just be following them."""
        for tracker, _, _ in self._trackers.values():
            tracker.commanded_until = until

    def expect_teleports(self, until: float) -> None:
        """A reset service may put the joints anywhere at once, which is then no sign of a wrap."""
        for tracker, _, _ in self._trackers.values():
            tracker.teleports_until = until

    def _within(self, sensor: str, field: str) -> slice | None:
        """A field's place in its sensor's own reading."""
        place = self._layout.fields.get(f"{sensor}.{field}")
        start = self._layout.sensors[sensor].start
        return place and slice(place.start - start, place.stop - start)

    def _motions(self, sensor: str) -> list[Motion]:
        if self._description.robot.sensors[sensor].type not in ("Imu", "Odometry"):
            return []
        pairs = (
            (field, self._within(sensor, field), self._within(sensor, rate)) for field, rate in _RATES.items()
        )
        return [Motion(f"{sensor}.{field}", value, rate) for field, value, rate in pairs if value and rate]

    def _track_joints(self, sensor: str, is_shadow: bool) -> list[Motion]:
        robot = self._description.robot
        positions = self._within(sensor, "position")
        velocities = self._within(sensor, "velocity")
        if positions is None:
            return []
        joints = [self._tracked(sensor, joint) for joint in self._layout.joints[sensor]]
        tracker = JointTracker(joints, robot.sensor_period(sensor), robot.stale_after(sensor), self._commands)
        tracker.trusts_everything = is_shadow
        self._trackers[sensor] = tracker, positions, velocities
        return [
            Motion(joint.label, _nth(positions, index), _nth(velocities, index), joint.radian)
            for index, joint in enumerate(joints)
            if velocities and joint.is_checked
        ]

    def _tracked(self, sensor: str, joint: str) -> TrackedJoint:
        description = self._description
        actions = description.actions
        safety = description.robot.safety
        part = next((part for part in actions.parts if joint in part.joints), None)
        place = actions.joints.index(joint) if part else None
        by_position = place is not None and place in description.stance.by_position
        home = description.reset.home
        max_speed = description.max_joint_speeds.get(joint)
        is_in_si_units = description.robot.sensors[sensor].type == "JointState"
        is_compared = (
            by_position
            or bool(part and part.pd_gains)
            or bool(home and joint in home.joints)
            or joint in safety.soft.position
            or joint in safety.hard.position
        )
        return TrackedJoint(
            label=f"{sensor}.position[{joint}]",
            is_checked=by_position or is_in_si_units or bool(max_speed),
            radian=description.stance.radian(place) if by_position and place is not None else 1.0,
            max_speed=max_speed,
            # An angle that is only observed stays as the driver gives it, which is what policies learned from.
            unwraps=is_compared,
            position_command=place if by_position else None,
            speed_command=place if part and part.spec.interface == "velocity" else None,
        )


def _nth(field: slice, index: int) -> slice:
    return slice(field.start + index, field.start + index + 1)
