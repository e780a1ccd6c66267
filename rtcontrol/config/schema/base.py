"""The keys of the frozen policy that a learned correction is added to."""

from typing import Annotated

from pydantic import Field

from rtcontrol.config.numbers import Magnitudes
from rtcontrol.config.schema.keys import key
from rtcontrol.config.schema.observation import History, Term
from rtcontrol.settings import Settings

VIEW_KEYS = ("observation", "history", "action_history", "observe_last_command")
"""They say what the base sees, as the robot's keys of the same names do for the correction."""
SERVER_DIGEST = "server"
DEFAULT_BOUND = 0.3


class Base(Settings):
    policy: str | None = key("The POLICY that `train` learns a correction to. `--base` sets it.")
    bound: Magnitudes | None = key(
        "The most that the correction adds to a continuous value of the base's action, in the action's own "
        "units. Where −1 to 1 spans `low` to `high`, 0.2 is a tenth of that range. Without it, that is 0.3. "
        "A trained correction keeps its own."
    )
    observation: Annotated[list[Term], Field(min_length=1)] | None = key(
        "The terms that the base reads, if they are not the robot's `observation`. A base that has a contract "
        "or a robot file brings its own. `CAMERA.image` and `CAMERA.features` stand for the robot's term of that "
        "camera, as pixels or through its encoder."
    )
    history: History | None = key("The base's `history`, if that is not the robot's.")
    action_history: Annotated[int, Field(ge=0, le=1000)] | None = key(
        "How many past actions the base sees. A trained policy keeps its own, and for one that others trained it "
        "is the robot's `action_history`, or else 0."
    )
    observe_last_command: bool | None = key("Whether the base sees the last command, found in the same way.")
    digest: Annotated[str, Field(max_length=64)] | None = key(
        "The hash of the base's file, or `server`. `train` fills it in, so that a correction is never added to "
        "another policy than its own."
    )
