"""What is known of a robot, from whichever source."""

import math
from dataclasses import dataclass, field
from typing import Any

INTERFACES = ("position", "velocity", "effort")
MAX_JOINTS = 256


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
class Draft:
    source: str
    """Words for where it came from."""
    joints: list[Joint] = field(default_factory=list)
    passive: list[str] = field(default_factory=list)
    """Joints that are observed, and not commanded."""
    twist: dict[str, str] | None = None
    """The `topic` and `type` of a mobile base's command, in place of joints."""
    sensors: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Besides the joints', under their names in the file."""
    joint_states: str = "joint_states"
    has_velocities: bool = True
    has_orientation: bool = True
    rate_hz: float = 20.0
    sim: dict[str, Any] = field(default_factory=dict)
    use_sim_time: bool = False
    doubts: list[str] = field(default_factory=list)
    """What the user has to check."""
