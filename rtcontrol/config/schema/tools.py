"""The keys of an arm's tool, and of an action that moves one."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from rtcontrol.config.numbers import Magnitudes, Number, Positive
from rtcontrol.config.schema.keys import key, required
from rtcontrol.config.values import Joints
from rtcontrol.settings import Settings

Point = Annotated[list[Number], Field(min_length=3, max_length=3)]
Frame = Literal["base", "tool"]
Turn = Annotated[float, Field(ge=1e-6, le=1)]


class Tool(Settings):
    site: str = required("The site or body of a MuJoCo scene, or the link of a URDF, at which the tool is.")
    model: str | None = key(
        "The URDF or the MuJoCo scene that has the arm's geometry. Without it, that is `sim.scene`."
    )
    base: str | None = key(
        "The body or link in whose frame the tool's pose is given. Without it, that is the scene's world, or "
        "the URDF's root. An action that sends a pose or a twist needs it, as its `frame_id`."
    )
    joints: Joints | None = key(
        "The joints between the base and the tool. Without it, they are those of the action that moves it."
    )


class Box(Settings):
    low: Point = required("The lowest x, y and z, in the base's frame.")
    high: Point = required("The highest x, y and z.")

    @model_validator(mode="after")
    def _has_room(self) -> "Box":
        for axis, low, high in zip("xyz", self.low, self.high, strict=True):
            if low > high:
                raise ValueError(f"low ({low:g}) is above high ({high:g}) for {axis}")
        return self


class ForceLimit(Settings):
    sensor: str = required("The `WrenchStamped` sensor. Its force at the start of an episode counts as none.")
    limit: Positive = required("The force that steps may build up against what the tool touches.")
    stiffness: Positive = key(
        "The force for each metre that the target lies inside what the tool touches. Too high a guess makes "
        "the limit slow to act, and one below half of the truth makes the force swing.",
        10_000.0,
    )
    frame: Frame = key("Along whose axes the sensor measures.", "tool")
    reversed: bool = key("The sensor gives the force that the tool exerts, and not the one on it.", False)


class ToolSteps(Settings):
    name: str | None = key("Which of the `tools` it moves, where there are several.")
    step: Annotated[float, Field(ge=1e-6, le=0.5)] = required("The largest step along each axis, in metres.")
    turn: dict[Literal["x", "y", "z"], Turn] = key(
        "The largest turn about each axis that the policy may turn the tool about, in radians, as `{z: 0.1}`. "
        "Otherwise the tool keeps the orientation that it began the episode with, as far as the arm can.",
        {},
    )
    frame: Frame = key("Along whose axes the tool steps and turns.", "base")
    box: Box = required("The workspace, which no step takes the tool out of. It is no part of the contract.")
    max_angle: Positive = key("How far the tool may turn from its orientation at the episode's start.", 1.6)
    max_lead: Positive | None = key(
        "How far steps may take the target from the measured tool, along each axis. Without it, that is the "
        "largest steps of 0.4 s, and at least two of them."
    )
    max_joint_speed: Magnitudes = key(
        "The fastest that steps move a joint. Where `safety.slew` is lower, that holds.", 1.5
    )
    force: ForceLimit | None = key("A limit on the force with which the tool presses.")
