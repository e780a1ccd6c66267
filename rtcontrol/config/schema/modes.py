"""The keys of the modes that a deployed robot switches between: poses, policies and damping."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, model_validator

from rtcontrol.config.numbers import Count, Numbers, Pose, Seconds, SecondsOrZero
from rtcontrol.config.schema.keys import key, required
from rtcontrol.settings import Settings

OWN_POLICY = "own"


def mode_name(name: str) -> str:
    """It becomes part of a service's name, and a folder's."""
    if not re.fullmatch(r"[A-Za-z]\w{0,39}", name, re.ASCII):
        raise ValueError(
            f"'{name:.60}' cannot name a mode: use a letter, and then up to 39 letters, digits and underscores"
        )
    return name


class Keyframe(Settings):
    pose: Pose = required("Where the position-controlled joints go. Those that a mapping leaves out stay.")
    seconds: Seconds = required("How long the move from the pose before it takes.")


class PoseGains(Settings):
    kp: Numbers = required("The stiffness. A velocity-controlled joint gets none.")
    kd: Numbers = required("The damping.")


class ModeSettings(Settings):
    policy: Annotated[str, Field(min_length=1)] | None = key(
        "Makes the mode a policy. `own` is the one that is being deployed. A policy file gets this robot file's "
        "observation and action. A folder that `init --export` wrote, a run folder and a built-in bring their own."
    )
    keyframes: Annotated[list[Keyframe], Field(min_length=1, max_length=1000)] | None = key(
        "Makes the mode a pose. The robot moves from where it is through each of these, and stays at the last."
    )
    damping: Numbers | None = key(
        "Makes the mode limp: no stiffness, and this much damping. It can be entered from every mode, at once."
    )
    gains: PoseGains | None = key("For a pose: its own gains. Without it, they are the action's.")
    entered_from: list[str] | None = key(
        "The modes from which it may be entered. Without it, a pose may be entered from every mode, and a "
        "policy from every other policy.",
        alias="from",
    )
    then: str | None = key(
        "The mode that follows once a pose has been reached, or a policy's `motion` has ended."
    )
    buttons: Annotated[list[Count], Field(min_length=1, max_length=8)] | None = key(
        "The numbers of the gamepad's buttons that switch to it when they are pressed together."
    )
    blend_seconds: SecondsOrZero | None = key(
        "How long the command and the gains take to change from the last mode's to this one's. Without it, "
        "that is 0.1 s for a policy and 0.3 s for a pose, and `safety.blend_seconds` where arming enters a policy."
    )

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> "ModeSettings":
        if sum(kind is not None for kind in (self.policy, self.keyframes, self.damping)) != 1:
            raise ValueError("give exactly one of `policy`, `keyframes` and `damping`")
        if self.gains and not self.keyframes:
            raise ValueError("`gains` is for a pose. A policy has those of its own robot file")
        waits = self.entered_from, self.then, self.blend_seconds
        if self.damping is not None and any(value is not None for value in waits):
            raise ValueError(
                "damping is entered from every mode at once, and never ends: "
                "it takes no `from`, `then` or `blend_seconds`"
            )
        return self


Modes = Annotated[dict[Annotated[str, AfterValidator(mode_name)], ModeSettings], Field(max_length=32)]
