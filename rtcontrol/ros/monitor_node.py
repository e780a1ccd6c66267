"""The monitor shows a run to ROS's tools: parameters, the lifecycle, plots and /rosout.

It does so under the policy nodes' names, from a process of its own. A large answer, or a subscriber that has died,
then holds up no tick, and the control loop has nothing more to wait for.
"""

import time
from contextlib import closing
from pathlib import Path
from typing import Any

from rtcontrol.config.ros_parameters import as_parameters
from rtcontrol.launcher.graph import (
    BAG_NODE,
    CAMERA_NODE,
    MONITOR_NODE,
    POLICY_NODE,
    SIM_NODE,
    WATCHDOG_NODE,
    NodeConfig,
)
from rtcontrol.launcher.monitor import MonitorConfig
from rtcontrol.link.reports import Inbox
from rtcontrol.process import StopRequest, give_way
from rtcontrol.ros.lifecycle import Lifecycle
from rtcontrol.ros.node import Spinner, open_node
from rtcontrol.ros.parameter_services import ParameterServices
from rtcontrol.ros.plots import Plots
from rtcontrol.ros.rosout import Rosout

_IDLE_SECONDS = 0.1
"""It wakes seldom, since each wake-up can delay a tick."""
_PLOTTING_SECONDS = 0.02
_LAST_MESSAGE_SECONDS = 0.5


class MonitorNode:
    def __init__(self, node: Any, config: MonitorConfig, inbox: Inbox) -> None:
        self._inbox = inbox
        self._spinner = Spinner(node)
        speaker = POLICY_NODE if config.has_policy else SIM_NODE
        names = [_whole_name(robot, robot.own(speaker)) for robot in config.robots]
        self._rosout = Rosout(node, config, names)
        self._lifecycles = []
        self._plots = []
        for robot, name in zip(config.robots, names, strict=True):
            ParameterServices(self._spinner, name, as_parameters(robot.robot | config.parameters))
            if config.has_policy:
                for other in _other_nodes(robot):  # or `ros2 param list` would wait for each of them
                    ParameterServices(self._spinner, _whole_name(robot, other), {})
                self._plots.append(Plots(node, name, robot))
                self._lifecycles.append(
                    Lifecycle(node, self._spinner, name, robot, config.started_at, self._rosout)
                )

    def run(self, stop: StopRequest) -> None:
        is_plotting = False
        while not stop:
            self._spinner.wait(_PLOTTING_SECONDS if is_plotting else _IDLE_SECONDS)
            self._spinner.take_calls()
            is_plotting = self._publish()
            if self._pass_messages_on(0.0):
                break
        else:
            deadline = time.monotonic() + _LAST_MESSAGE_SECONDS
            while not self._pass_messages_on(0.05) and time.monotonic() < deadline:
                pass
        self._publish()
        for lifecycle in self._lifecycles:
            lifecycle.finalize()
        self._rosout.wait_until_delivered()

    def _publish(self) -> bool:
        """Whether anyone plots."""
        for lifecycle in self._lifecycles:
            lifecycle.follow_the_robot()
        are_watched = [plots.publish() for plots in self._plots]
        return any(are_watched)

    def _pass_messages_on(self, timeout: float) -> bool:
        """Whether the last has come."""
        for _, kind, content in self._inbox.take(timeout):
            if kind == "end":
                return True
            self._rosout.publish(*content)
        return False


def _whole_name(robot: NodeConfig, node: str) -> str:
    return f"{robot.namespace}/{node}"


def _other_nodes(robot: NodeConfig) -> list[str]:
    nodes = {"watchdog": WATCHDOG_NODE, "sim": SIM_NODE, "camera": CAMERA_NODE, "bag": BAG_NODE}
    return [nodes[role] if role == "sim" else robot.own(nodes[role]) for role in robot.roles if role in nodes]


def main(values: dict[str, Any], folder: Path, stop: StopRequest) -> None:
    config = MonitorConfig.model_validate(values)
    first = config.robots[0]
    # The underscore hides it from `ros2 node list`: all that it offers is under other nodes' names.
    name = f"_{first.own(MONITOR_NODE)}{'' if config.has_policy else '_sim'}"
    with closing(Inbox(folder)) as inbox, open_node(name, first.namespace) as node:
        monitor = MonitorNode(node, config, inbox)
        give_way()  # only now, so that the other nodes have met it before the robot is armed
        monitor.run(stop)
