"""What every kind of action offers: action → target → command, and the way back.

A part sees only its own share of each vector. A target and a command have one value for each of its joints.
"""

from abc import ABC, abstractmethod
from typing import Any

from rtcontrol.actions.drives import drives_for
from rtcontrol.actions.gains import PartGains
from rtcontrol.config.schema import Action, Robot
from rtcontrol.config.values import Vector, Vector32, compact, spread
from rtcontrol.sensing.reading_layout import ReadingLayout


def default_pose(robot: Robot, joints: list[str], key: str) -> Vector:
    pose = robot.default_pose
    if pose is None:
        raise ValueError(f"{key} is default_pose, but the file gives no default_pose")
    if not isinstance(pose, dict):
        in_action_order = spread(pose, robot.joints, "default_pose")
        pose = dict(zip(robot.joints, in_action_order.tolist(), strict=True))
    return spread({joint: pose[joint] for joint in joints if joint in pose}, joints, "default_pose")


class ActionPart(ABC):
    size: int
    """How many values of an action are its own."""
    low: Vector
    high: Vector
    """The range of its commands."""
    choices: dict[str, Vector]
    """The targets that it picks from. A continuous kind has none."""

    def __init__(self, robot: Robot, key: str, spec: Action, layout: ReadingLayout, start: int) -> None:
        self.key = key
        self.spec = spec
        self.joints = spec.joints
        self.place = slice(start, start + len(spec.joints))
        """In the whole robot's command."""
        self.origin, self.law = drives_for(key, spec, layout, robot.period)
        self.pd_gains = self.law.gains
        self.gains = PartGains(key, spec) if spec.gains else None
        self.sends_efforts = bool(self.gains and self.gains.as_effort)
        """Whether its targets become efforts on their way out."""
        self.sent_interface = "effort" if self.sends_efforts else spec.interface

    @abstractmethod
    def target(self, action: Vector32, standing_still: Vector) -> Vector:
        """What the action aims at. `standing_still` is the target that moves nothing."""

    @abstractmethod
    def resting_action(self, standing_still: Vector) -> Vector32:
        """The action that moves nothing."""

    @abstractmethod
    def nearest_action(self, target: Vector) -> Vector32:
        """The inverse of `target`, for logs and people."""

    def contract(self) -> dict[str, Any]:
        """All that decides what its actions mean."""
        contract: dict[str, Any] = {
            "interface": self.spec.interface,
            "joints": self.joints,
            "low": compact(self.low),
            "high": compact(self.high),
        }
        contract |= self._own_contract()
        for key in ("smoothing_seconds", "relative"):
            if value := getattr(self.spec, key):
                contract[key] = value
        contract |= self.origin.contract() | self.law.contract()
        if self.gains:
            contract |= {"gains.kp": compact(self.gains.kp), "gains.kd": compact(self.gains.kd)}
        return {f"{self.key}.{key}": value for key, value in contract.items()}

    @abstractmethod
    def _own_contract(self) -> dict[str, Any]: ...

    def _spread(self, value: Any, key: str) -> Vector:
        return spread(value, self.joints, f"{self.key}.{key}")

    def _stated_range(self) -> tuple[Vector, Vector]:
        for key in ("low", "high"):
            if getattr(self.spec, key) is None:
                raise ValueError(f"{self.key}.{key}: this key is required")
        low = self._spread(self.spec.low, "low")
        high = self._spread(self.spec.high, "high")
        for joint, lowest, highest in zip(self.joints, low, high, strict=True):
            if lowest >= highest:
                raise ValueError(
                    f"{self.key}: low ({lowest:g}) must be below high ({highest:g}) for '{joint}'"
                )
        return low, high
