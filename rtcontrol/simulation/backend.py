"""What a simulator must offer."""

from typing import Any, Protocol

from rtcontrol.config.description import Description
from rtcontrol.config.values import Pixels, Vector
from rtcontrol.errors import UserError
from rtcontrol.extras import require
from rtcontrol.simulation.base_state import BaseState


class Backend(Protocol):
    substeps: int
    """Calls of `step` in one control period."""
    reports_success: bool
    """Whether any step so far has said if it was a success."""

    def reset(self, seed: int, level: int) -> Vector:
        """Go to a start state. Returns the setpoint that keeps it standing still."""

    def command(self, values: Vector) -> None:
        """Apply this from now on."""

    def step(self) -> None: ...

    def read(self, sensor: str) -> Any:
        """What the sensor's message is filled from: its reading, a lidar's ranges or a camera's picture."""

    def base_state(self) -> BaseState | None:
        """None where the robot has no base that moves, or none that is known."""

    def picture(self) -> Pixels:
        """The whole scene, (height, width, 3). Only of a backend that `films`."""

    def close(self) -> None: ...


def open_backend(description: Description, view: bool = False, films: bool = False) -> Backend:
    sim = description.robot.sim
    if sim.gymnasium:
        require("sim", "the simulator", only="gymnasium")
        from rtcontrol.simulation.gymnasium_backend import GymnasiumBackend

        return GymnasiumBackend(description, view, films)
    if sim.scene:
        require("sim", "the simulator", only="mujoco")
        from rtcontrol.simulation.mujoco_backend import MujocoBackend

        return MujocoBackend(description, view, films)
    raise UserError(
        f"the robot '{description.robot.name}' has no scene to simulate: give one with --set sim.scene=PATH"
    )
