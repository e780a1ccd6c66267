"""The keys of a sensor."""

from dataclasses import replace
from functools import cached_property
from operator import gt
from typing import Annotated, Any

from pydantic import Field, model_validator

from rtcontrol.config.field_paths import leaves
from rtcontrol.config.numbers import (
    Milliseconds,
    Number,
    Positive,
    Rate,
)
from rtcontrol.config.schema.keys import FieldName, WidthAndHeight, key, required, shortened
from rtcontrol.config.values import MAX_VECTOR_SIZE, Joints, Paths, RosName, message_type
from rtcontrol.sensing.message_types import MOTION_FIELDS, PLAIN_ARRAYS, SENSOR_TYPES, SensorType, by_fields
from rtcontrol.settings import Settings

Bound = Annotated[list[Number], Field(min_length=1, max_length=256)]
Pair = Annotated[list[str], Field(min_length=2, max_length=2)]
_OWN_KEYS = {"Goal": ("achieved", "tolerance", "low", "high"), "Scene": ("bodies", "contacts")}


class Sensor(Settings):
    topic: RosName = required("The topic to subscribe to.")
    type: Annotated[str, message_type("sensor type", SENSOR_TYPES)] = required(
        "The message type: one of the short names, or any other as `package/Type`.",
        examples=list(SENSOR_TYPES),
    )
    fields: Annotated[dict[FieldName, Paths], Field(min_length=1, max_length=256)] | None = key(
        "For a `package/Type`: names of your choice, each with the paths to its numbers. Without it they "
        "are `{value: data}`, which suits `std_msgs`."
    )
    events: bool = key(
        "For a `package/Type`: its messages add up over a step and count once, and silence reads as 0. This "
        "suits rewards and verdicts.",
        False,
    )
    rate_hz: Rate | None = key(
        "How often it publishes, in the simulator too. Without it, the robot's rate is assumed, and a "
        "slower sensor goes stale."
    )
    stale_after_ms: Milliseconds | None = key(
        "How long its silence may last before that is a fault. Without it, `safety.stale_after_ms` applies."
    )
    keep_last: bool = key(
        "Once heard, it never goes stale. This suits a goal that is published once, after rtcontrol has "
        "started.",
        False,
    )
    joints: Joints | None = key(
        "The joints that it reports. A `JointState` otherwise reports all that the file names. For a "
        "`package/Type`, each field then has a value for each joint, and the fields `position` and "
        "`velocity` serve the limits, `hold` and `pd`."
    )
    size: Annotated[int, Field(ge=0, le=MAX_VECTOR_SIZE)] | None = key(
        "For the type `Gymnasium`: the length of the observation. It is derived from the environment."
    )
    site: str | None = key(
        "The scene's site at which the simulator puts an `Imu`, `Odometry`, `PoseStamped`, `WrenchStamped` "
        "or `LaserScan`. Without it, that is the floating base."
    )
    sectors: Annotated[list[Number], Field(min_length=2, max_length=4097)] | None = key(
        "Required for a `LaserScan`: rising angles from straight ahead, with a sector between each two."
    )
    max_range: Positive | None = key("Required for a `LaserScan`: the range of a sector without an echo.")
    beams: Annotated[int, Field(ge=1, le=10_000)] | None = key(
        "How many beams a simulated `LaserScan` has, all the way round. Without it there are 360."
    )
    camera: str | None = key("The scene's camera that the simulator renders. Without it, that is the first.")
    depth: bool | None = key("For an `Image`: the simulator renders each pixel's depth, in metres.")
    resolution: WidthAndHeight | None = key(
        "The camera's `[width, height]`. The simulator renders this size, or else the term's `resize`. A "
        "real camera of another size is refused."
    )
    achieved: str | None = key(
        "Required for a `Goal`: the field that should come to the goal, such as `tool.position`."
    )
    tolerance: Positive | None = key("Required for a `Goal`: the distance within which it counts as reached.")
    low: Bound | None = key("Required for a `Goal`: the lowest of each of its values that is drawn.")
    high: Bound | None = key("Required for a `Goal`: the highest of each of its values that is drawn.")
    bodies: Annotated[Joints, Field(max_length=256)] | None = key(
        "For a `Scene`: the bodies whose `BODY.position`, `BODY.orientation`, `BODY.linear_velocity` and "
        "`BODY.angular_velocity` a task may read, in the world's frame."
    )
    contacts: Annotated[dict[FieldName, Pair], Field(min_length=1, max_length=256)] | None = key(
        "For a `Scene`: fields of your choice, each with two bodies. It reads the force with which they press "
        "on each other, with all that they carry. The floor belongs to `world`."
    )

    @model_validator(mode="before")
    @classmethod
    def _by_its_short_name(cls, values: Any) -> Any:
        return shortened(
            values, {name: kind.ros_type for name, kind in SENSOR_TYPES.items() if name not in PLAIN_ARRAYS}
        )

    @model_validator(mode="after")
    def _keys_agree(self) -> "Sensor":
        if self.events and (self.type in SENSOR_TYPES or self.keep_last or self.joints):
            raise ValueError("`events` is for a package/Type sensor without `keep_last` or `joints`")
        if self.joints and self.type not in SENSOR_TYPES:
            for name, paths in (self.fields or {"value": "data"}).items():
                if len(leaves(paths)) != len(self.joints):
                    raise ValueError(
                        f"fields.{name}: needs a value for each of the {len(self.joints)} `joints`. "
                        "For other fields, add a second sensor on the same topic"
                    )
        return self

    @model_validator(mode="after")
    def _has_the_keys_of_its_type(self) -> "Sensor":
        for kind, names in _OWN_KEYS.items():
            for name in names:
                if self.type != kind and getattr(self, name) is not None:
                    raise ValueError(f"`{name}` needs `type: {kind}`")
                if self.type == kind == "Goal" and getattr(self, name) is None:
                    raise ValueError(f"a Goal needs the key `{name}`")
        if self.depth and self.type != "Image":
            raise ValueError("`depth` needs `type: Image`")
        if self.type == "Scene" and not (self.bodies or self.contacts):
            raise ValueError("a Scene needs `bodies` or `contacts`")
        low = self.low or []
        high = self.high or []
        if len(low) != len(high) or any(map(gt, low, high)):
            raise ValueError("`low` and `high` need the same length, and no low may be above its high")
        return self

    @cached_property
    def kind(self) -> SensorType:
        if self.type == "Goal":
            return replace(SENSOR_TYPES["Goal"], fields={"desired": len(self.low or [])})
        if self.type == "Scene":
            fields = {
                f"{body}.{field}": size for body in self.bodies or [] for field, size in MOTION_FIELDS.items()
            }
            return replace(SENSOR_TYPES["Scene"], fields=fields | dict.fromkeys(self.contacts or {}, 1))
        if self.type in SENSOR_TYPES:
            return SENSOR_TYPES[self.type]
        return replace(
            by_fields(self.type, self.fields or {"value": "data"}, bool(self.joints)), optional=self.events
        )
