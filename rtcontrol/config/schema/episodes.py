"""The keys of resets, of the curriculum, and of a person who takes over."""

from typing import Annotated

from pydantic import Field

from rtcontrol.config.numbers import (
    Count,
    Milliseconds,
    Number,
    Pose,
    Positive,
    Seconds,
    SecondsOrZero,
    Share,
)
from rtcontrol.config.schema.keys import key, required
from rtcontrol.config.values import RosName
from rtcontrol.settings import Settings


class Home(Settings):
    pose: Pose = key("Where to move to.", "default_pose")
    speed: Positive = key("The speed of the joint that has furthest to go.", 0.2)
    tolerance: Positive = key("How near to the pose counts as there.", 0.05)


class Still(Settings):
    speed: Positive = key("No velocity may be higher, and no position may drift faster.", 0.05)
    seconds: Seconds = key("How long that has to hold.", 0.5)


class Reset(Settings):
    home: Home | None = key(
        "Move the position- and velocity-controlled joints to a pose, in a straight line that avoids nothing."
    )
    service: RosName | None = key(
        "A `std_srvs/Trigger` service to call, which answers once the robot is ready. On real hardware it "
        "is called only after the stop has been held for a second."
    )
    prompt: Annotated[str, Field(min_length=1, max_length=200)] | None = key(
        "Show this text, and wait for Enter or `rtcontrol proceed`."
    )
    still: Still | None = key("Wait until the robot is at rest.")
    pause_seconds: SecondsOrZero = key(
        "The wait where nothing else tells that the robot is ready, counted from when it is within its soft "
        "limits.",
        1.0,
    )
    timeout_seconds: Seconds = key("A stage that takes longer is a fault. A prompt has no limit.", 30.0)


class Joystick(Settings):
    topic: RosName = key("The topic of the `sensor_msgs/Joy`.", "joy")
    button: Count = required("The number of the button that takes over while it is held.")
    axes: dict[str, Count] = key(
        "The number of each joint's axis. An axis sets a speed or an effort, and moves a position from "
        "where it is. It moves nothing until it has been seen near zero.",
        {},
    )
    reversed: list[str] = key("The joints whose axis runs the other way.", [])
    choices: dict[str, Count] = key(
        "The number of each choice's button. A position stays chosen, while a speed or an effort lasts as "
        "long as its button is held.",
        {},
    )
    sweep_seconds: Seconds = key("How long a position takes to cross its range, at full deflection.", 4.0)


class Operator(Settings):
    joy: Joystick | None = key("A joystick to take over with.")
    override_topic: RosName | None = key(
        "The topic of a `std_msgs/Float64MultiArray` to take over with. It has one value for each joint, in "
        "the robot's units. Falling silent hands back."
    )
    stale_after_ms: Milliseconds = key(
        "How long either topic may be silent. A silent joystick is then a fault.", 250.0
    )
    gamepad_topic: RosName | None = key(
        "The topic of the `sensor_msgs/Joy` whose buttons switch `modes`. Without it, that is the topic of "
        "`operator.joy`, or else `joy`."
    )
    handback_seconds: SecondsOrZero = key(
        "The action moves from the person's to the policy's over this time. A choice changes at its end.", 0.5
    )
    success_reward: Number | None = key(
        "What is added to the reward of a step that a person marks as a success. Unless stated it is 1 "
        "without a task, and 0 with one."
    )

    @property
    def can_drive(self) -> bool:
        return bool(self.joy or self.override_topic)

    @property
    def buttons_topic(self) -> str:
        return self.gamepad_topic or (self.joy.topic if self.joy else "joy")


class Curriculum(Settings):
    episodes: int = key("How many of the last episodes at the highest level are judged.", 20, ge=1, le=10_000)
    promote_above: Share = key("The next level opens when over this share of them succeeded.", 0.8)
    level: str | None = key("Hold every episode to the level of this name.")
