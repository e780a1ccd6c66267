"""What follows for an arm from the place of its tool: its joints, its gripper, a pose to start in and a workspace."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

from rtcontrol.config.importers.cautious import Caution
from rtcontrol.config.importers.draft import Draft, Joint, ToolDraft
from rtcontrol.config.values import Vector
from rtcontrol.errors import UserError
from rtcontrol.kinematics.chain import Chain
from rtcontrol.kinematics.inverse import solve

_LARGEST_HALF_SIDE = 0.15
_LEAST_ROOM = 0.02
_CLEARANCE = 0.02
_SHARE_OF_REACH = 0.2
_LEAST_AGILITY = 0.08
"""In the direction that is hardest to move in, a radian should move the tool by this share of the arm's reach."""
_TRIED_POSES = 3000


def add_tool(draft: Draft, model: Any, site: str, base: str, stated_model: str | None) -> None:
    """`base` is what the model's world is called.

    `stated_model` is the geometry's path from the robot file, unless that is the scene.
    """
    if draft.twist:
        raise UserError(
            "--tool: the controller that was found takes a twist. Name the arm's with --controller"
        )
    try:
        chain = Chain(model, site, None)
    except ValueError as error:
        raise UserError(f"--tool: {error}") from None
    arm = [joint for joint in draft.joints if joint.name in chain.joints]
    if missing := [name for name in chain.joints if name not in {joint.name for joint in arm}]:
        raise UserError(f"--tool: '{site}' is moved by {', '.join(missing)}, for which there is no command")
    if len(arm) < 3:
        raise UserError(
            f"--tool: only {' and '.join(chain.joints)} can move '{site}', and a step needs three joints"
        )
    for joint in arm:
        if draft.sim and joint.interface != "position":
            raise UserError(
                f"--tool: '{joint.name}' needs a position actuator in the scene, and takes {joint.interface}"
            )
        joint.interface = "position"

    geometry = _Geometry(model, site, arm, bool(draft.sim))
    pose = geometry.stated_pose()
    is_chosen = pose is None or (bool(draft.sim) and not geometry.suits_a_start(pose))
    if pose is None or is_chosen:
        pose = geometry.good_pose()
        draft.doubts.append(
            "default_pose is made up, as one from which the tool can move every way, and the box lies around it. "
            + ("" if draft.sim else "Put in your own: `rtcontrol doctor` says where the tool is.")
        )
    for joint, position in zip(arm, pose.tolist(), strict=True):
        joint.pose = round(position, 4)

    hand = model.jnt_bodyid[model.joint(chain.joints[-1]).id]
    others = [joint for joint in draft.joints if joint not in arm]
    grippers = [joint for joint in others if _is_a_gripper(model, joint, hand)]
    if left_out := [joint.name for joint in others if joint not in grippers]:
        draft.doubts.append(f"{', '.join(left_out)}: left out, as neither the arm's nor a gripper's.")
    for joint in grippers:
        joint.is_finger = True
        joint.opens_upwards = geometry.opens_upwards(joint) if draft.sim else None
        joint.pose = joint.finger_ends()["open"]
    draft.doubts += _doubts_of_the_gripper(model, chain.joints[-1], bool(grippers))
    draft.joints = arm + grippers
    draft.rate_hz = min(draft.rate_hz, 10)
    draft.tool = ToolDraft(site, base, stated_model, *geometry.workspace(pose), starts_elsewhere=is_chosen)


def _doubts_of_the_gripper(model: Any, last_joint: str, has_a_gripper: bool) -> list[str]:
    hand = model.joint(last_joint).bodyid[0]
    carriers = model.body_weldid[model.body_parentid[model.jnt_bodyid]]
    """For each joint, the body that it is fixed to."""
    if (carriers == carriers[model.joint(last_joint).id]).sum() > 1:
        return [
            f"{last_joint} counts as a joint of the arm, but looks like one of several fingers. "
            "If it is, name a tool on the hand."
        ]
    fingers = [model.joint(joint).name for joint in np.flatnonzero(carriers == hand)]
    if fingers and not has_a_gripper:
        return [f"No command was found for {', '.join(fingers)}: add the gripper to `actions` yourself."]
    return []


def _is_a_gripper(model: Any, joint: Joint, hand: int) -> bool:
    if not joint.range or joint.interface != "position":
        return False
    if joint.is_gripper:
        return True
    if joint.name not in (model.joint(index).name for index in range(model.njnt)):
        return False
    body = model.joint(joint.name).bodyid[0]
    while body not in (0, hand):
        body = model.body_parentid[body]
    return bool(body == hand)


