"""What the simulator knows of a mobile robot's base, whatever the robot's own sensors say."""

from typing import NamedTuple


class BaseState(NamedTuple):
    twist: tuple[float, float, float]
    """Its speeds forward and to the left, and its yaw rate, all in its own frame."""
    tilt: float
    """The angle between its z axis and the vertical."""
    height: float
    """Above the robot's lowest part, so that stairs and slopes do not count."""
