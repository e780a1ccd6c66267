"""The robot file's keys, types and defaults. docs/robot-file.md describes them."""

import math
import sys
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from rtcontrol.actions.command_types import COMMAND_TYPES, TWISTS
from rtcontrol.config.field_paths import full_type, leaves
from rtcontrol.config.values import (
    MAX_VECTOR_SIZE,
    Choices,
    Factors,
    Joints,
    Numbers,
    Paths,
    Positive,
    Range,
    RosName,
    message_type,
    numbers_or,
    word_or_numbers,
)
from rtcontrol.sensing.message_types import SENSOR_TYPES, SensorType, by_fields
from rtcontrol.settings import Settings

Rate = Annotated[float, Field(ge=0.1, le=10_000)]
FieldName = Annotated[str, Field(pattern=r"^\w{1,60}$")]
Chance = Annotated[float, Field(ge=0, lt=1)]
WidthAndHeight = Annotated[list[Annotated[int, Field(ge=1, le=4096)]], Field(min_length=2, max_length=2)]


def _shortened(values: Any, known: dict[str, str]) -> Any:
    """A type that we know goes by its short name, however it was written, unless `fields` maps it anew."""
    if not isinstance(values, dict) or not isinstance(values.get("type"), str):
        return values
    full = known.get(values["type"]) or full_type(values["type"]) or values["type"]
    short = None if values.get("fields") else next((name for name in known if known[name] == full), None)
    return values | {"type": short or full}


class Sensor(Settings):
    topic: RosName
    type: Annotated[str, message_type("sensor type", SENSOR_TYPES)]
    fields: Annotated[dict[FieldName, Paths], Field(min_length=1, max_length=256)] | None = None
    events: bool = False
    rate_hz: Rate | None = None
    stale_after_ms: Positive | None = None
    keep_last: bool = False
    joints: Joints | None = None
    size: Annotated[int, Field(ge=0, le=MAX_VECTOR_SIZE)] | None = None
    site: str | None = None
    sectors: Annotated[list[float], Field(min_length=2, max_length=4097)] | None = None
    max_range: Positive | None = None
    beams: Annotated[int, Field(ge=1, le=10_000)] | None = None
    camera: str | None = None
    resolution: WidthAndHeight | None = None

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
    source: str = Field(alias="from")
    joints: Joints | None = None
    select: Annotated[list[int], Field(min_length=1)] | None = None
    form: Literal["cos_sin", "sin_cos", "projected_gravity", "distance_bearing", "gray"] | None = Field(
        default=None, alias="as"
    )
    seen_from: str | None = None
    offset: Annotated[Any, numbers_or("default_pose")] = 0
    scale: Numbers = 1
    clip: Positive | None = None
    value: Annotated[list[float], Field(min_length=1)] | None = None
    period_seconds: Positive | None = None
    phases: Annotated[list[float], Field(min_length=1)] | None = None
    crop: Annotated[list[Annotated[int, Field(ge=0)]], Field(min_length=4, max_length=4)] | None = None
    resize: WidthAndHeight | None = None
    frames: Annotated[int, Field(ge=1, le=16)] | None = None


class History(Settings):
    length: int = Field(default=1, ge=1, le=1000)
    stack: Literal["frame", "term"] = "frame"
    order: Literal["oldest_first", "newest_first"] = "oldest_first"
    start: Literal["repeat", "zeros"] = "repeat"


class PdLaw(Settings):
    kp: Numbers
    kd: Numbers


class CommandSafety(Settings):
    stop: Annotated[Any, word_or_numbers()] | None = None
    low: Numbers | None = None
    high: Numbers | None = None
    slew: Numbers | None = None


class Action(Settings):
    topic: RosName
    type: Annotated[str, message_type("command type", COMMAND_TYPES)] = "Float64MultiArray"
    fields: Paths | None = None
    constants: dict[Paths, Any] = Field(default_factory=dict)
    interface: Literal["effort", "velocity", "position"]
    joints: Joints
    relative: bool = False
    low: Numbers | None = None
    high: Numbers | None = None
    scale: Numbers | None = None
    offset: Annotated[Any, numbers_or("default_pose")] | None = None
    clip: Positive | None = None
    smoothing_seconds: Positive | None = None
    pd: PdLaw | None = None
    choices: Choices | None = None
    safety: CommandSafety | None = None

    @model_validator(mode="before")
    @classmethod
    def _by_its_short_name(cls, values: Any) -> Any:
        return _shortened(values, COMMAND_TYPES)


class StateLimits(Settings):
    position: dict[str, Range] = Field(default_factory=dict)
    speed: Numbers | None = None
    tilt: Annotated[float, Field(gt=0, le=math.pi)] | None = None


