"""The keys of the stop, and of the limits on commands and on the state."""

import math
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from rtcontrol.config.numbers import (
    MAGNITUDE,
    SECONDS,
    Count,
    Magnitudes,
    Milliseconds,
    Numbers,
    PerJoint,
    Range,
    SecondsOrZero,
)
from rtcontrol.config.schema.keys import key, section
from rtcontrol.config.values import RosName
from rtcontrol.settings import Settings


class CommandSafety(Settings):
    stop: Annotated[Any, PerJoint("zero", "hold", "damp", any_word=True)] | None = key(
        "The command that stops the robot, which may also be a choice's name. Position control takes `hold` "
        "by default, and refuses `zero`. All else takes `zero` by default, and refuses `hold`. `damp` takes "
        "away the stiffness of joints that have `gains`, so that the robot sinks down. For a gripper's "
        "action, `hold` leaves the last goal in force, and so keeps the grip."
    )
    damping: Numbers | None = key("The kd of `stop: damp`. Without it, that is the kd of the `gains`.")
    low: Numbers | None = key(
        "A lowest command that is stricter than the action's. It is no part of the contract."
    )
    high: Numbers | None = key(
        "A highest command that is stricter than the action's. It is no part of the contract."
    )
    slew: Magnitudes | None = key("The command's largest change in a second.")
    max_acceleration: Magnitudes | None = key(
        "With `stream_hz`: by how much the speed of the series may change in a second."
    )


class StateLimits(Settings):
    position: dict[str, Range] = key("Each joint's `[low, high]`, by name.", {})
    speed: Magnitudes | None = key("The highest speed of the joints.")
    tilt: Annotated[float, Field(gt=0, le=math.pi), AfterValidator(MAGNITUDE.check)] | None = key(
        "The largest angle between the robot's base and the vertical."
    )


class Safety(CommandSafety):
    stale_after_ms: Milliseconds | None = key(
        "How long a sensor, the policy node or the watchdog may be silent before that is a fault. Without "
        "it that is 100 ms, or three periods if those are longer. A sensor's periods are those of its own "
        "`rate_hz`."
    )
    blend_seconds: SecondsOrZero = key(
        "How long the command takes to move from the measured pose, or from the stop command, to the "
        "policy's after arming. A person's taking over blends in over the same time. A `tool` and `choices` "
        "stand still meanwhile.",
        1.0,
    )
    soft: StateLimits = section(
        "Limits that end the episode as a failure, which is learned. A deployed real robot stays stopped.",
        StateLimits,
    )
    hard: StateLimits = section(
        "Limits that are a fault: the robot stays stopped until `rtcontrol clear`.", StateLimits
    )
    max_missed_deadlines: Count = key("How many deadlines may be missed in a row before that is a fault.", 25)
    max_weights_age_seconds: Annotated[float, Field(ge=1, le=SECONDS.largest)] | None = key(
        "While training, the robot pauses when no new weights have come for this long."
    )
    allow_other_publishers: bool = key("Arm even though another node publishes on a command topic.", False)
    ask_controller_manager: bool = key(
        "Where a ros2_control controller manager runs, arm only if the action's controller is active, and take "
        "its deactivation for a fault.",
        True,
    )
    estop_topic: RosName = key("The topic of a `std_msgs/Bool` on which true stops the robot.", "estop")
    ready_topic: RosName | None = key(
        "The topic of a `std_msgs/Bool` that must have said true, such as a driver's word that its program "
        "runs."
    )
    max_following_error: Magnitudes | None = key(
        "A position-controlled joint that is this far from its last command is a fault. So is one that has not "
        "moved after `relative` steps that add up to this. A gripper's action has a limit only if its "
        "joint is named here."
    )
    max_joint_speed: Magnitudes | None = key(
        "The fastest that a joint can really move, in its units a second. A reading that moves faster is "
        "never acted on. Without it, a reading may move one turn a second, or as fast as its reported "
        "velocity or its recent commands explain."
    )
    max_swings: Count = key(
        "`deploy` stops a policy whose command swings across most of its range this many times in quick "
        "succession. 0 turns the check off.",
        6,
    )
