"""The simulator node: a robot like any other, on its own wall clock."""

import gc
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from rtcontrol.actions.command_types import AsGoal, Channel
from rtcontrol.config.field_paths import message_class
from rtcontrol.config.values import Vector
from rtcontrol.launcher.graph import SIM_NODE, NodeConfig, sim_reset_services
from rtcontrol.link.reports import Reporter, run_child
from rtcontrol.process import StopRequest
from rtcontrol.ros import node as ros
from rtcontrol.ros.gripper_server import serve_goals
from rtcontrol.ros.realtime import raise_priority, wake_promptly
from rtcontrol.simulation.simulated_robot import SimulatedRobot
from rtcontrol.tasks.built_in import load_task

_MOST_CATCHING_UP_SECONDS = 0.5


class SimNode:
    """It sleeps until a sensor is due, then simulates up to the present with each command at its arrival time."""

    def __init__(self, node: Any, config: NodeConfig, notify: Callable[[str], None]) -> None:
        self._description = description = config.description()
        robot = description.robot
        self._robot = SimulatedRobot(description, config.seed, config.view)
        self._clock = node.get_clock()
        self._spinner = ros.Spinner(node)
        self._notify = notify
        self._outputs = {}
        for name in self._robot.intervals:
            sensor = robot.sensors[name]
            kind = message_class(sensor.kind.ros_type)
            self._outputs[name] = (
                node.create_publisher(kind, config.resolve(sensor.topic), ros.RELIABLE),
                kind(),
            )
        for channel in description.actions.channels:
            topic = config.resolve(channel.topic)
            if isinstance(channel, AsGoal) and not config.simulated:
                serve_goals(node, self._spinner, topic, channel, partial(self._take, channel))
            else:
                kind = message_class(channel.ros_type)
                self._spinner.subscribe(kind, topic, ros.RELIABLE, partial(self._on_command, channel))
        for level, service in enumerate(sim_reset_services(load_task(robot).levels)):
            self._spinner.serve(service, partial(self._reset, level))
        self._complained = False
        self._start_clock()

    def run(self, stop: StopRequest) -> None:
        robot = self._robot
        step = self._robot.substep_seconds
        while not stop:
            self._spinner.wait(min(0.1, self._origin + robot.next_reading() * step - time.monotonic()))
            self._spinner.take_messages()
            self._spinner.take_calls()
            due = robot.next_reading()
            lateness = time.monotonic() - self._origin - due * step
            if lateness < 0:
                continue
            # A Gymnasium step is never skipped: if the simulator is late, its clock slips.
            slips = lateness > (step / 4 if self._description.gymnasium_sensor else _MOST_CATCHING_UP_SECONDS)
            if slips:
                self._origin += lateness
            for name, reading in robot.advance(due if slips else due + int(lateness / step)).items():
                self._publish(name, reading)
            self._listening = True

    def close(self) -> None:
        self._robot.close()

    def _start_clock(self) -> None:
        # One period from now, so that a reset's answer arrives before the first reading does.
        self._origin = time.monotonic() + self._description.robot.period
        self._listening = False  # a command that comes before then was meant for the last episode

    def _reset(self, level: int) -> tuple[bool, str]:
        self._robot.reset(level)
        self._start_clock()
        return True, ""

    def _on_command(self, channel: Channel, message: Any) -> None:
        if self._listening:
            self._take(channel, channel.read(message))

    def _take(self, channel: Channel, values: Sequence[float]) -> None:
        command = np.array(values, dtype=np.float64)
        now = (time.monotonic() - self._origin) / self._robot.substep_seconds
        # One that is here before its substep has been simulated is in time for it, however late we are.
        taken = self._robot.send(command, min(now, self._robot.next_reading() - 0.5), channel.places)
        if not taken and not self._complained:
            self._complained = True
            self._notify(
                f"ignoring commands on {channel.topic} that are not {len(channel.places)} finite numbers"
            )

    def _publish(self, name: str, reading: Vector) -> None:
        publisher, message = self._outputs[name]
        fill = self._description.robot.sensors[name].kind.fill
        assert fill is not None
        fill(message, reading, self._description.layout.joints[name])
        if hasattr(message, "header"):
            message.header.stamp = self._clock.now().to_msg()
        publisher.publish(message)


def simulate(config: NodeConfig, notify: Callable[[str], None], stop: StopRequest) -> None:
    wake_promptly()
    with ros.open_node(SIM_NODE, config.namespace) as node:
        sim_node = SimNode(node, config, notify)
        try:
            raise_priority(None if config.view else config.description().robot.realtime.priority)
            gc.collect()
            gc.freeze()  # a full collection takes several periods
            sim_node.run(stop)
        finally:
            sim_node.close()


def main(values: dict[str, Any], reporter: Reporter, stop: StopRequest) -> None:
    simulate(NodeConfig.model_validate(values), reporter.notify, stop)


if __name__ == "__main__":
    run_child(main)
