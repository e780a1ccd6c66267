"""What the control loop needs of a policy."""

from typing import Protocol

from rtcontrol.robot.values import Pixels, Vector32


class Policy(Protocol):
    version: int
    """The learner's number for the weights in use, or 0 for a policy file."""
    extras: Vector32 | None
    """What it said of its last draw, in an array that the caller may keep."""

    def obstacle(self, now: float) -> str | None:
        """Why it should not act now, if it should not."""

    def reset(self) -> None:
        """Forget recurrent state: an episode begins."""

    def act(self, observation: Vector32, image: Pixels | None = None) -> Vector32:
        """The action, in an array that the caller may keep."""

    def warm(self) -> None:
        """Bring its code and weights into the processor's caches, and change nothing."""


class FixedPolicy:
    """The part that all policies read from a file share."""

    version = 0
    extras: Vector32 | None = None

    def obstacle(self, now: float) -> str | None:
        return None

    def warm(self) -> None:
        pass
