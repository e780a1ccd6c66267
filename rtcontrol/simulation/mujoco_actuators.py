"""A scene's actuators in their joints' own units, whatever their gears, tendons and control ranges."""

from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np


@dataclass(frozen=True)
class Actuator:
    """One actuator, as it moves one joint. Its length is `ratio` · the joint's position + `length_at_zero`."""

    model: Any
    index: int
    joint: int
    ratio: float
    length_at_zero: float = 0.0

    @property
    def is_on_tendon(self) -> bool:
        return bool(self.model.actuator_trntype[self.index] == mujoco.mjtTrn.mjTRN_TENDON)

    @property
    def interface(self) -> str:
        if self.model.actuator_biastype[self.index] != mujoco.mjtBias.mjBIAS_AFFINE:
            return "effort"
        _, by_position, by_velocity = self.model.actuator_biasprm[self.index, :3]
        return "position" if by_position else "velocity" if by_velocity else "effort"

    def control(self) -> tuple[float, float]:
        """The factor and the offset that turn a command into a control. A servo has no force at its goal."""
        gain = self.model.actuator_gainprm[self.index, 0]
        constant, by_position, by_velocity = self.model.actuator_biasprm[self.index, :3]
        if self.interface == "position":
            return -by_position / gain * self.ratio, -(constant + by_position * self.length_at_zero) / gain
        if self.interface == "velocity":
            return -by_velocity / gain * self.ratio, -constant / gain
        return 1 / (self.ratio * gain), 0.0

    def command_range(self) -> tuple[float, float] | None:
        if not self.model.actuator_ctrllimited[self.index]:
            return None
        factor, offset = self.control()
        low, high = sorted(((self.model.actuator_ctrlrange[self.index] - offset) / factor).tolist())
        return low, high

    def effort_range(self) -> tuple[float, float] | None:
        if not self.model.actuator_forcelimited[self.index]:
            return None
        low, high = sorted((self.model.actuator_forcerange[self.index] * self.ratio).tolist())
        return low, high

    def make_a_motor(self) -> None:
        """The robot file's gains replace those that the scene gives a servo. Its limit on force stays."""
        if self.interface != "effort":
            self.model.actuator_biasprm[self.index] = 0.0
            self.model.actuator_gainprm[self.index, 0] = 1.0
            self.model.actuator_ctrllimited[self.index] = False


def joints_moved_by(model: Any, index: int) -> list[Actuator]:
    """Its joint, or each joint of its tendon. None where one joint's position does not tell its length."""
    target = int(model.actuator_trnid[index, 0])
    gear = float(model.actuator_gear[index, 0])
    if not gear or not model.actuator_gainprm[index, 0]:
        return []
    if model.actuator_trntype[index] == mujoco.mjtTrn.mjTRN_JOINT:
        return [Actuator(model, index, target, gear)]
    if model.actuator_trntype[index] != mujoco.mjtTrn.mjTRN_TENDON:
        return []
    wraps = slice(model.tendon_adr[target], model.tendon_adr[target] + model.tendon_num[target])
    if (model.wrap_type[wraps] != mujoco.mjtWrap.mjWRAP_JOINT).any():
        return []
    joints = model.wrap_objid[wraps].tolist()
    found = []
    for joint in joints:
        tied = tied_to(model, joint)
        if not tied.keys() >= set(joints):
            return []
        ratio, length_at_zero = gear * model.wrap_prm[wraps] @ np.array([tied[one] for one in joints])
        if ratio:
            found.append(Actuator(model, index, joint, float(ratio), float(length_at_zero)))
    return found


def tied_to(model: Any, joint: int) -> dict[int, tuple[float, float]]:
    """The joints that <equality> moves in proportion to this one, each as a factor and an offset."""
    ties = []
    for tie in np.flatnonzero((model.eq_type == mujoco.mjtEq.mjEQ_JOINT) & model.eq_active0.astype(bool)):
        follower = int(model.eq_obj1id[tie])
        leader = int(model.eq_obj2id[tie])
        constant, factor, *powers = model.eq_data[tie, :5]
        if leader >= 0 and factor and not any(powers):
            # MuJoCo relates the two joints' distances from their reference positions.
            follower_rest, leader_rest = model.qpos0[model.jnt_qposadr[[follower, leader]]]
            offset = follower_rest + constant - factor * leader_rest
            ties += [(leader, follower, factor, offset), (follower, leader, 1 / factor, -offset / factor)]
    tied = {joint: (1.0, 0.0)}
    reached = [joint]
    for known in reached:
        for source, other, factor, offset in ties:
            if source == known and other not in tied:
                tied[other] = factor * tied[known][0], factor * tied[known][1] + offset
                reached.append(other)
    return tied
