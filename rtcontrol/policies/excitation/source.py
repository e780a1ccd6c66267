"""Test motions as a source of actions."""

import numpy as np

from rtcontrol.actions.kinds import ToolPart
from rtcontrol.actions.part import ActionPart
from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector, Vector32
from rtcontrol.policies.action_source import ActionSource, Proposal, Situation
from rtcontrol.policies.excitation.joints import JointMotion, aims_at_poses
from rtcontrol.policies.excitation.tools import ToolMotion
from rtcontrol.policies.excitation.waves import Waves


class Excitation(ActionSource):
    """Each episode has other motions, which grow from nothing. They do so again after a person has driven."""

    def __init__(self, description: Description, seed: int) -> None:
        self._description = description
        self._actions = description.actions
        self._random = np.random.default_rng([seed, 6])
        self._standing_still = np.zeros(self._actions.command_size)
        self._joints: dict[ActionPart, JointMotion] = {}
        self._tools: dict[ActionPart, ToolMotion] = {}
        self._began: float | None = None
        self._was_overruled = False

    def reset(self, standing_still: Vector) -> None:
        self._standing_still = standing_still.copy()
        self._began = None
        self._was_overruled = False

    def amend(self, action: Vector32) -> None:
        self._began = None
        self._was_overruled = True

    def propose(self, situation: Situation) -> Proposal:
        if self._began is None:
            self._began = situation.now
            self._begin(situation)
        seconds = situation.now - self._began
        target = self._standing_still.copy()
        shares = {part: motion.action(seconds, situation) for part, motion in self._tools.items()}
        for part, motion in self._joints.items():
            standing_still = self._standing_still[part.place]
            target[part.place] = motion.target(seconds, situation, standing_still)
            if part.choices:
                shares[part] = motion.choice(target[part.place], standing_still)
        return Proposal(self._actions.action_aiming_at(target, shares))

    def _begin(self, situation: Situation) -> None:
        description = self._description
        rate_hz = description.robot.rate_hz
        left = self._actions.target(situation.last_action, self._standing_still)
        for part in self._actions.parts:
            if isinstance(part, ToolPart):
                waves = Waves(part.size, rate_hz, self._random)
                self._tools[part] = ToolMotion(description, part, waves, situation)
            else:
                waves = Waves(len(part.joints), rate_hz, self._random)
                left_at = left[part.place] if self._was_overruled else None
                self._joints[part] = JointMotion(description, part, waves, situation, left_at)
                if left_at is not None and aims_at_poses(part):  # or a gripper would let go
                    self._standing_still[part.place] = left_at
