"""The keys of a run's recording of ROS messages."""

from typing import Annotated

from pydantic import Field

from rtcontrol.config.schema.keys import key
from rtcontrol.config.values import RosName
from rtcontrol.settings import Settings


class Bag(Settings):
    record: bool = key(
        "Keep the sensors' and the commands' own messages in the run's `bags/`, for `ros2 bag play` and "
        "Foxglove. It needs a run folder, and ROS: lockstep has no messages.",
        False,
    )
    other_topics: list[RosName] = key(
        "Further topics to keep, of any type that is installed. One that nothing publishes is left out.",
        ["/tf", "/tf_static", "robot_description"],
        max_length=256,
    )
    jpeg_quality: Annotated[int, Field(ge=1, le=95)] | None = key(
        "Keep each 8-bit `Image` as a JPEG of this quality, on `TOPIC/compressed`. Without it, images are "
        "kept exactly, which takes far more room. The learner's frames are not affected."
    )
