"""The keys that say how others' data is read."""

from typing import Annotated, Literal

from pydantic import Field

from rtcontrol.config.numbers import Count, Number, Seconds
from rtcontrol.config.schema.keys import key, required
from rtcontrol.settings import Settings

Unit = Literal["radians", "degrees", "metres", "millimetres"]


class DatasetJoint(Settings):
    name: str | None = key("Its name in the dataset, where that is another.")
    unit: Unit | None = key("The unit of its positions there. Without it, `dataset.unit` applies.")
    scale: Number | None = key(
        "In place of a unit: the robot's position is `offset` + `scale` · the dataset's."
    )
    offset: Number = key("The robot's position where the dataset has 0.", 0.0)


class DatasetFeature(Settings):
    source: str = required("The dataset's feature, such as `observation.images.top`.", alias="from")
    select: Annotated[list[Count], Field(min_length=1)] | None = key(
        "The places of the values in the feature. Without it, joints are found by name, and any other field "
        "takes the whole feature."
    )
    scale: Number = key("A factor from the feature's unit to the robot's.", 1.0)


class Dataset(Settings):
    rewards: Literal["task", "recorded"] | None = key(
        "Whether the robot's task rewards the steps of a run or a LeRobot dataset anew, or they keep the "
        "recorded rewards. Without it, the task does, unless there is none or it is the one that they had."
    )
    command_gap_seconds: Seconds | None = key(
        "In a bag, an episode ends once no command has come for this long. Without it, that is 0.5 s, or "
        "three periods if they are longer."
    )
    unit: Unit = key(
        "The unit of a LeRobot dataset's joint positions. Speeds are in the same a second.", "radians"
    )
    joints: dict[str, DatasetJoint] | None = key(
        "The joints that a LeRobot dataset names or measures otherwise, each under the robot's name for it."
    )
    features: dict[str, DatasetFeature] | None = key(
        "Where a LeRobot dataset has what is not found by name, under `SENSOR.FIELD` or `action`."
    )
    all_succeed: bool = key(
        "Each episode of a LeRobot dataset ends in a success, as if a person had marked it.", False
    )
    instruction: str | None = key(
        "The task in words, which `export --format lerobot` writes for a language-conditioned policy. Without "
        "it, that is the name of the task or of the robot."
    )
