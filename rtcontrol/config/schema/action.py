"""The keys of an action, or of one part of it."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from rtcontrol.actions.command_types import CARTESIAN, COMMAND_TYPES, GRIPPERS, TWISTS
from rtcontrol.config.numbers import (
    Magnitudes,
    Numbers,
    Pose,
    Positive,
    Seconds,
)
from rtcontrol.config.schema.clips import ActionClip
from rtcontrol.config.schema.keys import key, required, shortened
from rtcontrol.config.schema.safety import CommandSafety
from rtcontrol.config.schema.tools import ToolSteps
from rtcontrol.config.values import Choices, Constant, Joints, Paths, RosName, message_type
from rtcontrol.settings import Settings


class PdLaw(Settings):
    kp: Numbers = required("The stiffness.")
    kd: Numbers = required("The damping.")


class Gains(Settings):
    kp: Numbers = required("The stiffness: effort for each unit of distance from the target.")
    kd: Numbers = required("The damping: effort for each unit of speed.")
    max_effort: Magnitudes | None = key(
        "The largest effort of each joint, in the simulator and with `as_effort`. A driver keeps its own limits."
    )
    topic: RosName | None = key(
        "Send the gains on this topic with each command, as a `Float64MultiArray` of every kp and then every kd."
    )
    kp_fields: Paths | None = key("Send each joint's kp at this path of the action's own message.")
    kd_fields: Paths | None = key("Send each joint's kd at this path of the action's own message.")
    as_effort: bool = key(
        "The controller takes efforts, which the policy node computes from the gains on each message of the "
        "joints. It needs `max_effort`, and its stop is `damp`.",
        False,
    )

    @model_validator(mode="after")
    def _go_one_way(self) -> "Gains":
        if (self.kp_fields is None) != (self.kd_fields is None):
            raise ValueError("give both `kp_fields` and `kd_fields`, or neither")
        if sum(map(bool, (self.topic, self.kp_fields, self.as_effort))) > 1:
            raise ValueError(
                "give only one of `topic`, `kp_fields` and `as_effort`. `null` drops an inherited key"
            )
        return self


class Action(Settings):
    topic: RosName = required("The topic to publish commands on, or the name of a gripper's action.")
    type: Annotated[str, message_type("command type", COMMAND_TYPES)] = key(
        "The message type: one of the short names, or any other as `package/Type`, with `fields`. "
        "`GripperCommand` and `ParallelGripperCommand` are actions, which get a goal whenever the target changes. "
        "With a `tool`, a `PoseStamped`, a `TwistStamped` or a `Twist` carries the tool's pose or velocity.",
        "Float64MultiArray",
        examples=list(COMMAND_TYPES),
    )
    controller: RosName | None = key(
        "The ros2_control controller behind the topic. Arming activates it, in place of those that claim its "
        "joints, and disarming switches back. Without it, the controller must already be active."
    )
    max_effort: Positive | None = key(
        "For a gripper's action: the effort in each goal. Without it, a `GripperCommand` says 0, and a "
        "`ParallelGripperCommand` leaves it to the controller."
    )
    fields: Paths | None = key("For a `package/Type`: the path at which each joint's value goes.")
    constants: dict[Paths, Constant] = key(
        "Values by path that are the same in every message, the stop included. They need `fields`, or a "
        "twist.",
        {},
    )
    checksum: Literal["unitree"] | None = key(
        "Fill in `crc` in every message, the stop included. It is for `unitree_go/LowCmd` and "
        "`unitree_hg/LowCmd`, and follows the SDK's source. It has not met hardware."
    )
    interface: Literal["effort", "velocity", "position"] = required(
        "What a command is. That is what the controller takes, unless the `gains` say `as_effort`."
    )
    joints: Joints = required(
        "The commanded joints, in the controller's order. For a twist they are axes, such as `[linear.x, "
        "angular.z]`."
    )
    tool: ToolSteps | None = key(
        "Make each action a small step of the tool that these joints move. It needs `interface: position`. "
        "`low`, `high` and the `safety` limits are still the joints'."
    )
    relative: bool = key(
        "For position control or `pd`: each action is a step of `scale` · action. `low` and `high` stay "
        "absolute. It cannot go with `operator.override_topic`.",
        False,
    )
    relative_to: Literal["target", "pose"] | None = key(
        "What a `relative` step is added to: the last `target`, or the `pose` that is measured as it is "
        "sent, with which a joint that sags under load creeps. Without it, a new run takes `target`, a "
        "policy keeps what it was trained with, and a policy without a contract gets `pose`."
    )
    max_lead: Numbers | None = key(
        "How far `relative` steps may take the target from the measured pose. Without it, that is the "
        "largest steps of 0.2 s plus `smoothing_seconds`, and at least two of them. As with `safety.slew`, a "
        "policy may run with another value than it was trained with."
    )
    low: Numbers | None = key("The lowest command. It is required, unless there are `choices`.")
    high: Numbers | None = key("The highest command. It is required, unless there are `choices`.")
    scale: Magnitudes | None = key(
        "The target is `offset` + `scale` · action. Without it, actions from −1 to 1 span `low` to `high`. "
        "`offset`, `pd` and `relative` need it."
    )
    offset: Pose | None = key("The target of a zero action. With a `scale` it is 0 unless stated.")
    clip: ActionClip | None = key(
        "The largest size of an action, before it is scaled, or else a `low` and a `high`. Without it that "
        "is 1, or unlimited where there is a `scale` and the action is not `relative`."
    )
    smoothing_seconds: Seconds | None = key(
        "The time constant of a low-pass filter on the command. It is part of the contract, and a stop "
        "bypasses it."
    )
    pd: PdLaw | None = key(
        "For `interface: effort`: the target is a position, and the command is the effort kp · (target − "
        "position) − kd · velocity. That is computed once a tick, which suits only soft joints: see `gains`."
    )
    gains: Gains | None = key(
        "The stiffness and damping with which the joints go to a position or a speed. The simulator applies "
        "them at each physics step. Unless one of their keys sends them, the driver must already have them."
    )
    stream_hz: Annotated[float, Field(ge=0.001, le=500)] | None = key(
        "Send each command as a series of small steps at this rate, which arrives within the period. "
        "`safety.slew` and `safety.max_acceleration` limit the series. A stop still goes at once."
    )
    choices: Choices | None = key(
        "Up to 1,024 named commands, which make the action discrete. `low` and `high` then default to their "
        "span, which includes 0 for an effort or a velocity."
    )
    safety: CommandSafety | None = key(
        "This part's own stop and limits on commands, as under the robot's `safety`. Where both state "
        "a limit, the stricter holds."
    )

    @model_validator(mode="before")
    @classmethod
    def _by_its_short_name(cls, values: Any) -> Any:
        named = shortened(values, COMMAND_TYPES)
        if isinstance(named, dict) and named.get("type") in GRIPPERS.values():
            raise ValueError("`fields` does not apply to a gripper's action, which takes goals")
        return named

    @model_validator(mode="after")
    def _suits_its_type(self) -> "Action":
        if not self.is_gripper:
            if self.max_effort:
                raise ValueError(
                    f"`max_effort` needs a `type` of {' or '.join(GRIPPERS)}, or belongs in `gains`"
                )
            return self
        if self.interface != "position" or len(self.joints) != 1:
            raise ValueError(f"a {self.type} needs `interface: position`, and exactly one of `joints`")
        for name in ("stream_hz", "gains", "constants", "checksum"):
            if getattr(self, name):
                raise ValueError(f"`{name}` does not apply to a {self.type}, which takes goals")
        return self

    @model_validator(mode="after")
    def _suits_its_tool(self) -> "Action":
        if not self.tool:
            if self.type == "PoseStamped":
                raise ValueError("a PoseStamped carries the pose of a `tool`, and this action has none")
            return self
        if self.interface != "position" or self.is_gripper:
            raise ValueError(
                "a `tool` needs `interface: position` and the arm's joints, whatever the `type` is"
            )
        for name in ("relative", "choices", "scale", "offset", "clip", "smoothing_seconds", "pd"):
            if getattr(self, name):
                raise ValueError(f"`{name}` does not apply to the steps of a `tool`. Set it to null")
        if self.is_cartesian and self.gains:
            raise ValueError(f"`gains` do not apply to a {self.type}, whose controller moves the joints")
        return self

    @property
    def is_cartesian(self) -> bool:
        """Whether its joints' command goes out as the tool's pose or twist."""
        return bool(self.tool) and self.type in CARTESIAN

    @property
    def is_base_twist(self) -> bool:
        """Whether its `joints` are the axes of a twist."""
        return self.type in TWISTS and not self.tool

    @property
    def is_gripper(self) -> bool:
        """Whether it is a gripper's action."""
        return self.type in GRIPPERS
