"""A robot file whose keys have been checked against each other, with all that follows from it."""

import math
from typing import Any

import numpy as np

from rtcontrol.actions.action_map import ActionMap
from rtcontrol.actions.command_limits import command_limits
from rtcontrol.actions.homing import ResetMotion
from rtcontrol.actions.joystick import JoystickMap, twist_map
from rtcontrol.actions.leader import LeaderMap
from rtcontrol.actions.modes import ModeTable
from rtcontrol.actions.stance import Stance
from rtcontrol.config.base_view import values_for_base
from rtcontrol.config.loading import Values, with_assignments
from rtcontrol.config.numbers import is_number
from rtcontrol.config.schema import Joystick, Robot
from rtcontrol.config.schema.base import DEFAULT_BOUND
from rtcontrol.config.spaces import BaseSpaces, Spaces
from rtcontrol.config.values import spread
from rtcontrol.errors import UserError, unknown
from rtcontrol.sensing.base_terms import places_of_base, terms_to_add
from rtcontrol.sensing.images import FrameLayout, cameras
from rtcontrol.sensing.observation import ObservationLayout
from rtcontrol.sensing.reading_layout import ReadingLayout
from rtcontrol.sensing.state_limits import StateLimitCheck
from rtcontrol.settings import validate


class Description:
    def __init__(self, values: Any, source: str = "robot") -> None:
        self.robot = robot = validate(Robot, values, source)
        try:
            _check_sensors(robot)
            self.images = FrameLayout(robot) if cameras(robot) else None
            self.layout = ReadingLayout(robot, self.images)
            self.actions = ActionMap(robot, self.layout)
            if robot.operator.override_topic and len(self.actions.relative):
                raise ValueError(
                    "operator.override_topic gives poses, and a `relative` action would take them for displacements"
                )
            self.observation = ObservationLayout(robot, self.layout, self.actions, self.images)
            self.base: Description | None = None
            """The robot as a base policy sees it, where the file says anything of that."""
            self.base_places = np.empty(0, np.intp)
            """Where the base's x lies in ours."""
            self.added_terms = 0
            """How many of the observation's last terms are there for the base alone."""
            if robot.base.digest or robot.base.observation:
                self._make_room_for_base(source)
            self.motion = self.observation.motion
            self.command_limits = command_limits(robot, self.actions)
            self.stance = Stance(
                self.actions, self.command_limits, self.layout, robot.safety.max_following_error
            )
            self.reset = ResetMotion(robot, self.actions, self.command_limits, self.layout)
            # An override topic alone has no axes, but letting go of it means the same.
            self.joystick = JoystickMap(robot.operator.joy or Joystick(button=0), self.actions, robot.period)
            operator = robot.operator
            self.twist_device = (
                twist_map(operator.twist, self.actions, robot.period) if operator.twist else None
            )
            self.leader = operator.leader and LeaderMap(operator.leader, self.actions)
            self.soft_limits = StateLimitCheck(robot, robot.safety.soft, self.layout, "safety.soft")
            self.hard_limits = StateLimitCheck(robot, robot.safety.hard, self.layout, "safety.hard")
            self.modes = ModeTable(robot, self.actions, self.command_limits) if robot.modes else None
            if robot.sim.mode and not robot.modes:
                raise ValueError("sim.mode: the robot file has no `modes`")
            self.max_joint_speeds = _max_joint_speeds(robot, self.layout)
        except ValueError as error:
            raise UserError(f"{source}: {error}") from None
        self.gymnasium_sensor = next(
            (name for name, s in robot.sensors.items() if s.type == "Gymnasium"), None
        )

    @property
    def spaces(self) -> Spaces:
        plan = self.observation
        actions = self.actions
        robot = self.robot
        return Spaces(
            plan.size,
            actions.size,
            robot.delay,
            robot.rate_hz,
            plan.action_copies,
            actions.choices,
            holds_actions=robot.max_action_ticks > 1,
            frame=self.images.shape if self.images and self.images.gives_pixels else None,
            frames=self.images.frames if self.images else 1,
            lag=robot.unaffected_steps - robot.delay,
            base=self._base_spaces() if self.has_base else None,
        )

    @property
    def has_base(self) -> bool:
        """Whether the policy is a correction, whose x ends with the action of its base."""
        return self.robot.base.digest is not None

    def without_base(self) -> "Description":
        """For a policy that acts alone. Its x still has the base's terms."""
        return self.changed({"base.digest": None}) if self.has_base else self

    def changed(self, assignments: Values) -> "Description":
        """The same robot with other values for some dotted keys, as `--set` gives them."""
        return Description(with_assignments(self.robot.to_values(), assignments), self.robot.name)

    def _make_room_for_base(self, source: str) -> None:
        robot = self.robot
        self.base = Description(values_for_base(robot), f"{source}, as its base policy sees it")
        added = terms_to_add(self.base.observation, self.observation, robot)
        self.added_terms = len(added)
        if added:
            whole = robot.model_copy(update={"observation": [*robot.observation, *added]})
            self.observation = ObservationLayout(whole, self.layout, self.actions, self.images)
        self.base_places = places_of_base(self.base.observation, self.observation, self.actions.size)
        if self.has_base and not self.actions.continuous_names:
            raise ValueError("a correction needs continuous actions, and this robot has only choices")
        if self.has_base and robot.max_action_ticks > 1:
            raise ValueError("a base and its correction act at every tick: set max_action_seconds to null")
        bound = DEFAULT_BOUND if robot.base.bound is None else robot.base.bound
        self._bound = spread(bound, self.actions.continuous_names, "base.bound")
        if (self._bound <= 0).any():
            raise ValueError("base.bound: must be above 0")

    def _base_spaces(self) -> BaseSpaces:
        plan = self.observation
        added = range(len(plan.terms) - self.added_terms, len(plan.terms))
        hidden = [plan.find(number, age) for number in added for age in plan.terms[number].ticks.ages]
        limits = self._bound, self.actions.lowest_action, self.actions.highest_action
        bound, low, high = (tuple(values.tolist()) for values in limits)
        return BaseSpaces(bound, low, high, tuple(int(place) for places in hidden for place in places))


