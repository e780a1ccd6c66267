"""The control loop's way to the robot and the user."""

from typing import Protocol

from rtcontrol.config.values import Vector


class Port(Protocol):
    """No method may block."""

    def send(self, setpoint: Vector) -> None: ...

    def stream(self, setpoint: Vector) -> None:
        """Send it on only those topics that are served between ticks."""

    def notify(self, text: str) -> None: ...

    def why_not_ready(self) -> str | None:
        """Why the surroundings forbid arming, if they do."""

    def take_control(self) -> None:
        """The robot has been armed. Have the controllers that its file names activated."""

    def why_not_in_control(self) -> str | None:
        """What that still waits for."""

    def is_simulator(self, level: int) -> bool:
        """Whether a simulator of ours would answer a reset, so that no one need put the robot back."""

    def request_reset(self, level: int) -> None:
        """Call the simulator's reset, or else the robot's service. The answer comes as an event."""