class Safety(CommandSafety):
    stale_after_ms: Positive | None = None
    blend_seconds: float = Field(default=1.0, ge=0)
    soft: StateLimits = Field(default_factory=StateLimits)
    hard: StateLimits = Field(default_factory=StateLimits)
    max_missed_deadlines: int = Field(default=25, ge=0)
    max_weights_age_seconds: Annotated[float, Field(ge=1)] | None = None
    allow_other_publishers: bool = False
    estop_topic: RosName = "estop"
    ready_topic: RosName | None = None
    max_following_error: Numbers | None = None
    max_joint_speed: Numbers | None = None
    max_swings: int = Field(default=6, ge=0)


class Home(Settings):
    pose: Annotated[Any, numbers_or("default_pose")] = "default_pose"
    speed: Positive = 0.2
    tolerance: Positive = 0.05


class Still(Settings):
    speed: Positive = 0.05
    seconds: Positive = 0.5


class Reset(Settings):
    home: Home | None = None
    service: RosName | None = None
    prompt: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    still: Still | None = None
    pause_seconds: float = Field(default=1.0, ge=0)
    timeout_seconds: Positive = 30.0


class Joystick(Settings):
    topic: RosName = "joy"
    button: Annotated[int, Field(ge=0)]
    axes: dict[str, Annotated[int, Field(ge=0)]] = Field(default_factory=dict)
    reversed: list[str] = Field(default_factory=list)
    choices: dict[str, Annotated[int, Field(ge=0)]] = Field(default_factory=dict)
    sweep_seconds: Positive = 4.0


class Operator(Settings):
    joy: Joystick | None = None
    override_topic: RosName | None = None
    stale_after_ms: Positive = 250.0
    handback_seconds: float = Field(default=0.5, ge=0)
    success_reward: float | None = None

    @property
    def can_drive(self) -> bool:
        return bool(self.joy or self.override_topic)


class Curriculum(Settings):
    episodes: int = Field(default=20, ge=1, le=10_000)
    promote_above: float = Field(default=0.8, ge=0, le=1)
    level: str | None = None


class Wheels(Settings):
    left: str
    right: str
    radius: Positive
    separation: Positive


class Variation(Settings):
    """Factors on the scene's own values, drawn for each episode."""

    mass: Factors | None = None
    friction: Factors | None = None
    motor_strength: Factors | None = None


class Sim(Settings):
    scene: str | None = None
    gymnasium: str | None = None
    keyframe: str | None = None
    wheels: Wheels | None = None
    substeps: Annotated[int, Field(ge=1, le=10_000)] | None = None
    noise: dict[str, dict[str, Annotated[float, Field(ge=0)]]] = Field(default_factory=dict)
    dropped_readings: dict[str, Chance] = Field(default_factory=dict)
    dropped_commands: Chance = 0.0
    randomize: Variation = Field(default_factory=Variation)


class PolicyInterface(Settings):
    """How to call a policy that others trained, where its file leaves a choice."""

    input: str | None = None
    output: str | None = None
    state: dict[str, str] = Field(default_factory=dict)
    state_shapes: list[list[Annotated[int, Field(ge=1, le=MAX_VECTOR_SIZE)]]] = Field(default_factory=list)


class Realtime(Settings):
    """How the graph's processes run."""

    priority: Annotated[int, Field(ge=1, le=49)] | None = None  # ros2_control's manager runs at 50
    cores: Annotated[list[Annotated[int, Field(ge=0, le=4095)]], Field(min_length=1)] | None = None
    lock_memory: bool = False
    provider: str = "CPUExecutionProvider"
    push_seconds: float = Field(default=0.5, ge=0.01, le=1)


class Robot(Settings):
    name: str = Field(min_length=1, max_length=100)
    rate_hz: Rate
    tick: Literal["sensor", "timer"] = "sensor"
    tick_sensor: str | None = None
    use_sim_time: bool = False
    remap: dict[RosName, RosName] = Field(default_factory=dict)
    delay: int = Field(default=1, ge=0, le=1000)
    latency_ms: Range = Field(default_factory=lambda: [0.0, 0.0])
    action_history: Annotated[int, Field(ge=0, le=1000)] | None = None
    observe_last_command: bool | None = None
    episode_seconds: Positive | None = None
    max_action_seconds: Positive | None = None
    default_pose: Numbers | None = None
    sensors: dict[str, Sensor] = Field(min_length=1, max_length=64)
    observation: list[Term] = Field(min_length=1)
    history: History = Field(default_factory=History)
    action: Action | None = None
    actions: Annotated[dict[str, Action], Field(min_length=1, max_length=256)] | None = None
    safety: Safety = Field(default_factory=Safety)
    task: str | None = None
    reward_reads_command: bool | None = None
    operator: Operator = Field(default_factory=Operator)
    curriculum: Curriculum = Field(default_factory=Curriculum)
    reset: Reset = Field(default_factory=Reset)
    sim: Sim = Field(default_factory=Sim)
    policy: PolicyInterface = Field(default_factory=PolicyInterface)
    realtime: Realtime = Field(default_factory=Realtime)
    algo: dict[str, Any] = Field(default_factory=dict)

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
