"""What is known of a robot, from whichever source."""

import math
from dataclasses import dataclass, field
from typing import Any

from rtcontrol.actions.command_types import GRIPPERS

INTERFACES = ("position", "velocity", "effort")
MAX_JOINTS = 256
STREAM_HZ = 500.0


@dataclass
class Joint:
    name: str
    interface: str | None = None
    range: tuple[float, float] | None = None
    """Of its position. None where it has no end, or none is known."""
    speed: float | None = None
    effort: float | None = None
    pose: float | None = None
    """Where it stands, if that is known."""
    topic: str | None = None
    type: str = "Float64MultiArray"
    is_slide: bool = False
    allowed: dict[str, tuple[float, float]] = field(default_factory=dict)
    """For each interface, what its controller or actuator takes. That may be less than the joint can do."""
    controller: str | None = None
    """The one that has to be activated for it."""
    max_effort: float | None = None
    """Of a gripper's goals."""
    is_finger: bool = False
    """Whether it opens and shuts a gripper, by a plain topic or an action."""
    opens_upwards: bool | None = None
    """Whether a finger's position rises as it opens, if that is known."""
    is_on_tendon: bool = False

    @property
    def is_gripper(self) -> bool:
        """Whether it is a gripper's action."""
        return self.type in GRIPPERS

    def finger_ends(self) -> dict[str, float]:
        """Where it is open and where it is shut."""
        assert self.range
        lowest, highest = self.allowed_for("position")
        low = max(self.range[0], lowest)
        high = min(self.range[1], highest)
        # A sliding finger's position is a gap, and a knuckle's angle grows as it bends.
        opens_upwards = self.is_slide if self.opens_upwards is None else self.opens_upwards
        return {"open": high, "shut": low} if opens_upwards else {"open": low, "shut": high}

    def allow(self, interface: str, low: float, high: float) -> None:
        """The narrowest of all that is stated holds. A speed or an effort may always be 0, which is the stop."""
        if interface != "position":
            low = min(low, 0.0)
            high = max(high, 0.0)
        lowest, highest = self.allowed_for(interface)
        self.allowed[interface] = max(low, lowest), min(high, highest)

    def allowed_for(self, interface: str) -> tuple[float, float]:
        return self.allowed.get(interface, (-math.inf, math.inf))


@dataclass
class ToolDraft:
    site: str
    base: str
    model: str | None
    """The path of its URDF from the robot file."""
    low: list[float]
    high: list[float]
    """The corners of the workspace."""
    starts_elsewhere: bool
    """Whether the joints' poses are not the scene's own."""


@dataclass
class Draft:
    source: str
    """Words for where it came from."""
    joints: list[Joint] = field(default_factory=list)
    passive: list[str] = field(default_factory=list)
    """Joints that are observed, and not commanded."""
    twist: dict[str, str] | None = None
    """The `topic`, `type` and perhaps `controller` of a mobile base's command, in place of joints."""
    sensors: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Besides the joints', under their names in the file."""
    joint_states: str = "joint_states"
    has_velocities: bool = True
    has_orientation: bool = True
    rate_hz: float = 20.0
    stream_hz: float | None = STREAM_HZ
    """For a real robot's positions in a plain array. None unless they go to a forward controller."""
    ready_topic: str | None = None
    sim: dict[str, Any] = field(default_factory=dict)
    use_sim_time: bool = False
    tool: ToolDraft | None = None
    urdf: str | None = None
    """The text of the one that a running robot publishes."""
    doubts: list[str] = field(default_factory=list)
    """What the user has to check."""
