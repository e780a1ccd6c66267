"""The robot file's top level."""

import math
import sys
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from rtcontrol.actions.command_types import TWISTS
from rtcontrol.config.numbers import (
    MillisecondRange,
    Numbers,
    Rate,
    Seconds,
)
from rtcontrol.config.schema.action import Action
from rtcontrol.config.schema.bag import Bag
from rtcontrol.config.schema.base import Base
from rtcontrol.config.schema.dataset import Dataset
from rtcontrol.config.schema.detector import SuccessDetector
from rtcontrol.config.schema.episodes import Curriculum, Operator, Reset
from rtcontrol.config.schema.keys import FieldName, key, required, section
from rtcontrol.config.schema.modes import Modes
from rtcontrol.config.schema.observation import History, MotionFile, Term
from rtcontrol.config.schema.running import PolicyInterface, Realtime
from rtcontrol.config.schema.safety import Safety
from rtcontrol.config.schema.sensors import Sensor
from rtcontrol.config.schema.sim import Sim
from rtcontrol.config.schema.tools import Tool
from rtcontrol.config.values import Joints, RosName
from rtcontrol.settings import Settings


class Robot(Settings):
    name: str = required("The robot's name, for run folders and reports.", min_length=1, max_length=100)
    rate_hz: Rate = required(
        "Ticks a second. In each tick the policy reads the sensors, and one command is sent."
    )
    tick: Literal["sensor", "timer"] = key(
        "`sensor` ticks on the message that is nearest to each deadline, at any sensor rate from `rate_hz` "
        "up. `timer` follows absolute deadlines.",
        "sensor",
    )
    tick_sensor: str | None = key("The sensor that drives the tick. Without it, that is the first.")
    use_sim_time: bool = key(
        "Follow another simulator's `/clock`, for ticks, staleness and stamps. A clock that stands still "
        "for 1 s is a fault. A run's own simulator ignores this.",
        False,
    )
    remap: dict[RosName, RosName] = key(
        "Other names for the file's topics and services, as `{FROM: TO}`. A run's own simulator ignores "
        "them.",
        {},
    )
    delay: int = key("Ticks between choosing an action and sending it.", 1, ge=0, le=1000)
    latency_ms: MillisecondRange = key(
        "The lag that the robot adds to commands. The simulator injects it, in whole substeps.", [0.0, 0.0]
    )
    action_history: Annotated[int, Field(ge=0, le=1000)] | None = key(
        "How many past actions the policy sees. Without it, that is `delay` plus the periods in the highest "
        "latency, rounded up. A trained policy keeps its own, and for one that others trained it is 0 "
        "unless stated."
    )
    observe_last_command: bool | None = key(
        "Whether the policy sees the last command. Without it, it does where there is a `slew` or "
        "smoothing. A trained policy keeps its own, and for one that others trained it is false unless "
        "stated."
    )
    episode_seconds: Seconds | None = key(
        "The time limit of an episode in `train`, and in `eval`, which needs one. `deploy` has none."
    )
    max_action_seconds: Seconds | None = key(
        "How long an action may be held, until the task's `action_done` ends it. Without it, an action "
        "lasts one period."
    )
    default_pose: Numbers | None = key(
        "The pose that the word `default_pose` stands for in other keys, in the order of the action's joints."
    )
    sensors: dict[str, Sensor] = required(
        "What the robot reads, each under a name of your choice.", min_length=1, max_length=64
    )
    tools: Annotated[dict[FieldName, Tool], Field(max_length=16)] | None = key(
        "The tools of arms, each under a name of your choice. Like a sensor, each has the fields `position`, "
        "`orientation`, `linear_velocity` and `angular_velocity`, which follow from its joints."
    )
    observation: list[Term] = required(
        "What the policy sees, as a list of terms. Each gives `scale` · (value − `offset`), within its `clip`.",
        min_length=1,
    )
    history: History = section("Stack the observation's terms over several ticks.", History)
    motion: MotionFile | None = key(
        "A reference motion for the policy to follow, which the `motion.` terms read."
    )
    action: Action | None = key("What the policy commands. It is required, unless there are `actions`.")
    actions: Annotated[dict[str, Action], Field(min_length=1, max_length=256)] | None = key(
        "An action of several parts, each under a name of your choice and with the keys of `action`. Parts "
        "on one topic share its message, in the file's order."
    )
    policy_joints: Joints | None = key(
        "The joints that the policy moves, in the order of its action, where that is not the order of the "
        "command. A commanded joint that is left out is held at its `offset`."
    )
    safety: Safety = section("The stop command, and the limits on commands and on the robot's state.", Safety)
    task: str | None = key(
        "What gives the reward: a built-in task, or your class as `my_task.py:Reach` or `my.module:Reach`. "
        "Without it, the reward is 0."
    )
    detector: SuccessDetector | None = key(
        "Let a learned detector judge the cameras' frames. A success then pays 1 and ends the episode, in place "
        "of the task's own reward and endings. The task still sets up the simulator's episodes."
    )
    reward_reads_command: bool | None = key(
        "False lets `dcac` count the lowest latency as delay. Without it, a task of your own is taken to "
        "read the command, and a built-in one is not."
    )
    modes: Modes | None = key(
        "The poses, policies and damping that `deploy` switches between, each under a name of your choice. "
        "Arming enters the first. All other commands run the policy alone."
    )
    operator: Operator = section("How a person takes over from the policy.", Operator)
    curriculum: Curriculum = section("How training moves through a task's `levels`.", Curriculum)
    reset: Reset = section(
        "What a real robot does between episodes: each of `home`, `service`, `prompt` and `still` that is "
        "stated, in this order.",
        Reset,
    )
    sim: Sim = section("How the robot is simulated.", Sim)
    policy: PolicyInterface = section(
        "How to call a policy that others trained, where its file leaves a choice.", PolicyInterface
    )
    base: Base = section("The frozen policy that `train --base` corrects, and by how much.", Base)
    realtime: Realtime = section("How the run's processes are scheduled.", Realtime)
    bag: Bag = section("A recording of the robot's own messages, beside the log of steps.", Bag)
    dataset: Dataset | None = key("How to read this robot's steps from a LeRobot dataset or a bag.")
    algo: dict[str, Any] = key(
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

    @model_validator(mode="after")
    def _may_switch_controllers(self) -> "Robot":
        for name, part in self.parts.items():
            if part.controller and not self.safety.ask_controller_manager:
                raise ValueError(f"{name}.controller: switching needs `safety.ask_controller_manager`")
        return self

    def controller_of(self, topic: str) -> str | None:
        """The one that is to be activated for a command topic."""
        return next((p.controller for p in self.parts.values() if p.topic == topic and p.controller), None)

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
    def moved_joints(self) -> list[str]:
        """The joints that the policy moves, in the order of its action."""
        return self.policy_joints or self.joints

    @property
    def real_joints(self) -> list[str]:
        """Those of `joints` that are not the axes of a Twist."""
        return [joint for part in self.parts.values() if not part.is_base_twist for joint in part.joints]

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
    def success_reward(self) -> float:
        """For a person's mark. Without a task, it is the only reward."""
        stated = self.operator.success_reward
        return float(self.task is None) if stated is None else stated

    @property
    def max_action_ticks(self) -> int:
        return max(1, round((self.max_action_seconds or 0) * self.rate_hz))

    @property
    def episode_steps(self) -> int | None:
        return None if self.episode_seconds is None else max(1, round(self.episode_seconds * self.rate_hz))

    @property
    def ticking_sensor(self) -> str:
        return self.tick_sensor or next(iter(self.sensors))

    def sensors_of_type(self, kind: str) -> list[str]:
        return [name for name, sensor in self.sensors.items() if sensor.type == kind]

    @property
    def twist_sensors(self) -> list[str]:
        return [name for kind in TWISTS for name in self.sensors_of_type(kind)]

    @property
    def goal_sensor(self) -> str | None:
        return next(iter(self.sensors_of_type("Goal")), None)

    def sensor_period(self, name: str) -> float:
        return 1.0 / (self.sensors[name].rate_hz or self.rate_hz)

    def stale_after(self, sensor: str | None = None) -> float:
        """Seconds of silence that are a fault: of a sensor or, without one, of the control loop."""
        if sensor and (self.sensors[sensor].keep_last or self.sensors[sensor].type == "Goal"):
            return sys.float_info.max  # only a sensor that was never heard has been silent for longer
        stated = (self.sensors[sensor].stale_after_ms if sensor else None) or self.safety.stale_after_ms
        period = self.sensor_period(sensor) if sensor else self.period
        return stated / 1000 if stated else max(0.1, 3 * period)

    def to_values(self) -> dict[str, Any]:
        """Plain data that validates to this robot again. Defaults are spelled out, as they may change."""
        return self.model_dump(by_alias=True, exclude_none=True, warnings=False)
