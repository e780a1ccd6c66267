"""The robot file's keys, with their types, defaults and descriptions.

The manual's reference and the JSON Schema are made from these: run `python docs/make_reference.py`.
"""

import math
import sys
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from rtcontrol.actions.command_types import COMMAND_TYPES, TWISTS
from rtcontrol.config.field_paths import full_type, leaves
from rtcontrol.config.numbers import (
    MAGNITUDE,
    SECONDS,
    Chance,
    Count,
    Factors,
    Magnitudes,
    MillisecondRange,
    Milliseconds,
    Number,
    Numbers,
    PerJoint,
    Pose,
    Positive,
    PositiveOrZero,
    Range,
    Rate,
    Seconds,
    SecondsOrZero,
    Share,
)
from rtcontrol.config.values import MAX_VECTOR_SIZE, Choices, Constant, Joints, Paths, RosName, message_type
from rtcontrol.sensing.message_types import SENSOR_TYPES, SensorType, by_fields
from rtcontrol.settings import Settings

FieldName = Annotated[str, Field(pattern=r"^\w{1,60}$")]
WidthAndHeight = Annotated[list[Annotated[int, Field(ge=1, le=4096)]], Field(min_length=2, max_length=2)]


def _key(description: str, default: Any = None, **rest: Any) -> Any:
    return Field(default, description=description, **rest)


def _required(description: str, **rest: Any) -> Any:
    return Field(description=description, **rest)


def _section(description: str, keys: type[Settings]) -> Any:
    return Field(description=description, default_factory=keys)


def _shortened(values: Any, known: dict[str, str]) -> Any:
    """A type that we know goes by its short name, however it was written, unless `fields` maps it anew."""
    if not isinstance(values, dict) or not isinstance(values.get("type"), str):
        return values
    full = known.get(values["type"]) or full_type(values["type"]) or values["type"]
    short = None if values.get("fields") else next((name for name in known if known[name] == full), None)
    return values | {"type": short or full}


