"""The keys of resets, of the curriculum, and of a person who takes over."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from rtcontrol.config.numbers import (
    Count,
    Magnitudes,
    Milliseconds,
    Number,
    Numbers,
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
        "The number of each joint's axis, or that of a tool's, such as `tool.x` or `tool.rz`. An axis sets a "
        "speed, an effort or a tool's step, and moves a position from where it is. "
        "It moves nothing until it has been seen near zero.",
        {},
    )
    reversed: list[str] = key("The joints whose axis runs the other way.", [])
    choices: dict[str, Count] = key(
        "The number of each choice's button. A position stays chosen, while a speed or an effort lasts as "
        "long as its button is held.",
        {},
    )
    sweep_seconds: Seconds = key("How long a position takes to cross its range, at full deflection.", 4.0)


class TwistDevice(Settings):
    topic: RosName = key("The topic of its twist.", "spacenav/twist")
    type: Literal["Twist", "TwistStamped"] = key("The twist's message type.", "Twist")
    tool: str | None = key("Which of the `tools` it moves, where the action moves several.")
    full_scale: Positive = key("The value of an axis that gives the largest step or turn.", 0.7)
    dead_zone: Share = key("The share of `full_scale` below which an axis is at rest.", 0.1)
    reversed: list[str] = key("The tool's axes that run the other way, such as `tool.y`.", [])
    choices: dict[str, Count] = key("The number of each choice's button, such as `{open: 0, shut: 1}`.", {})
    buttons_topic: RosName = key("The topic of the `sensor_msgs/Joy` that has those buttons.", "spacenav/joy")
    linger_seconds: Seconds = key("How long the person keeps the robot after the last motion or press.", 0.5)


class Leader(Settings):
    topic: RosName = required("The topic of the leader's `sensor_msgs/JointState`.")
    joints: dict[str, str] = key("The leader's name for each commanded joint that it calls otherwise.", {})
    scale: Magnitudes = key("Each joint's target is `offset` + `scale` · the leader's position.", 1)
    offset: Numbers = key("What is added to the leader's scaled positions.", 0)
    button: Count | None = key(
        "The button on `operator.gamepad_topic` that takes over while it is held. Without it, the leader has "
        "the robot whenever it publishes."
    )


class Operator(Settings):
    joy: Joystick | None = key("A joystick to take over with.")
    twist: TwistDevice | None = key(
        "A SpaceMouse or the like that moves a tool. Any motion of it takes over."
    )
    leader: Leader | None = key("An arm of the same build, which the robot follows.")
    override_topic: RosName | None = key(
        "The topic of a `std_msgs/Float64MultiArray` to take over with. It has one value for each joint, in "
        "the robot's units. Falling silent hands back."
    )
    stale_after_ms: Milliseconds = key(
        "How long these topics may be silent. A silent joystick is then a fault.", 250.0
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

    @model_validator(mode="after")
    def _follows_one_pose(self) -> "Operator":
        if self.leader and self.override_topic:
            raise ValueError("give either `leader` or `override_topic`")
        return self

    @property
    def can_drive(self) -> bool:
        return bool(self.joy or self.twist or self.leader or self.override_topic)

    @property
    def buttons_topic(self) -> str:
        return self.gamepad_topic or (self.joy.topic if self.joy else "joy")


class Curriculum(Settings):
    episodes: int = key("How many of the last episodes at the highest level are judged.", 20, ge=1, le=10_000)
    promote_above: Share = key("The next level opens when over this share of them succeeded.", 0.8)
    level: str | None = key("Hold every episode to the level of this name.")
