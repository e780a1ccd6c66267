"""The one description of the graph: its processes and names. ros/node.py has the QoS. No ROS is imported here."""

import os
import secrets
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from rtcontrol.config.description import Description
from rtcontrol.config.values import ros_name
from rtcontrol.control.options import LoopOptions
from rtcontrol.control.step import Outcome
from rtcontrol.errors import UserError
from rtcontrol.launcher.confinement import confined
from rtcontrol.settings import Settings

MODULES = {
    "learner": "rtcontrol.learn.service",
    "sim": "rtcontrol.ros.sim_node",
    "camera": "rtcontrol.ros.camera_node",
    "bag": "rtcontrol.ros.bag_node",
    "logger": "rtcontrol.launcher.logger",
    "watchdog": "rtcontrol.ros.watchdog",
    "policy": "rtcontrol.ros.policy_node",
    "monitor": "rtcontrol.ros.monitor_process",
}

SHADOW = "shadow_"
POLICY_NODE = "rtcontrol_policy"
WATCHDOG_NODE = "rtcontrol_watchdog"
SIM_NODE = "rtcontrol_sim"
CAMERA_NODE = "rtcontrol_camera"
BAG_NODE = "rtcontrol_bag"
MONITOR_NODE = "rtcontrol_monitor"
OPERATOR_SERVICES = ("arm", "disarm", "clear", "stop", "pause", "proceed")
MARK_SERVICES = {
    f"mark_{outcome.name.lower()}": outcome for outcome in (Outcome.SUCCESS, Outcome.FAILURE, Outcome.DISCARD)
}
SWITCH = "switch/"
"""Each mode has a service of this and its name, as no standard service type carries a text."""
DIAGNOSTICS_TOPIC = "/diagnostics"
ROSOUT_TOPIC = "/rosout"
CLOCK_TOPIC = "/clock"
_ROOT = "root"
"""Where a run with its own simulator puts `/arm`, if the robot has an `arm` as well."""


class ModePolicy(Settings):
    """A policy that one of the robot file's modes names."""

    robot: dict[str, Any]
    policy_file: str


class NodeConfig(Settings):
    """What the processes of one robot are told."""

    robot: dict[str, Any]
    name: str
    namespace: str = ""
    simulated: bool = False
    """Whether the run has its own simulator, and so a namespace that nothing leaves."""
    view: bool = False
    seed: int = 0
    session: int = 0
    policy_file: str | None = None
    """Or a server's address. None while training or recording."""
    mode_policies: dict[str, ModePolicy] = Field(default_factory=dict)
    records: Literal["person", "controller", "function", "excitation"] | None = None
    demonstrator: str | None = None
    max_steps: int | None = None
    max_episodes: int | None = None
    top_level: int = 0
    arm: bool = False
    shadow: bool = False
    run: str | None = None
    """None where nothing is recorded."""
    index: int = 0
    learner: str | None = None
    learner_is_ours: bool = False
    keys: str | None = None
    private_folder: str = ""
    """For this run's sockets and shared memory."""

    @property
    def roles(self) -> list[str]:
        if self.max_steps == 0:  # resumed only to deliver a backlog
            return ["logger"]
        needed = {
            "sim": self.simulated,
            "camera": self.description().images,
            "logger": self.run,
            "bag": self.records_a_bag,
        }
        return [*(role for role, reason in needed.items() if reason), "watchdog", "policy"]

    @property
    def records_a_bag(self) -> bool:
        return bool(self.run and self.robot.get("bag", {}).get("record"))

    @property
    def own_command_listeners(self) -> int:
        """How many subscribers to each command topic are the run's own, and so no sign of a controller.

        A shadow's bag does not listen: whoever drives the robot would take it for one.
        """
        return int(self.records_a_bag and not (self.shadow and not self.records))

    @property
    def loop_options(self) -> LoopOptions:
        training = self.policy_file is None
        return LoopOptions(
            training=training,
            time_limit=training and self.records != "excitation",
            max_steps=self.max_steps,
            max_episodes=self.max_episodes,
            records=self.records,
            demonstrator=self.demonstrator,
            shadow=self.shadow,
            arm=self.arm or self.simulated or self.shadow,
            simulated=self.simulated,
            clear_faults=training and self.simulated,
            stops_thrashing=not training,
            uses_modes=not (training or self.shadow),
            top_level=self.top_level,
            seed=self.seed,
        )

    @property
    def queue_file(self) -> Path:
        return Path(self.private_folder) / f"steps-{self.index}"

    @property
    def pulse_file(self) -> Path:
        return Path(self.private_folder) / f"pulse-{self.index}"

    @property
    def plot_file(self) -> Path:
        return Path(self.private_folder) / f"plot-{self.index}"

    @property
    def chunks_file(self) -> Path:
        return Path(self.private_folder) / f"chunks-{self.index}"

    def description(self) -> Description:
        return Description(self.robot, self.name)

    def own(self, name: str) -> str:
        """A node's or a service's name. A shadow runs beside the real thing, and must not answer for it."""
        return SHADOW * self.shadow + name

    def frames_topic(self, camera: str) -> str:
        """From the camera node to the policy node. A sensor's own name need not be a ROS name."""
        return f"{self.own(CAMERA_NODE)}/frames_{list(self.robot['sensors']).index(camera)}"

    def resolve(self, name: str) -> str:
        """A topic's or a service's name. With its own simulator a run takes absolute names along too."""
        if not self.simulated:
            return resolved(name, self.namespace, self.robot.get("remap", {}))
        relative = name.lstrip("/")
        has_twin = name != relative and {name, relative} <= set(_topics_in(self.robot))
        return f"{_ROOT}/{relative}" if has_twin else relative


def _topics_in(section: dict[str, Any]) -> Iterator[str]:
    for key, value in section.items():
        if isinstance(value, dict):
            yield from _topics_in(value)
        elif isinstance(value, str) and key.endswith("topic"):
            yield value


def resolved(name: str, namespace: str, remap: dict[str, str]) -> str:
    """The absolute name. Both sides of a rule are relative to the namespace. The last match wins: a flag's."""

    def absolute(name: str) -> str:
        return name if name.startswith("/") else f"{namespace}/{name}"

    return absolute(
        next((new for old, new in reversed(remap.items()) if absolute(old) == absolute(name)), name)
    )


def sim_reset_services(levels: Sequence[str]) -> list[str]:
    """One for each level, so that the level cannot arrive apart from its reset."""
    return ["sim/reset", *(f"sim/reset_to_level_{level}" for level in range(1, len(levels)))]


def own_namespace(outer: str) -> str:
    return f"{given_namespace(outer)}/rtcontrol_{secrets.token_hex(4)}"


def given_namespace(text: str) -> str:
    try:
        return "/" + ros_name(text.strip("/")) if text.strip("/") else ""
    except ValueError as error:
        raise UserError(f"--namespace: {error}") from None


def environment(simulated: bool) -> dict[str, str]:
    """For the graph's processes. A run with its own simulator stays off the network."""
    return confined(os.environ) if simulated else dict(os.environ)
