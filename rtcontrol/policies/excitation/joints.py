"""The test motion of one part's joints, as targets of the kind that the part takes."""

import numpy as np

from rtcontrol.actions.drives import LastTargetOrigin
from rtcontrol.actions.kinds import ContinuousPart
from rtcontrol.actions.part import ActionPart
from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector, Vector32, spread
from rtcontrol.faults import Fault
from rtcontrol.policies.action_source import Situation
from rtcontrol.policies.excitation.efforts import AdaptiveSpring
from rtcontrol.policies.excitation.reach import Reach
from rtcontrol.policies.excitation.waves import Waves, growth

_LARGEST_RADIANS = 0.2
_LARGEST_FREE_RADIANS = 0.6
"""Under efforts, whose soft spring follows only part of the way."""
_FURTHEST = 3
"""As a multiple of those."""
_SHARE_OF_ROOM = 0.35
_SHARE_OF_FREE_ROOM = 0.15
"""Under efforts and speeds, which no range of commands keeps from a joint's limits."""
_SHARE_OF_SPEED_LIMIT = 0.2
_SHARE_OF_EFFORT = 0.8
_CHOICE_SECONDS = 2.0
_RETURN_RATE = 1.0
"""In 1/s: how fast steps and speeds make up for having drifted from the motion."""


