"""The sums of a real robot's reset: the way to its home pose, and whether it is still."""

import math

import numpy as np

from rtcontrol.actions.action_map import ActionMap
from rtcontrol.actions.command_limits import CommandLimits
from rtcontrol.actions.part import ActionPart, default_pose
from rtcontrol.config.schema import Home, Robot
from rtcontrol.config.values import Vector, spread
from rtcontrol.sensing.geometry import rotation_between
from rtcontrol.sensing.reading_layout import ReadingLayout

_APPROACH_SECONDS = 0.25
"""A velocity-controlled joint slows down so as to cover what is left in this long."""
_LEVER_METRES = 0.3
"""A tool that is this far from its home counts as a joint that is a radian from its own."""


def _is_a_tools_gripper(robot: Robot, part: ActionPart, joint: str) -> bool:
    """Other choices, such as gears, are left out of a home that does not name them."""
    has_a_pose = not isinstance(robot.default_pose, dict) or joint in robot.default_pose
    is_a_gripper = part.spec.interface == "position" and not part.spec.relative
    return (
        bool(robot.tools and robot.reset.home and robot.reset.home.pose == "default_pose")
        and has_a_pose
        and is_a_gripper
    )


class HomeMove:
    """It moves the joints that its pose names or, without names, all that it can. The others stand still."""

    def __init__(
        self, home: Home, robot: Robot, actions: ActionMap, limits: CommandLimits, layout: ReadingLayout
    ) -> None:
        self._settings = home
        self._actions = actions
        key = "reset.home.pose"
        self._approach_seconds = max(_APPROACH_SECONDS, 4 * robot.period)
        parts = {
            joint: part
            for part in actions.parts
            for joint in part.joints
            if not part.spec.is_base_twist and part.spec.interface != "effort"
            if isinstance(home.pose, dict) or not part.choices or _is_a_tools_gripper(robot, part, joint)
        }
        for joint in home.pose if isinstance(home.pose, dict) else ():
            if joint in actions.joints and joint not in parts:
                raise ValueError(
                    f"{key}: '{joint}' cannot be moved to a pose: that needs position or velocity control"
                )
        self.joints = [joint for joint in parts if not isinstance(home.pose, dict) or joint in home.pose]
        if not self.joints:
            raise ValueError(f"{key}: there is no joint to move: that needs position or velocity control")
        self._pose = (
            default_pose(robot, self.joints, key)
            if home.pose == "default_pose"
            else spread(home.pose, self.joints, key)
        )
        self._places = np.array([actions.joints.index(joint) for joint in self.joints])
        self._positions = layout.use_joints("position", self.joints, "reset.home")
        self._by_speed = np.array([parts[joint].spec.interface == "velocity" for joint in self.joints])
        self.is_choice = np.array(
            [bool(parts[joint].choices) and not parts[joint].spec.relative for joint in self.joints]
        )
        self.is_choice &= ~self._by_speed
        """A gripper with choices is told its pose at once, as what lies between them is no command of its."""
        self._cartesian = []
        for part in actions.cartesian:
            places = [self.joints.index(joint) for joint in part.joints if joint in self.joints]
            if 0 < len(places) < len(part.joints):
                raise ValueError(
                    f"{key}: {part.key} is sent poses or twists, so name all of its joints, or none"
                )
            if places:
                self._cartesian.append((part, places))
        for joint, value, place in zip(self.joints, self._pose, self._places, strict=True):
            if (
                parts[joint].spec.interface == "position"
                and not limits.low[place] <= value <= limits.high[place]
            ):
                raise ValueError(f"{key}: {value:g} is outside the command range of '{joint}'")
            for state_limits in robot.safety.soft, robot.safety.hard:
                low, high = state_limits.position.get(joint, (value, value))
                if not low <= value <= high:
                    raise ValueError(
                        f"{key}: {value:g} is outside the safety limits of '{joint}', {low:g}..{high:g}"
                    )

    def start(self, readings: Vector) -> Vector:
        return readings[self._positions]

    def advance(self, waypoint: Vector, seconds: float) -> Vector:
        """In a straight line, so that all joints arrive together."""
        left = self._pose - waypoint
        return waypoint + left * min(1.0, self._settings.speed * seconds / max(np.abs(left).max(), 1e-12))

    def target(self, waypoint: Vector, readings: Vector, standing_still: Vector) -> Vector:
        speed = self._settings.speed
        speeds = np.clip((waypoint - readings[self._positions]) / self._approach_seconds, -speed, speed)
        target = standing_still.copy()
        target[self._places] = np.where(
            self._by_speed, speeds, np.where(self.is_choice, self._pose, waypoint)
        )
        return target

    def away(self, readings: Vector) -> str | None:
        errors = np.abs(readings[self._positions] - self._pose)
        for (
            part,
            places,
        ) in self._cartesian:  # its controller places the elbow, so only the tool can be judged
            here = part.arm.chain.at(readings[part.positions])
            home = part.arm.chain.at(self._pose[places])
            angle = math.hypot(*rotation_between(here.orientation, home.orientation))
            errors[places] = max(angle, math.dist(here.position, home.position) / _LEVER_METRES)
        if errors.max() <= self._settings.tolerance:
            return None
        return f"'{self.joints[errors.argmax()]}' is still {errors.max():.3g} from its home"


class ResetMotion:
    def __init__(
        self, robot: Robot, actions: ActionMap, limits: CommandLimits, layout: ReadingLayout
    ) -> None:
        reset = robot.reset
        self.home = HomeMove(reset.home, robot, actions, limits, layout) if reset.home else None
        self._still = reset.still
        self._labels = layout.labels
        measuring = robot.sensors.keys() - robot.sensors_of_type("Scene")
        self._speeds, self._positions = (
            np.array(
                [
                    i
                    for name, place in layout.fields.items()
                    if name.endswith(endings) and name.partition(".")[0] in measuring
                    for i in range(place.start, place.stop)
                ],
                np.intp,
            )
            for endings in ((".velocity", "_velocity"), ".position")
        )
        if reset.still and not (len(self._speeds) or len(self._positions)):
            raise ValueError("reset.still: no sensor reports a velocity or a position")

    def motion(self, readings: Vector, earlier: Vector) -> str | None:
        """What moves. `earlier` are the readings since which nothing has, and tell of joints without velocities."""
        assert self._still
        for places, values, limit in (
            (self._speeds, readings, self._still.speed),
            (self._positions, readings - earlier, self._still.speed * self._still.seconds),
        ):
            moving = places[np.abs(np.nan_to_num(values[places])) > limit]
            if len(moving):
                return f"the robot is not still, by {self._labels[moving[0]]}"
        return None
