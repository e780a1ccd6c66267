"""What is known of a robot, from whichever source."""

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
