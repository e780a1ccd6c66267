"""Our own work in one tick: the policy node's whole cycle, with rclpy's waiting, taking and publishing cut out.

The sensor messages are real ones from a simulated episode. Steps go into the real queue to a logger.
"""

import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import common

import onnx
from rclpy.serialization import serialize_message

from rtcontrol.catalog import find_robot
from rtcontrol.config.assets import builtin_models
from rtcontrol.config.description import Description
from rtcontrol.config.field_paths import message_class
from rtcontrol.control.step import Session
from rtcontrol.launcher import pulse
from rtcontrol.launcher.graph import NodeConfig
from rtcontrol.launcher.step_queue import LoggerSide
from rtcontrol.link.reports import Reporter
from rtcontrol.ros import node as ros
from rtcontrol.ros.command_publisher import CommandPublisher
from rtcontrol.ros.policy_node import PolicyNode
from rtcontrol.ros.robot_port import RobotPort
from rtcontrol.simulation.simulated_robot import SimulatedRobot


class Replay(ros.Spinner):
    """Hands out the same messages once a period, and times what the node does between two waits."""

    messages: dict[str, Any]
    period: float
    most_waits: int
    shared: pulse.Pulse
    logger: LoggerSide
    durations: list[float]
    _began = _due = 0.0

    def subscribe(
        self, kind: Any, topic: str, qos: Any, callback: Callable[[Any], None], raw: bool = False
    ) -> None:
        if message := self.messages.get(topic):
            self._subscriptions.append((callback, serialize_message(message) if raw else message))

    def wait(self, timeout: float) -> None:
        self.durations.append(time.perf_counter() - self._began)
        assert len(self.durations) < self.most_waits, "the policy node takes no steps"
        if len(self.durations) % 1000 == 0:
            self.logger.take()
        self._due = max(self._due + self.period, time.monotonic())
        if self.period > 0.002:
            time.sleep(max(0.0, self._due - time.monotonic()))
        while time.monotonic() < self._due:
            pass
        self.shared.slots[pulse.WATCHDOG_BEAT] = time.monotonic()
        self._began = time.perf_counter()

    def take_messages(self) -> None:
        for callback, message in self._subscriptions:
            callback(message)

    def take_calls(self) -> None:
        pass


def sensor_messages(description: Description) -> Iterator[tuple[str, Any]]:
    for name, reading in SimulatedRobot(description, 0).advance(0).items():
        sensor = description.robot.sensors[name]
        message = message_class(sensor.kind.ros_type)()
        sensor.kind.fill(message, reading, description.layout.joints[name])
        yield sensor.topic, message


def measure(robot: str, changes: dict[str, Any], model: onnx.ModelProto, rate_hz: int, steps: int) -> str:
    # On a busy machine a stall would be a fault, and the node would then wait for good.
    patient = {"safety.blend_seconds": 0, "safety.stale_after_ms": 1000, "safety.max_missed_deadlines": 10**6}
    description = find_robot(robot, changes | patient | {"rate_hz": rate_hz})
    with common.scratch() as folder, ros.open_node("tick", "/tick") as node:
        del model.metadata_props[:]  # its contract would hold it to 50 Hz
        onnx.save(model, folder / "policy.onnx")
        config = NodeConfig(
            robot=description.robot.to_values(),
            name=robot,
            policy_file=str(folder / "policy.onnx"),
            max_steps=steps,
            arm=True,
            run=str(folder),
            private_folder=str(folder),
        )
        Replay.messages = {config.resolve(topic): message for topic, message in sensor_messages(description)}
        Replay.period, Replay.most_waits, Replay.durations = 1 / rate_hz, 3 * steps + rate_hz * 2, []
        Replay.shared = pulse.Pulse(config.pulse_file, description.actions.command_size)
        Replay.logger = LoggerSide(config.queue_file, Session.begin(description, config.session, config.name))
        reporter = Reporter(folder, "policy")
        with (
            mock.patch.object(ros, "Spinner", Replay),
            mock.patch.object(CommandPublisher, "send", lambda self, command: command.tolist()),
            mock.patch.object(CommandPublisher, "unheard", None),
            mock.patch.object(RobotPort, "why_not_ready", lambda self: None),
        ):
            policy_node = PolicyNode(node, config, reporter)
            policy_node.run(stop=False)  # nothing is sent, so there is no stop to hold by closing it
        reporter.close()
    return f"{statistics.median(Replay.durations) * 1e6:.0f} µs"


def main() -> None:
    seconds = 0.2 if common.options().quick else 5
    robots = {"pendulum": ({}, builtin_models()["pendulum"])}
    if common.GO1.exists():
        robots["go1"] = {"sim.scene": str(common.GO1 / "scene.xml")}, common.GO1 / "policy.onnx"
    rows = (
        [
            name,
            *(
                measure(name, changes, onnx.load(path), rate_hz, round(rate_hz * seconds))
                for rate_hz in (2000, 200, 50)
            ),
        ]
        for name, (changes, path) in robots.items()
    )
    common.table("Our work in a tick, median", ["Robot", "Back to back", "At 200 Hz", "At 50 Hz"], rows)


if __name__ == "__main__":
    main()
