"""The keys of the simulator."""

from typing import Annotated, Any

from pydantic import Field

from rtcontrol.config.numbers import (
    Chance,
    Factors,
    Positive,
    PositiveOrZero,
)
from rtcontrol.config.schema.keys import key, required, section
from rtcontrol.settings import Settings


class Wheels(Settings):
    left: str = required("The left wheel's joint.")
    right: str = required("The right wheel's joint.")
    radius: Positive = required("The radius of a wheel.")
    separation: Positive = required("The distance between the wheels.")


class JointVariation(Settings):
    mass: Factors | None = key("A factor on the mass of the link that the joint moves.")
    damping: Factors | None = key("A factor on the joint's damping.")
    friction: Factors | None = key("A factor on the joint's dry friction.")
    armature: Factors | None = key("A factor on the joint's armature.")
    motor_strength: Factors | None = key("A factor on the strength of the joint's motor.")


class Variation(Settings):
    mass: Factors | None = key("A factor on the mass, drawn for each body.")
    friction: Factors | None = key("One factor on the friction of all contacts and joints.")
    motor_strength: Factors | None = key("A factor on the strength, drawn for each motor.")
    joints: dict[str, JointVariation] | None = key(
        "Further factors for single joints, each under the joint's name. `rtcontrol identify` writes them."
    )


class Sim(Settings):
    scene: str | None = key(
        "The MuJoCo file. Velocity and position commands need such actuators on the joints."
    )
    gymnasium: str | None = key(
        "The id of a Gymnasium environment to simulate. It is filled in when you name one as the robot."
    )
    gymnasium_options: dict[str, Any] = key(
        "Keyword arguments for `gymnasium.make`, such as `{reward_type: dense, max_episode_steps: 100}`.", {}
    )
    keyframe: str | None = key("The scene's keyframe that episodes start from.")
    mode: str | None = key(
        "The mode that `deploy --sim` starts in. Without it, that is the one with `policy: own`."
    )
    hang: bool | None = key(
        "Hold a floating robot's base still, 1 m above its start, as it is held for `rtcontrol identify`."
    )
    motor_strength: dict[str, Positive] | None = key(
        "By joint: a factor on its motor's effort, on its servo's gains, and on their limit."
    )
    wheels: Wheels | None = key("The differential drive that carries out a twist.")
    substeps: Annotated[int, Field(ge=1, le=10_000)] | None = key(
        "Physics steps in a period. Without it, they follow from the scene's time step."
    )
    noise: dict[str, dict[str, PositiveOrZero]] = key(
        "Standard deviations by sensor and field, such as `{joints: {position: 0.002}}`. The task reads the "
        "same noisy values.",
        {},
    )
    dropped_readings: dict[str, Chance] = key(
        "The chance that a message is lost, by sensor. A tick is skipped with its sensor's message, in "
        "lockstep too.",
        {},
    )
    dropped_commands: Chance = key("The chance that a command is lost.", 0.0)
    randomize: Variation = section("Factors on the scene's own values, drawn for each episode.", Variation)