class Sensor(Settings):
    topic: RosName = _required("The topic to subscribe to.")
    type: Annotated[str, message_type("sensor type", SENSOR_TYPES)] = _required(
        "The message type: one of the short names, or any other as `package/Type`.",
        examples=list(SENSOR_TYPES),
    )
    fields: Annotated[dict[FieldName, Paths], Field(min_length=1, max_length=256)] | None = _key(
        "For a `package/Type`: names of your choice, each with the paths to its numbers. Without it they "
        "are `{value: data}`, which suits `std_msgs`."
    )
    events: bool = _key(
        "For a `package/Type`: its messages add up over a step and count once, and silence reads as 0. This "
        "suits rewards and verdicts.",
        False,
    )
    rate_hz: Rate | None = _key(
        "How often it publishes, in the simulator too. Without it, the robot's rate is assumed, and a "
        "slower sensor goes stale."
    )
    stale_after_ms: Milliseconds | None = _key(
        "How long its silence may last before that is a fault. Without it, `safety.stale_after_ms` applies."
    )
    keep_last: bool = _key(
        "Once heard, it never goes stale. This suits a goal that is published once, after rtcontrol has "
        "started.",
        False,
    )
    joints: Joints | None = _key(
        "The joints that it reports. A `JointState` otherwise reports all that the file names. For a "
        "`package/Type`, each field then has a value for each joint, and the fields `position` and "
        "`velocity` serve the limits, `hold` and `pd`."
    )
    size: Annotated[int, Field(ge=0, le=MAX_VECTOR_SIZE)] | None = _key(
        "For the type `Gymnasium`: the length of the observation. It is derived from the environment."
    )
    site: str | None = _key(
        "The scene's site at which the simulator puts an `Imu`, `Odometry`, `PoseStamped`, `WrenchStamped` "
        "or `LaserScan`. Without it, that is the floating base."
    )
    sectors: Annotated[list[Number], Field(min_length=2, max_length=4097)] | None = _key(
        "Required for a `LaserScan`: rising angles from straight ahead, with a sector between each two."
    )
    max_range: Positive | None = _key("Required for a `LaserScan`: the range of a sector without an echo.")
    beams: Annotated[int, Field(ge=1, le=10_000)] | None = _key(
        "How many beams a simulated `LaserScan` has, all the way round. Without it there are 360."
    )
    camera: str | None = _key("The scene's camera that the simulator renders. Without it, that is the first.")
    resolution: WidthAndHeight | None = _key(
        "The camera's `[width, height]`. The simulator renders this size, or else the term's `resize`. A "
        "real camera of another size is refused."
    )

    @model_validator(mode="before")
    @classmethod
    def _by_its_short_name(cls, values: Any) -> Any:
        return _shortened(
            values, {name: kind.ros_type for name, kind in SENSOR_TYPES.items() if name != "Gymnasium"}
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

    @cached_property
    def kind(self) -> SensorType:
        if self.type in SENSOR_TYPES:
            return SENSOR_TYPES[self.type]
        return replace(
            by_fields(self.type, self.fields or {"value": "data"}, bool(self.joints)), optional=self.events
        )


class Term(Settings):
    source: str = _required(
        "Where the values come from: `SENSOR.FIELD`, `previous_action`, `constant` or `clock`.", alias="from"
    )
    joints: Joints | None = _key("The joints to take from the field. Without it, they are the action's.")
    select: Annotated[list[Count], Field(min_length=1)] | None = _key(
        "The positions to take from the field, counted from 0."
    )
    form: Literal["cos_sin", "sin_cos", "projected_gravity", "distance_bearing", "gray"] | None = _key(
        "A conversion. `cos_sin` gives all cosines and then all sines, and `sin_cos` the reverse. "
        "`projected_gravity` turns an orientation into the unit vector of gravity in its frame. "
        "`distance_bearing` turns a position into its distance and bearing from the sensor `seen_from`. "
        "`gray` gives an image one channel in place of three.",
        alias="as",
    )
    seen_from: str | None = _key(
        "For `distance_bearing`: the sensor from whose pose the position is seen. Both must be in the same "
        "frame."
    )
    offset: Pose = _key("What is subtracted from the values.", 0)
    scale: Magnitudes = _key("What the values are multiplied by, after the offset.", 1)
    clip: Positive | None = _key("The largest size of a value, after the scale.")
    value: Annotated[list[Number], Field(min_length=1)] | None = _key("For `constant`: the values.")
    period_seconds: Seconds | None = _key("For `clock`: the time that one turn takes.")
    phases: Annotated[list[Number], Field(min_length=1)] | None = _key(
        "For `clock`: where each of its hands starts, in turns."
    )
    crop: Annotated[list[Count], Field(min_length=4, max_length=4)] | None = _key(
        "For an image: the part to keep, as `[left, top, width, height]` in the camera's pixels."
    )
    resize: WidthAndHeight | None = _key(
        "For an image: the `[width, height]` that the policy sees. Each pixel is the mean of those that it "
        "covers. Without it, the size is the crop's, or else the sensor's `resolution`."
    )
    frames: Annotated[int, Field(ge=1, le=16)] | None = _key(
        "For an image: the policy sees the images of this many of its last decisions, or else one. An "
        "episode's first image is repeated."
    )
    value_range: Range | None = _key(
        "Required for an image of over 8 bits a pixel: the `[low, high]` values that become black and white. "
        "Depth is in metres, and `mono16` in the camera's counts."
    )


class History(Settings):
    length: int = _key("How many ticks are stacked.", 1, ge=1, le=1000)
    stack: Literal["frame", "term"] = _key(
        "`frame` puts all terms of one tick before those of the next. `term` puts all ticks of one term "
        "before those of the next.",
        "frame",
    )
    order: Literal["oldest_first", "newest_first"] = _key("The order of the ticks.", "oldest_first")
    start: Literal["repeat", "zeros"] = _key(
        "What stands for the ticks before an episode began: its first tick, or zeros.", "repeat"
    )


class PdLaw(Settings):
    kp: Numbers = _required("The stiffness.")
    kd: Numbers = _required("The damping.")


class CommandSafety(Settings):
    stop: Annotated[Any, PerJoint("zero", "hold", any_word=True)] | None = _key(
        "The command that stops the robot, which may also be a choice's name. Position control takes `hold` "
        "by default, and refuses `zero`. All else takes `zero` by default, and refuses `hold`."
    )
    low: Numbers | None = _key(
        "A lowest command that is stricter than the action's. It is no part of the contract."
    )
    high: Numbers | None = _key(
        "A highest command that is stricter than the action's. It is no part of the contract."
    )
    slew: Magnitudes | None = _key("The command's largest change in a second.")


class Action(Settings):
    topic: RosName = _required("The topic to publish commands on.")
    type: Annotated[str, message_type("command type", COMMAND_TYPES)] = _key(
        "The message type: one of the short names, or any other as `package/Type`, with `fields`.",
        "Float64MultiArray",
        examples=list(COMMAND_TYPES),
    )
    fields: Paths | None = _key("For a `package/Type`: the path at which each joint's value goes.")
    constants: dict[Paths, Constant] = _key(
        "Values by path that are the same in every message, the stop included. They need `fields`, or a "
        "twist.",
        {},
    )
    interface: Literal["effort", "velocity", "position"] = _required("What the controller takes.")
    joints: Joints = _required(
        "The commanded joints, in the controller's order. For a twist they are axes, such as `[linear.x, "
        "angular.z]`."
    )
    relative: bool = _key(
        "For position control or `pd`: the target is `scale` · action away from the pose that is measured "
        "as it is sent. `low` and `high` stay absolute. A joint that sags under load creeps this way. It "
        "cannot go with `operator.override_topic`.",
        False,
    )
    low: Numbers | None = _key("The lowest command. It is required, unless there are `choices`.")
    high: Numbers | None = _key("The highest command. It is required, unless there are `choices`.")
    scale: Magnitudes | None = _key(
        "The target is `offset` + `scale` · action. Without it, actions from −1 to 1 span `low` to `high`. "
        "`offset`, `pd` and `relative` need it."
    )
    offset: Pose | None = _key("The target of a zero action. With a `scale` it is 0 unless stated.")
    clip: Positive | None = _key(
        "The largest size of an action, before it is scaled. Without it that is 1, or unlimited where there "
        "is a `scale` and the action is not `relative`."
    )
    smoothing_seconds: Seconds | None = _key(
        "The time constant of a low-pass filter on the command. It is part of the contract, and a stop "
        "bypasses it."
    )
    pd: PdLaw | None = _key(
        "For `interface: effort`: the target is a position, and the command is the effort kp · (target − "
        "position) − kd · velocity. That is computed once a tick, so stiff gains need a high `rate_hz`."
    )
    choices: Choices | None = _key(
        "Up to 1,024 named commands, which make the action discrete. `low` and `high` then default to their "
        "span, which includes 0 for an effort or a velocity."
    )
    safety: CommandSafety | None = _key(
        "This part's own `stop`, `low`, `high` and `slew`, as under the robot's `safety`. Where both state "
        "a limit, the stricter holds."
    )

    @model_validator(mode="before")
    @classmethod
    def _by_its_short_name(cls, values: Any) -> Any:
        return _shortened(values, COMMAND_TYPES)


class StateLimits(Settings):
    position: dict[str, Range] = _key("Each joint's `[low, high]`, by name.", {})
    speed: Magnitudes | None = _key("The highest speed of the joints.")
    tilt: Annotated[float, Field(gt=0, le=math.pi), AfterValidator(MAGNITUDE.check)] | None = _key(
        "The largest angle between the robot's base and the vertical."
    )


class Safety(CommandSafety):
    stale_after_ms: Milliseconds | None = _key(
        "How long a sensor, the policy node or the watchdog may be silent before that is a fault. Without "
        "it that is 100 ms, or three periods if those are longer. A sensor's periods are those of its own "
        "`rate_hz`."
    )
    blend_seconds: SecondsOrZero = _key(
        "How long the command takes to move from the measured pose, or from the stop command, to the "
        "policy's after arming. Taking over by `operator.override_topic` blends in over the same time.",
        1.0,
    )
    soft: StateLimits = _section(
        "Limits that end the episode as a failure, which is learned. A deployed real robot stays stopped.",
        StateLimits,
    )
    hard: StateLimits = _section(
        "Limits that are a fault: the robot stays stopped until `rtcontrol clear`.", StateLimits
    )
    max_missed_deadlines: Count = _key(
        "How many deadlines may be missed in a row before that is a fault.", 25
    )
    max_weights_age_seconds: Annotated[float, Field(ge=1, le=SECONDS.largest)] | None = _key(
        "While training, the robot pauses when no new weights have come for this long."
    )
    allow_other_publishers: bool = _key("Arm even though another node publishes on a command topic.", False)
    estop_topic: RosName = _key("The topic of a `std_msgs/Bool` on which true stops the robot.", "estop")
    ready_topic: RosName | None = _key(
        "The topic of a `std_msgs/Bool` that must have said true, such as a driver's word that its program "
        "runs."
    )
    max_following_error: Magnitudes | None = _key(
        "A position-controlled joint that is this far from its last command is a fault."
    )
    max_joint_speed: Magnitudes | None = _key(
        "The fastest that a joint can really move, in its units a second. A reading that moves faster is "
        "never acted on. Without it, a reading may move one turn a second, or as fast as its reported "
        "velocity or its recent commands explain."
    )
    max_swings: Count = _key(
        "`deploy` stops a policy whose command swings across most of its range this many times in quick "
        "succession. 0 turns the check off.",
        6,
    )


class Home(Settings):
    pose: Pose = _key("Where to move to.", "default_pose")
    speed: Positive = _key("The speed of the joint that has furthest to go.", 0.2)
    tolerance: Positive = _key("How near to the pose counts as there.", 0.05)


class Still(Settings):
    speed: Positive = _key("No velocity may be higher, and no position may drift faster.", 0.05)
    seconds: Seconds = _key("How long that has to hold.", 0.5)


class Reset(Settings):
    home: Home | None = _key(
        "Move the position- and velocity-controlled joints to a pose, in a straight line that avoids nothing."
    )
    service: RosName | None = _key(
        "A `std_srvs/Trigger` service to call, which answers once the robot is ready. On real hardware it "
        "is called only after the stop has been held for a second."
    )
    prompt: Annotated[str, Field(min_length=1, max_length=200)] | None = _key(
        "Show this text, and wait for Enter or `rtcontrol proceed`."
    )
    still: Still | None = _key("Wait until the robot is at rest.")
    pause_seconds: SecondsOrZero = _key(
        "The wait where nothing else tells that the robot is ready, counted from when it is within its soft "
        "limits.",
        1.0,
    )
    timeout_seconds: Seconds = _key("A stage that takes longer is a fault. A prompt has no limit.", 30.0)


class Joystick(Settings):
    topic: RosName = _key("The topic of the `sensor_msgs/Joy`.", "joy")
    button: Count = _required("The number of the button that takes over while it is held.")
    axes: dict[str, Count] = _key(
        "The number of each joint's axis. An axis sets a speed or an effort, and moves a position from "
        "where it is. It moves nothing until it has been seen near zero.",
        {},
    )
    reversed: list[str] = _key("The joints whose axis runs the other way.", [])
    choices: dict[str, Count] = _key(
        "The number of each choice's button. A position stays chosen, while a speed or an effort lasts as "
        "long as its button is held.",
        {},
    )
    sweep_seconds: Seconds = _key("How long a position takes to cross its range, at full deflection.", 4.0)


class Operator(Settings):
    joy: Joystick | None = _key("A joystick to take over with.")
    override_topic: RosName | None = _key(
        "The topic of a `std_msgs/Float64MultiArray` to take over with. It has one value for each joint, in "
        "the robot's units. Falling silent hands back."
    )
    stale_after_ms: Milliseconds = _key(
        "How long either topic may be silent. A silent joystick is then a fault.", 250.0
    )
    handback_seconds: SecondsOrZero = _key(
        "The action moves from the person's to the policy's over this time. A choice changes at its end.", 0.5
    )
    success_reward: Number | None = _key(
        "What is added to the reward of a step that a person marks as a success. Unless stated it is 1 "
        "without a task, and 0 with one."
    )

    @property
    def can_drive(self) -> bool:
        return bool(self.joy or self.override_topic)


class Curriculum(Settings):
    episodes: int = _key(
        "How many of the last episodes at the highest level are judged.", 20, ge=1, le=10_000
    )
    promote_above: Share = _key("The next level opens when over this share of them succeeded.", 0.8)
    level: str | None = _key("Hold every episode to the level of this name.")


class Wheels(Settings):
    left: str = _required("The left wheel's joint.")
    right: str = _required("The right wheel's joint.")
    radius: Positive = _required("The radius of a wheel.")
    separation: Positive = _required("The distance between the wheels.")


class Variation(Settings):
    mass: Factors | None = _key("A factor on the mass, drawn for each body.")
    friction: Factors | None = _key("One factor on the friction of all contacts and joints.")
    motor_strength: Factors | None = _key("A factor on the strength, drawn for each motor.")


class Sim(Settings):
    scene: str | None = _key(
        "The MuJoCo file. Velocity and position commands need such actuators on the joints."
    )
    gymnasium: str | None = _key(
        "The id of a Gymnasium environment to simulate. It is filled in when you name one as the robot."
    )
    keyframe: str | None = _key("The scene's keyframe that episodes start from.")
    wheels: Wheels | None = _key("The differential drive that carries out a twist.")
    substeps: Annotated[int, Field(ge=1, le=10_000)] | None = _key(
        "Physics steps in a period. Without it, they follow from the scene's time step."
    )
    noise: dict[str, dict[str, PositiveOrZero]] = _key(
        "Standard deviations by sensor and field, such as `{joints: {position: 0.002}}`. The task reads the "
        "same noisy values.",
        {},
    )
    dropped_readings: dict[str, Chance] = _key(
        "The chance that a message is lost, by sensor. A tick is skipped with its sensor's message, in "
        "lockstep too.",
        {},
    )
    dropped_commands: Chance = _key("The chance that a command is lost.", 0.0)
    randomize: Variation = _section("Factors on the scene's own values, drawn for each episode.", Variation)


class PolicyInterface(Settings):
    input: str | None = _key("For ONNX: the input that takes the observation.")
    output: str | None = _key("For ONNX: the output that gives the action.")
    state: dict[str, str] = _key("For ONNX: each recurrent input, and the output that feeds it.", {})
    state_shapes: list[list[Annotated[int, Field(ge=1, le=MAX_VECTOR_SIZE)]]] = _key(
        "For TorchScript: the shapes of the arguments of `forward()` after the observation.", []
    )


class Realtime(Settings):
    priority: Annotated[int, Field(ge=1, le=49)] | None = _key(
        "The SCHED_FIFO priority of the policy node, the watchdog and the simulator. It stays below the 50 "
        "of ros2_control's manager. Above 100 Hz it saves most missed deadlines."
    )
    cores: Annotated[list[Annotated[int, Field(ge=0, le=4095)]], Field(min_length=1)] | None = _key(
        "The processor cores to pin the policy node to."
    )
    lock_memory: bool = _key("Keep the policy node out of swap.", False)
    spin: bool = _key(
        "Wake shortly before each tick is due, and wait for it without sleeping. That shortens the time from "
        "sensor to command, and keeps a core busy for up to half of the time.",
        False,
    )
    provider: str = _key(
        "ONNX Runtime's execution provider, such as `CUDAExecutionProvider` on a Jetson. One that does not "
        "load is refused before anything starts. Only the default has been run.",
        "CPUExecutionProvider",
    )
    push_seconds: float = _key("The time between two pushes of the learner's weights.", 0.5, ge=0.01, le=1)


class Robot(Settings):
    name: str = _required("The robot's name, for run folders and reports.", min_length=1, max_length=100)
    rate_hz: Rate = _required(
        "Ticks a second. In each tick the policy reads the sensors, and one command is sent."
    )
    tick: Literal["sensor", "timer"] = _key(
        "`sensor` ticks on the message that is nearest to each deadline, at any sensor rate from `rate_hz` "
        "up. `timer` follows absolute deadlines.",
        "sensor",
    )
    tick_sensor: str | None = _key("The sensor that drives the tick. Without it, that is the first.")
    use_sim_time: bool = _key(
        "Follow another simulator's `/clock`, for ticks, staleness and stamps. A clock that stands still "
        "for 1 s is a fault. A run's own simulator ignores this.",
        False,
    )
    remap: dict[RosName, RosName] = _key(
        "Other names for the file's topics and services, as `{FROM: TO}`. A run's own simulator ignores "
        "them.",
        {},
    )
    delay: int = _key("Ticks between choosing an action and sending it.", 1, ge=0, le=1000)
    latency_ms: MillisecondRange = _key(
        "The lag that the robot adds to commands. The simulator injects it, in whole substeps.", [0.0, 0.0]
    )
    action_history: Annotated[int, Field(ge=0, le=1000)] | None = _key(
        "How many past actions the policy sees. Without it, that is `delay` plus the periods in the highest "
        "latency, rounded up. A trained policy keeps its own, and for one that others trained it is 0 "
        "unless stated."
    )
    observe_last_command: bool | None = _key(
        "Whether the policy sees the last command. Without it, it does where there is a `slew` or "
        "smoothing. A trained policy keeps its own, and for one that others trained it is false unless "
        "stated."
    )
    episode_seconds: Seconds | None = _key(
        "The time limit of an episode in `train`, and in `eval`, which needs one. `deploy` has none."
    )
    max_action_seconds: Seconds | None = _key(
        "How long an action may be held, until the task's `action_done` ends it. Without it, an action "
        "lasts one period."
    )
    default_pose: Numbers | None = _key(
        "The pose that the word `default_pose` stands for in other keys, in the order of the action's joints."
    )
    sensors: dict[str, Sensor] = _required(
        "What the robot reads, each under a name of your choice.", min_length=1, max_length=64
    )
    observation: list[Term] = _required(
        "What the policy sees, as a list of terms. Each gives clip(`scale` · (value − `offset`), ±`clip`).",
        min_length=1,
    )
    history: History = _section("Stack the observation's terms over several ticks.", History)
    action: Action | None = _key("What the policy commands. It is required, unless there are `actions`.")
    actions: Annotated[dict[str, Action], Field(min_length=1, max_length=256)] | None = _key(
        "An action of several parts, each under a name of your choice and with the keys of `action`. Parts "
        "on one topic share its message, in the file's order."
    )
    safety: Safety = _section(
        "The stop command, and the limits on commands and on the robot's state.", Safety
    )
    task: str | None = _key(
        "What gives the reward: a built-in task, or your class as `my_task.py:Reach` or `my.module:Reach`. "
        "Without it, the reward is 0."
    )
    reward_reads_command: bool | None = _key(
        "False lets `dcac` count the lowest latency as delay. Without it, a task of your own is taken to "
        "read the command, and a built-in one is not."
    )
    operator: Operator = _section("How a person takes over from the policy.", Operator)
    curriculum: Curriculum = _section("How training moves through a task's `levels`.", Curriculum)
    reset: Reset = _section(
        "What a real robot does between episodes: each of `home`, `service`, `prompt` and `still` that is "
        "stated, in this order.",
        Reset,
    )
    sim: Sim = _section("How the robot is simulated.", Sim)
    policy: PolicyInterface = _section(
        "How to call a policy that others trained, where its file leaves a choice.", PolicyInterface
    )
    realtime: Realtime = _section("How the run's processes are scheduled.", Realtime)
    algo: dict[str, Any] = _key(
        "The learner's settings. `name` chooses the default algorithm, and a section such as `sac: {alpha: "
        "1}` applies to that algorithm alone.",
        {},
    )

    @model_validator(mode="after")
    def _has_one_kind_of_action(self) -> "Robot":
        if self.action is None and self.actions is None:
            raise ValueError("action: this key is required, or `actions` for an action of several parts")
        if self.action and self.actions:
            raise ValueError(
                "give `action` or `actions`, not both. `action: null` drops one that was inherited"
            )
        return self

    @property
    def parts(self) -> dict[str, Action]:
        """The parts of the action, each under its key in the file."""
        named = {f"actions.{name}": part for name, part in (self.actions or {}).items()}
        return {"action": self.action} if self.action else named

    @property
    def joints(self) -> list[str]:
        """The commanded joints, in the order of the command."""
        return [joint for part in self.parts.values() for joint in part.joints]

    @property
    def real_joints(self) -> list[str]:
        """Those of `joints` that are not the axes of a Twist."""
        return [joint for part in self.parts.values() if part.type not in TWISTS for joint in part.joints]

    @property
    def period(self) -> float:
        return 1.0 / self.rate_hz

    @property
    def actions_in_flight(self) -> int:
        """How many past actions can still affect the robot."""
        return self.delay + math.ceil(self.latency_ms[1] / 1000 * self.rate_hz - 1e-9)

    @property
    def past_actions(self) -> int:
        """How many past actions x holds."""
        return self.actions_in_flight if self.action_history is None else self.action_history

    @property
    def reads_last_command(self) -> bool:
        if self.observe_last_command is not None:
            return self.observe_last_command
        sections = [self.safety, *(part.safety for part in self.parts.values())]
        slews = any(section and section.slew is not None for section in sections)
        return slews or any(part.smoothing_seconds for part in self.parts.values())

    @property
    def unaffected_steps(self) -> int:
        """For how many steps a new action changes nothing but its own places in x."""
        is_own_task = ":" in (self.task or "")  # no built-in reads the command
        reward_reads = is_own_task if self.reward_reads_command is None else self.reward_reads_command
        if reward_reads or self.reads_last_command:
            return self.delay
        return self.delay + math.floor(self.latency_ms[0] / 1000 * self.rate_hz + 1e-9)

    @property
    def max_action_ticks(self) -> int:
        return max(1, round((self.max_action_seconds or 0) * self.rate_hz))

    @property
    def episode_steps(self) -> int | None:
        return None if self.episode_seconds is None else max(1, round(self.episode_seconds * self.rate_hz))

    @property
    def ticking_sensor(self) -> str:
        return self.tick_sensor or next(iter(self.sensors))

    def sensor_period(self, name: str) -> float:
        return 1.0 / (self.sensors[name].rate_hz or self.rate_hz)

    def stale_after(self, sensor: str | None = None) -> float:
        """Seconds of silence that are a fault: of a sensor or, without one, of the control loop."""
        if sensor and self.sensors[sensor].keep_last:
            return sys.float_info.max  # only a sensor that was never heard has been silent for longer
        stated = (self.sensors[sensor].stale_after_ms if sensor else None) or self.safety.stale_after_ms
        period = self.sensor_period(sensor) if sensor else self.period
        return stated / 1000 if stated else max(0.1, 3 * period)

    def to_values(self) -> dict[str, Any]:
        """Plain data that validates to this robot again. Defaults are spelled out, as they may change."""
        return self.model_dump(by_alias=True, exclude_none=True, warnings=False)