@dataclass
class _Geometry:
    model: Any
    site: str
    arm: list[Joint]
    is_simulated: bool

    def __post_init__(self) -> None:
        names = [joint.name for joint in self.arm]
        self._chain = Chain(self.model, self.site, None, names)
        self._data = mujoco.MjData(self.model)
        self._places = self.model.jnt_qposadr[[self.model.joint(name).id for name in names]]
        self._low, self._high = np.array([Caution(joint, self.is_simulated).inner for joint in self.arm]).T
        self._random = np.random.default_rng(0)
        # A joint that turns round and round has no pose to offer beyond half a turn.
        self._middle = np.clip(0.0, self._low, self._high)
        low = np.maximum(self._low, self._middle - math.pi)
        high = np.minimum(self._high, self._middle + math.pi)
        self._poses = self._random.uniform(low, high, (_TRIED_POSES, len(names)))
        self._middle = (low + high) / 2
        mujoco.mj_kinematics(self.model, self._data)
        self._shoulder = self._data.xanchor[
            self.model.joint(Chain(self.model, self.site, None).joints[0]).id
        ].copy()
        self._reach = max(math.dist(self._chain.at(pose).position, self._shoulder) for pose in self._poses)
        self._moved = np.isin(
            self.model.body_rootid, self.model.body_rootid[self.model.joint(names[0]).bodyid[0]]
        )

    def stated_pose(self) -> Vector | None:
        poses = [joint.pose for joint in self.arm]
        return None if None in poses else np.array(poses)

    def suits_a_start(self, pose: Vector) -> bool:
        return self._agility(pose) >= _LEAST_AGILITY and not self._collides(pose)

    def good_pose(self) -> Vector:
        """In front of the base, with the tool's z axis down as far as that goes, and no joint near an end."""
        place = self._shoulder + self._reach * np.array([0.55, 0.0, 0.2])

        def cost(pose: Vector) -> float:
            tool = self._chain.at(pose)
            x, y, _, _ = tool.orientation
            pointing_up = 1 - 2 * (x * x + y * y)
            bent = np.abs(pose - self._middle).mean()
            away = math.dist(tool.position, place) / self._reach
            return float(
                3 * away + 0.5 * pointing_up + 0.2 * bent - 2 * self._agility(pose) + 9 * self._collides(pose)
            )

        best = min(self._poses, key=cost)
        lowest = cost(best)
        for spread in np.geomspace(0.3, 0.003, _TRIED_POSES):
            nearby = np.clip(best + self._random.normal(0, spread, len(best)), self._low, self._high)
            if (value := cost(nearby)) < lowest:
                best = nearby
                lowest = value
        return best

    def workspace(self, pose: Vector) -> tuple[list[float], list[float]]:
        """The low and the high corner of a box around the tool, all of which it reaches without a collision."""
        position = self._chain.at(pose).position
        half = min(_LARGEST_HALF_SIDE, _SHARE_OF_REACH * self._reach)
        corners = np.array([position - half, position + half])
        if position[2] > _CLEARANCE:  # a model seldom has the table that the arm stands on
            corners[:, 2] += max(0.0, _CLEARANCE - corners[0, 2])
        marks = np.array(list(itertools.product((0, 0.5, 1), repeat=3)))
        while True:
            missed = marks[
                [not self._reaches(pose, corners[0] + mark * np.ptp(corners, axis=0)) for mark in marks]
            ]
            # The side with the most misses moves in, unless it has come to the tool.
            misses = np.array([(missed == end).sum(0) for end in (0, 1)]) * (
                abs(corners - position) > _LEAST_ROOM
            )
            if not misses.any():
                return corners[0].round(3).tolist(), corners[1].round(3).tolist()
            side, axis = np.unravel_index(misses.argmax(), misses.shape)
            corners[side, axis] += 0.15 * (position[axis] - corners[side, axis])

    def opens_upwards(self, finger: Joint) -> bool:
        """Whether it is further from the tool at the high end of its range."""
        assert finger.range
        joint = self.model.joint(finger.name)
        distances = []
        for end in finger.range:
            self._data.qpos[:] = self.model.qpos0
            self._data.qpos[joint.qposadr[0]] = end
            mujoco.mj_kinematics(self.model, self._data)
            mujoco.mj_comPos(self.model, self._data)
            tool = self._chain.at(self.model.qpos0[self._places])
            distances.append(math.dist(self._data.subtree_com[joint.bodyid[0]], tool.position))
        return distances[1] > distances[0]

    def _agility(self, pose: Vector) -> float:
        return float(np.linalg.svd(self._chain.at(pose).jacobian[:3], compute_uv=False)[-1] / self._reach)

    def _reaches(self, start: Vector, position: Vector) -> bool:
        tool = self._chain.at(start)
        pose = start
        for waypoint in np.linspace(tool.position, position, 12):
            pose = solve(self._chain, pose, waypoint, tool.orientation, start, (self._low, self._high))
        return math.dist(self._chain.at(pose).position, position) < 1e-3 and not self._collides(pose)

    def _collides(self, pose: Vector) -> bool:
        """Whether the arm is sunk into itself or into the scene. Fingers that only touch are not."""
        data = self._data
        data.qpos[self._places] = pose
        mujoco.mj_fwdPosition(self.model, data)
        involves_the_arm = self._moved[self.model.geom_bodyid[data.contact.geom]].any(axis=1)
        return bool((involves_the_arm & (data.contact.dist < -2e-3)).any())