def _max_joint_speeds(robot: Robot, layout: ReadingLayout) -> dict[str, float]:
    stated = robot.safety.max_joint_speed
    if stated is None:
        return {}
    key = "safety.max_joint_speed"
    measured = [joint for joints in layout.joints.values() for joint in joints]
    joints = measured if isinstance(stated, dict) or is_number(stated) else robot.real_joints
    speeds = spread(stated, joints, key, math.inf)
    if not joints or (speeds <= 0).any():
        raise ValueError(f"{key}: must be above 0, and needs a sensor that reports joints")
    return {joint: speed for joint, speed in zip(joints, speeds.tolist(), strict=True) if speed < math.inf}


def _check_sensors(robot: Robot) -> None:
    ticking = robot.ticking_sensor
    if ticking not in robot.sensors:
        raise ValueError(f"tick_sensor: {unknown('sensor', ticking, robot.sensors)}")
    if robot.tick == "sensor":
        if robot.sensors[ticking].kind.optional or robot.sensors[ticking].keep_last:
            raise ValueError(f"'{ticking}' may fall silent, so it cannot drive the tick: set tick_sensor")
        if robot.sensor_period(ticking) > robot.period * 1.001:
            raise ValueError(f"'{ticking}' is slower than rate_hz: set another tick_sensor, or `tick: timer`")
    if robot.latency_ms[0] < 0:
        raise ValueError("latency_ms: must not be negative")
    unlisted = [name for name, s in robot.sensors.items() if s.type == "JointState" and not s.joints]
    if len(unlisted) > 1:
        raise ValueError(f"sensors: say which joints {' and '.join(unlisted)} report, with `joints`")
    for name in (None, *robot.sensors):
        if name and ("." in name or len(name) > 60):
            raise ValueError(f"sensors.{name}: a sensor's name has at most 60 characters, and no dot")
        period = robot.sensor_period(name) if name else robot.period
        if robot.stale_after(name) <= period:
            key = f"sensors.{name}" if name else "safety"
            raise ValueError(f"{key}.stale_after_ms: must be longer than the period, {period * 1000:g} ms")