class JointMotion:
    """For one episode. The motion is about the pose at which that began, or as near as the limits allow."""

    def __init__(
        self,
        description: Description,
        part: ActionPart,
        waves: Waves,
        first: Situation,
        left_at: Vector | None,
    ) -> None:
        """`left_at` is the target of a person who has just driven, from which a position goes on without sagging."""
        self._part = part
        self._waves = waves
        self._period = description.robot.period
        self._in_flight = description.robot.actions_in_flight
        places = [description.layout.find_joint("position", joint) for joint in part.joints]
        self._places = np.array([-1 if place is None else place for place in places])
        self._by_position = part.spec.interface == "position" or bool(part.pd_gains)
        self._by_effort = part.spec.interface == "effort" and not self._by_position
        self._pose = np.zeros(len(part.joints))
        self._start = self._wanted = self._pose = self._measured_pose(first)
        self._aims_at_poses = aims_at_poses(part)
        if left_at is not None and self._aims_at_poses:
            self._start = self._wanted = left_at

        limits = description.command_limits
        self._largest_command = np.maximum(-limits.low, limits.high)[part.place]
        low, high = self._room(description)
        share = _SHARE_OF_ROOM if self._by_position else _SHARE_OF_FREE_ROOM
        largest = np.full(len(part.joints), _LARGEST_FREE_RADIANS if self._by_effort else _LARGEST_RADIANS)
        if part.spec.interface == "position":
            largest *= [
                description.stance.radian(place) for place in range(part.place.start, part.place.stop)
            ]
        self._furthest = _FURTHEST * largest
        # Near a limit the motion is smaller, so that its centre need not move by more than `largest`.
        to_a_limit = np.minimum(self._start - low, high - self._start)
        room = np.minimum(high - low, 2 * (np.maximum(to_a_limit, 0) + largest))
        self._amplitude = np.minimum(
            np.minimum(largest, share * np.maximum(room, 0)),
            _SHARE_OF_SPEED_LIMIT * self._speed_limits(description) / waves.usual_speed,
        )
        margin = self._amplitude / 2 / share
        self._centre = np.clip(self._start, low + margin, high - margin)
        for joint, outside, allowed in zip(part.joints, -to_a_limit, largest, strict=True):
            if outside > allowed and not (part.choices or part.spec.is_gripper):
                raise Fault(
                    f"'{joint}' is {outside:.2g} outside the positions that its action and limits allow, which is "
                    "too far for a gentle test motion: move it there first"
                )
        highest = self._largest_command * (1 if part.choices else _SHARE_OF_EFFORT)
        self._reach = Reach(self._amplitude, waves.usual_speed, self._period, self._by_effort)
        self._spring = AdaptiveSpring(highest, self._amplitude, self._period, self._in_flight)

    def target(self, seconds: float, situation: Situation, standing_still: Vector) -> Vector:
        part = self._part
        if self._aims_at_poses and (part.choices or part.spec.is_gripper):
            return self._held_target(seconds, standing_still)
        before = self._pose
        self._pose = self._measured_pose(situation)
        grown = growth(seconds)
        centre = self._start + grown * (self._centre - self._start)
        if not self._aims_at_poses:
            self._check_distance(centre)
        last = self._wanted
        speed = (self._pose - before) / self._period
        self._reach.adapt(self._pose - centre, self._pose - last, speed)
        self._wanted = centre + grown * self._reach.factor * self._amplitude * self._waves.at(seconds)
        if self._by_effort:
            path_speed = (self._wanted - last) / self._period
            last_effort = situation.last_command[part.place]
            return self._spring.efforts(self._wanted - self._pose, path_speed, speed, last_effort)
        if self._aims_at_poses:
            return self._wanted
        if part.spec.relative and not isinstance(part.origin, LastTargetOrigin):
            return (self._wanted - self._pose) / (1 + self._in_flight)
        step = self._wanted - last + return_share(self._period, self._in_flight) * (last - self._pose)
        return step if part.spec.relative else step / self._period

    def choice(self, target: Vector, standing_still: Vector) -> Vector32:
        """Of a part with choices: the nearest to the target, or none where standing still is nearer."""
        action = self._part.nearest_action(target)
        chosen = self._part.target(action, standing_still)
        is_nearer = np.abs(chosen - target).sum() <= np.abs(standing_still - target).sum()
        return action if is_nearer else self._part.resting_action(standing_still)

    def _check_distance(self, centre: Vector) -> None:
        """Steering by a reading that is wrong would drive the joint ever faster."""
        distances = np.abs(self._pose - centre)
        for joint, distance, furthest in zip(self._part.joints, distances, self._furthest, strict=True):
            if distance > furthest:
                raise Fault(
                    f"'{joint}' is {distance:.2g} from the centre of its test motion: check the sign of its "
                    "encoder, that its angle does not wrap, and that it does not fall"
                )

    def _held_target(self, seconds: float, standing_still: Vector) -> Vector:
        """Each new target of a gripper is a jump or a new goal, so it gets time to finish."""
        since = seconds - seconds % _CHOICE_SECONDS
        part = self._part
        low = np.min(list(part.choices.values()), axis=0) if part.choices else part.low
        high = np.max(list(part.choices.values()), axis=0) if part.choices else part.high
        wanted = (low + high + (high - low) * self._waves.at(since)) / 2
        return standing_still + growth(since) * (wanted - standing_still)

    def _measured_pose(self, situation: Situation) -> Vector:
        """Where nothing measures it, as for a base's twist, it is reckoned from the commands."""
        command = situation.last_command[self._part.place]
        interface = self._part.spec.interface
        reckoned = command if interface == "position" else self._pose
        if interface == "velocity":
            reckoned = self._pose + command * self._period
        measured = np.append(situation.readings, np.nan)[self._places]
        return np.where(np.isfinite(measured), measured, reckoned)

    def _room(self, description: Description) -> tuple[Vector, Vector]:
        """The positions that every limit allows, from the start to those that an action within ±1 aims at."""
        part = self._part
        safety = description.robot.safety
        ranges = [
            np.transpose([limits.position.get(joint, (-np.inf, np.inf)) for joint in part.joints])
            for limits in (safety.soft, safety.hard)
        ]
        if part.spec.interface == "position":
            limits = description.command_limits
            ranges.append(np.array([limits.low[part.place], limits.high[part.place]]))
        if self._by_position and isinstance(part, ContinuousPart) and not part.spec.relative:
            usual = [part.offset - part.scale, part.offset + part.scale, self._start]
            ranges.append(np.array([np.min(usual, axis=0), np.max(usual, axis=0)]))
            clips = part.offset + part.scale * np.array([part.lowest_action, part.highest_action])
            ranges.append(np.sort(clips, axis=0))
        return np.max([low for low, _ in ranges], axis=0), np.min([high for _, high in ranges], axis=0)

    def _speed_limits(self, description: Description) -> Vector:
        part = self._part
        robot = description.robot
        speeds = [np.full(len(part.joints), np.inf)]
        for stated in robot.safety.soft.speed, robot.safety.hard.speed:
            if stated is not None:
                names = list(stated) if isinstance(stated, dict) else robot.real_joints
                by_name = dict(zip(names, spread(stated, names, "speed"), strict=True))
                speeds.append(np.array([by_name.get(joint, np.inf) for joint in part.joints]))
        # A limit on commands only bends the motion, and stops nothing. So the motion may come nearer to it.
        commanded = []
        if part.spec.interface == "velocity":
            commanded.append(self._largest_command * (2 if part.choices else 1))
        if part.spec.relative:
            commanded.append(description.actions.largest_steps[part.place] / self._period)
        if part.spec.interface == "position" and description.command_limits.max_change is not None:
            commanded.append(description.command_limits.max_change[part.place] / self._period)
        return np.min([*speeds, *(2 * speed for speed in commanded)], axis=0)


def aims_at_poses(part: ActionPart) -> bool:
    return (part.spec.interface == "position" or bool(part.pd_gains)) and not part.spec.relative


def return_share(period: float, in_flight: int) -> float:
    """How much of a drift one step makes up for. It is little enough not to swing, whatever the delay."""
    return min(_RETURN_RATE * period, 0.25 / (1 + in_flight))
