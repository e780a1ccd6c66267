"""The live robot: it is listened to for a few seconds, and its readings meet the checks that arming makes."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector32
from rtcontrol.control.episode import Episode
from rtcontrol.control.options import LoopOptions
from rtcontrol.control.reading_checks import ReadingChecks
from rtcontrol.doctor.commands import check_commands
from rtcontrol.doctor.controllers import check_controllers
from rtcontrol.doctor.finding import Finding, error, ok, warning
from rtcontrol.doctor.joystick import JoystickWatch
from rtcontrol.doctor.sensors import SensorWatch
from rtcontrol.doctor.tools import check_tools
from rtcontrol.doctor.units import UnitWatch
from rtcontrol.launcher.graph import CLOCK_TOPIC, NodeConfig
from rtcontrol.ros.clock import clock_for
from rtcontrol.ros.survey import Survey
from rtcontrol.sensing.readings import Readings
from rtcontrol.tasks.answers import as_flag, as_reward
from rtcontrol.tasks.built_in import load_task
from rtcontrol.tasks.task import State
from rtcontrol.tasks.user_code import FAILURES, describe_failure

_DISCOVERY_SECONDS = 4.0
"""Fast DDS may only find a node at its next announcement, and those are 3 s apart."""
_LISTEN_SECONDS = 3.0, 30.0


class Examination:
    def __init__(self, survey: Survey, description: Description, namespace: str) -> None:
        self._survey = survey
        self._description = description
        self._robot = description.robot
        config = NodeConfig(robot=self._robot.to_values(), name=self._robot.name, namespace=namespace)
        self._resolve = config.resolve
        self._clock = clock_for(survey.node, config, self._robot.period)
        self._checks = ReadingChecks(description, LoopOptions(shadow=True))
        self._readings = Readings(self._robot, description.layout, description.images, self._checks)
        self._watches = [
            SensorWatch(name, config.resolve(sensor.topic), description, self._readings, self._clock)
            for name, sensor in self._robot.sensors.items()
        ]
        self._switches: dict[str, bool] = {}
        self.observation: Vector32 | None = None
        """x as an episode would begin now, once the readings have been found whole."""

    def findings(self) -> Iterator[Finding]:
        survey = self._survey
        safety = self._robot.safety
        for watch in self._watches:
            survey.subscribe(watch.topic, watch.sensor.kind.ros_type, watch.hear)
        units = UnitWatch(survey, self._description, self._resolve)
        joystick = JoystickWatch(survey, self._description, self._resolve)
        survey.listen(_DISCOVERY_SECONDS, lambda: all(watch.messages for watch in self._watches))
        switches = [self._resolve(topic) for topic in (safety.estop_topic, safety.ready_topic) if topic]
        for topic in switches:
            survey.subscribe(topic, "std_msgs/Bool", partial(self._hear_switch, topic))
        for watch in self._watches:
            watch.start_timing()
        began = self._now()
        slowest = max(map(self._robot.sensor_period, self._robot.sensors))
        survey.listen(float(np.clip(4 * slowest, *_LISTEN_SECONDS)))
        # Only now, when their publishers have had time to be discovered.
        for topic in switches:
            if any(publisher.is_latched for publisher in survey.publishers(topic)):
                survey.subscribe(topic, "std_msgs/Bool", partial(self._hear_switch, topic), latched=True)
                survey.listen(_DISCOVERY_SECONDS, partial(self._switches.__contains__, topic))
        ended = self._now()

        if problem := self._clock.problem(time.monotonic()):
            yield error("clock", problem, "start the simulator or, for a real robot, turn use_sim_time off")
            return
        if not self._robot.use_sim_time and survey.publishers(self._resolve(CLOCK_TOPIC)):
            yield warning(
                "clock",
                f"{CLOCK_TOPIC} is published, and use_sim_time is off",
                "if this robot is simulated, set use_sim_time",
            )
        sensed = [finding for watch in self._watches for finding in watch.findings(survey, began, ended)]
        yield from sensed
        yield from units.findings()
        yield from joystick.findings()
        if not any(finding.level == "error" for finding in sensed) and not self._readings.silence(ended):
            yield from self._check_state(ended)
        for channel in self._description.actions.channels:
            yield from check_commands(survey, self._description, channel, self._resolve(channel.topic))
        yield from check_controllers(survey, self._description, self._resolve)
        yield from self._check_switches()
        if service := self._robot.reset.service and self._resolve(self._robot.reset.service):
            if "std_srvs/srv/Trigger" in survey.services().get(service, ()):
                yield ok("reset", f"{service} is offered")
            else:
                yield error(
                    "reset",
                    f"no std_srvs/Trigger service {service} is offered",
                    "start its node, or correct reset.service",
                )

    def _now(self) -> float:
        return self._clock.now(time.monotonic())

    def _hear_switch(self, topic: str, message: Any) -> None:
        self._switches[topic] = message.data

    def _check_state(self, now: float) -> Iterator[Finding]:
        description = self._description
        values = self._readings.values
        if lie := self._checks.problem(now):
            yield error("values", lie, "mend the driver, or read another topic")
            return
        for sensor in self._checks.unfilled_orientations():
            yield warning(
                "values",
                f"the orientation of sensor '{sensor}' is exactly level, as in a message where it was never filled in",
                "tilt the robot, and run this again",
            )
        if problem := self._readings.problem(now):
            fix = "have the driver report it, or stop reading it. `history: {length: 2}` can stand in for a velocity"
            yield error("values", problem, fix)
            return
        if outside := description.hard_limits.violation(values) or description.stance.out_of_range(values):
            yield error("limits", outside, "move the robot, or correct the limits")
        elif outside := description.soft_limits.violation(values):
            yield warning("limits", outside, "no episode begins until it is moved back")
        else:
            yield ok("limits", "the robot is within its limits")
        yield from check_tools(description, values)
        stop = np.nan_to_num(description.command_limits.stop)
        pose = description.stance.target(values, stop)
        command = description.stance.command(pose, stop)
        state = State(description.layout, values)
        self.observation = Episode(description, description.actions.at_rest(pose)).observe(values, command)
        try:
            task = load_task(self._robot)
            task.reset()
            as_flag("terminated", task.terminated(state, command, state))
            reward = as_reward(task.reward(state, command, state))
        except FAILURES as failure:
            yield error(
                "task", f"it fails on the live readings: {describe_failure(failure)}", "correct the task"
            )
        else:
            message = f"its reward for standing here is {reward:.4g}"
            yield (
                ok("task", message)
                if np.isfinite(reward)
                else error("task", message, "make it a finite number")
            )

    def _check_switches(self) -> Iterator[Finding]:
        safety = self._robot.safety
        estop = self._resolve(safety.estop_topic)
        types = {publisher.ros_type for publisher in self._survey.publishers(estop)}
        if types - {"std_msgs/Bool"}:
            yield error(
                "estop",
                f"{estop} is a {' or '.join(sorted(types))}, which would not be heard",
                "publish a std_msgs/Bool there",
            )
        elif self._switches.get(estop):
            yield error("estop", f"the e-stop on {estop} is pressed", "release it, once that is safe")
        else:
            yield ok(
                "estop",
                f"{estop} {'is not pressed' if types else 'has no publisher'}. Keep a hardware e-stop in reach",
            )
        if safety.ready_topic and not self._switches.get(ready := self._resolve(safety.ready_topic)):
            yield error(
                "ready",
                f"{ready} has not said true",
                "start the robot's program, or correct safety.ready_topic",
            )
