"""The keys of the observation's terms and their history."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from rtcontrol.config.numbers import (
    Count,
    Magnitudes,
    Number,
    Pose,
    Positive,
    Range,
    Rate,
    Seconds,
    SecondsOrZero,
)
from rtcontrol.config.schema.clips import TermClip
from rtcontrol.config.schema.keys import WidthAndHeight, key, required
from rtcontrol.config.values import Joints
from rtcontrol.settings import Settings

Ages = Annotated[list[Annotated[int, Field(ge=0, le=999)]], Field(min_length=1, max_length=1000)]
Order = Literal["oldest_first", "newest_first"]
Stack = Literal["frame", "term"]
Start = Literal["repeat", "zeros"]
Phases = Annotated[list[Number], Field(min_length=1)]
Form = Literal[
    "cos_sin",
    "sin_cos",
    "cos",
    "sin",
    "projected_gravity",
    "distance_bearing",
    "difference",
    "relative",
    "two_columns",
    "gray",
]


class Hinge(Settings):
    joint: str = required("The joint's name.")
    axis: Literal["x", "y", "z", "-x", "-y", "-z"] = required(
        "What the next body turns about as the joint's position rises. From a child to its parent, that is "
        "the reverse of the joint's own axis."
    )


Hinges = Annotated[list[Hinge], Field(min_length=1, max_length=16)]


class Rest(Settings):
    command: str = required("The field that holds the wish, such as `cmd_vel.planar`.")
    below: Positive = required("The clock rests while the length of that vector is below this.")
    phases: Phases | None = key(
        "Where each hand stands at rest, in turns. Without it, the sines and cosines are all 0."
    )
    restart: bool = key(
        "After a rest, the hands start again from the term's `phases`. Otherwise they have run on.", False
    )


class TermHistory(Settings):
    length: Annotated[int, Field(ge=1, le=1000)] | None = key("How many ticks of this term are stacked.")
    ages: Ages | None = key("The ticks to stack, in place of a `length`, as in the robot's `history`.")
    order: Order | None = key("The order of the ticks. Without it, that is the robot's `history.order`.")
    start: Start | None = key(
        "What stands for the ticks before an episode began. Without it, that is the robot's `history.start`."
    )

    @model_validator(mode="after")
    def _says_which_ticks(self) -> "TermHistory":
        if (self.length is None) == (self.ages is None):
            raise ValueError("give either `length` or `ages`")
        return self


class Term(Settings):
    source: str = required(
        "Where the values come from: `SENSOR.FIELD`, `TOOL.FIELD`, `previous_action`, `constant` or `clock`. With a "
        "`motion`, there are also `motion.position`, `motion.velocity`, `motion.orientation` and `motion.phase`.",
        alias="from",
    )
    name: Annotated[str, Field(min_length=1, max_length=60)] | None = key(
        "A name by which `policy.inputs` can tell this term from others of the same source."
    )
    joints: Joints | None = key(
        "The joints to take from the field. Without it, they are those that the policy moves, in the order "
        "of its action."
    )
    zeroed: Joints | None = key("Those of the joints that always read 0, such as the positions of wheels.")
    select: Annotated[list[Count], Field(min_length=1)] | None = key(
        "The positions to take from the field, counted from 0."
    )
    ranges: Annotated[list[Range], Field(min_length=1)] | None = key(
        "A `[low, high]` for each value that is taken from a sensor, to which it is limited before all else. "
        "This keeps a wished twist to what the policy was trained on."
    )
    through: Hinges | None = key(
        "For an orientation or an angular velocity: the hinges that lead from the sensor's body to the body "
        "that the policy wants it of, in that order. For `motion.orientation` they lead to the anchor."
    )
    form: Form | None = key(
        "A conversion. `cos_sin` gives all cosines and then all sines, and `sin_cos` the reverse. "
        "`cos` and `sin` give one half. "
        "`projected_gravity` turns an orientation into the unit vector of gravity in its frame. "
        "`distance_bearing` turns a position into its distance and bearing from the sensor `seen_from`. "
        "`difference` subtracts the position of `seen_from`. `relative` gives a position or an orientation in "
        "the frame of `seen_from`, the latter as `two_columns`. "
        "`two_columns` turns an orientation into the six values of its matrix's first two columns, which never jump. "
        "`gray` gives an image one channel in place of three.",
        alias="as",
    )
    seen_from: str | None = key(
        "For `distance_bearing`, `difference` and `relative`: the sensor or tool that it is seen from. "
        "Both must be in the same frame. For `motion.orientation`: the sensor that gives the robot's orientation."
    )
    offset: Pose = key("What is subtracted from the values.", 0)
    scale: Magnitudes = key("What the values are multiplied by, after the offset.", 1)
    clip: TermClip | None = key("The largest size of a value after the scale, or else a `low` and a `high`.")
    history: TermHistory | None = key(
        "This term's own history, in place of the robot's. The terms are then stacked one after another."
    )
    value: Annotated[list[Number], Field(min_length=1)] | None = key("For `constant`: the values.")
    period_seconds: Seconds | None = key("For `clock`: the time that one turn takes.")
    phases: Phases | None = key("For `clock`: where each of its hands starts, in turns.")
    rest: Rest | None = key("For `clock`: make it rest while the robot is asked to stand.")
    crop: Annotated[list[Count], Field(min_length=4, max_length=4)] | None = key(
        "For an image: the part to keep, as `[left, top, width, height]` in the camera's pixels."
    )
    resize: WidthAndHeight | None = key(
        "For an image: the `[width, height]` that the policy sees. Each pixel is the mean of those that it "
        "covers. Without it, the size is the crop's, or else the sensor's `resolution`."
    )
    frames: Annotated[int, Field(ge=1, le=16)] | None = key(
        "For an image: the policy sees the images of this many of its last decisions, or else one. An "
        "episode's first image is repeated."
    )
    encoder: Annotated[str, Field(min_length=1, max_length=4096)] | None = key(
        "For an image: the policy sees the features of this frozen, pretrained model in place of the pixels. It "
        "is `default`, an id on the Hugging Face hub, a model's folder, or an ONNX file that was made of one."
    )
    stage: Annotated[int, Field(ge=1, le=4)] | None = key(
        "With an `encoder`: how many quarters of the model are used, or else one. Later features say more of "
        "what a thing is, and less of where."
    )
    keypoints: Annotated[int, Field(ge=1, le=2048)] | None = key(
        "With an `encoder`: how many of its channels are used, or else 64. Each gives an x, a y and a strength."
    )
    observed: bool | None = key("For an image: `false` only logs it, for a `detector`.")
    value_range: Range | None = key(
        "Required for an image of over 8 bits a pixel: the `[low, high]` values that become black and white. "
        "Depth is in metres, and `mono16` in the camera's counts."
    )


class History(Settings):
    length: int = key("How many ticks are stacked.", 1, ge=1, le=1000)
    ages: Ages | None = key(
        "The ticks to stack, in place of `length` and `order`. Each is given by its age, where 0 is the newest."
    )
    stack: Stack = key(
        "`frame` puts all terms of one tick before those of the next. `term` puts all ticks of one term "
        "before those of the next.",
        "frame",
    )
    order: Order = key("The order of the ticks.", "oldest_first")
    start: Start = key(
        "What stands for the ticks before an episode began: its first tick, or zeros.", "repeat"
    )

    @model_validator(mode="after")
    def _says_which_ticks(self) -> "History":
        if self.ages and self.length > 1:
            raise ValueError("give either `length` or `ages`")
        return self


class MotionFile(Settings):
    file: str = required(
        "The motion: an ONNX model that holds it, an `.npz` with `joint_pos`, `joint_vel` and `body_quat_w`, "
        "or a `.csv` whose rows are the root's position, its orientation as x, y, z, w, and the joints."
    )
    joints: Joints | None = key(
        "The file's joints, in its order. Without it, they are those that the policy moves, in the order of "
        "its action."
    )
    body: Count | None = key("Which of the bodies in `body_quat_w` is the anchor, counted from 0.")
    through: Hinges | None = key(
        "The hinges that lead from the file's body to the anchor, where the file does not hold the anchor."
    )
    rate_hz: Rate | None = key(
        "The file's frames a second, between which ticks are interpolated. Without it, that is the `fps` "
        "of an `.npz`, or else one frame a tick."
    )
    start_seconds: SecondsOrZero = key("Where in the file to begin.", 0.0)
    end_seconds: Seconds | None = key("Where in the file to end. Without it, that is its last frame.")
