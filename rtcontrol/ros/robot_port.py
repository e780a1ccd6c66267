"""The control loop's way to a robot over ROS."""

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector
from rtcontrol.control.latency import LatencyHistogram
from rtcontrol.launcher import pulse as slot
from rtcontrol.launcher.graph import POLICY_NODE, WATCHDOG_NODE, NodeConfig, sim_reset_services
from rtcontrol.launcher.pulse import Pulse
from rtcontrol.launcher.step_queue import PolicySide
from rtcontrol.ros.clock import Clock
from rtcontrol.ros.command_publisher import CommandPublisher
from rtcontrol.ros.node import Spinner
from rtcontrol.ros.switch import SwitchListener

_DISCOVERY_SECONDS = 1.0
"""How long a stranger on the command topic, or an e-stop, gets to show up before a real robot is armed."""
_SLOWEST_DISCOVERY_SECONDS = 7.0
"""Fast DDS may only find a node at its next announcement, and those are 3 s apart."""
_AFTER_A_RESET_SECONDS = 0.5
"""A reset service may borrow the robot for a controller of its own. By then we have heard that it gave it back."""


class RobotPort:
    def __init__(
        self,
        node: Any,
        spinner: Spinner,
        config: NodeConfig,
        description: Description,
        levels: Sequence[str],
        queue: PolicySide | None,
        clock: Clock,
        on_estop: Callable[[bool], None],
        notify: Callable[[str], None],
        on_reset: Callable[[bool, str], None],
    ) -> None:
        robot = description.robot
        actions = description.actions
        self._node = node
        self._config = config
        self._robot = robot
        self._queue = queue
        self._on_reset = on_reset
        self._clock = clock
        self._notify = notify
        self._is_ready = True
        self._switches = [SwitchListener(node, spinner, config.resolve(robot.safety.estop_topic), on_estop)]
        if robot.safety.ready_topic and not (config.simulated or config.shadow):
            self._is_ready = False
            self._switches.append(
                SwitchListener(
                    node,
                    spinner,
                    config.resolve(robot.safety.ready_topic),
                    partial(setattr, self, "_is_ready"),
                )
            )
        self._commands = None if config.shadow else CommandPublisher(node, config, actions.channels, clock)
        # A deployed robot is never reset behind its operator's back, unless it is the run's own simulator.
        trains_hardware = config.policy_file is None and not config.simulated
        self._own_reset = (
            config.resolve(robot.reset.service) if robot.reset.service and trains_hardware else None
        )
        services = [self._own_reset] if self._own_reset else sim_reset_services(levels)
        self._resets = [spinner.client(name, partial(self._reset_answered, name)) for name in services]
        self._takes_any_simulator = (
            trains_hardware and not robot.reset.home
        ) or robot.sim.gymnasium is not None
        self._reset_call: tuple[str, int] | None = None
        self._lent_until = -math.inf
        self._grippers = self._commands.grippers if self._commands else []
        names_a_controller = any(part.controller for part in robot.parts.values())
        self._switches_controllers = names_a_controller and not (config.simulated or config.shadow)
        self._is_in_control = False
        self._started = time.monotonic()
        self.pulse = Pulse(config.pulse_file, actions.command_size)
        self.latency = LatencyHistogram()
        self.tick_began: float | None = None

    def send(self, setpoint: Vector) -> None:
        if self._commands and not self.pulse.tripped:  # if we hung in mid-tick, the watchdog's stop stands
            self._commands.send(setpoint)
        if self.tick_began:
            self.latency.add(time.monotonic() - self.tick_began)
            self.tick_began = None

    def stream(self, setpoint: Vector) -> None:
        if self._commands and not self.pulse.tripped:
            self._commands.stream(setpoint)

    def notify(self, text: str) -> None:
        self._notify(text)

    def watchdog_is_alive(self, now: float) -> bool:
        return now - self.pulse.slots[slot.WATCHDOG_BEAT] <= self._robot.stale_after()

    def why_not_ready(self) -> str | None:
        now = time.monotonic()
        if not self.watchdog_is_alive(now):
            return "the watchdog is not running"
        if self._queue and not self._queue.logger_is_ready:
            return "the logger is not running"
        if self._commands is None:
            return self._clock.problem(now)
        if unheard := self._commands.unheard:
            return f"nothing subscribes to {unheard}: is the robot's controller active?"
        if not self.pulse.slots[slot.WATCHDOG_HEARD]:
            return "the watchdog is still discovering the robot's controller"
        # A gripper's controller offers its action only once it has been active.
        if not self._switches_controllers and (unserved := self._unserved()):
            return unserved
        for client in self._resets if self._config.simulated or self._own_reset else ():
            if not client.service_is_ready():
                return f"the reset service {client.srv_name} is not offered"
        if not self._config.simulated and now - self._started < _DISCOVERY_SECONDS:
            return "still discovering the robot's other nodes"
        return self._other_publisher() or self.unread_switch(now) or self._lack(now)

    def take_control(self) -> None:
        self.pulse.slots[slot.ARMINGS] += 1
        self._is_in_control = False
        self._lent_until = -math.inf
        if self._commands:
            self._commands.forget_goals()

    def why_not_in_control(self) -> str | None:
        slots = self.pulse.slots
        if self._switches_controllers:
            if slots[slot.ARMINGS_SERVED] != slots[slot.ARMINGS]:
                return "the controller manager has not switched the controllers"
            if problem := self.pulse.controller_problem or self._unserved():
                return problem
        self._is_in_control = True
        return None

    def loss(self, now: float) -> str | None:
        """What has gone that an armed robot needs. A controller that came back would jump to our newest command."""
        if self._grippers and self._is_in_control:
            for gripper in self._grippers:
                if gripper.was_rejected():
                    return f"the gripper's action {gripper.name} rejected a goal"
            if unserved := self._unserved():
                return unserved
        return self._lack(now, may_be_lent=True)

    def _unserved(self) -> str | None:
        name = self._commands and self._commands.unserved
        return f"nothing serves the action {name}: is the gripper's controller active?" if name else None

    def _lack(self, now: float, may_be_lent: bool = False) -> str | None:
        if not self._is_ready:
            return f"the robot is not ready: {self._robot.safety.ready_topic} has not said true"
        if self.pulse.slots[slot.HAS_CONTROLLER_PROBLEM] and not (may_be_lent and now < self._lent_until):
            return self.pulse.controller_problem
        unheard = self._commands and not self._config.simulated and self._commands.unheard
        return (
            f"the controller has gone: nothing subscribes to {unheard}"
            if unheard
            else self._clock.problem(now)
        )

    def late_publisher(self, now: float) -> str | None:
        """A stranger that was there before arming, and that discovery has only now turned up."""
        if self._config.simulated or now - self._started > _SLOWEST_DISCOVERY_SECONDS:
            return None
        self.unread_switch(now)
        # A name arrives after its publisher does, so count first: ours may still be nameless.
        crowded = (
            self._commands and max(map(self._node.count_publishers, self._commands.topics), default=0) > 2
        )
        return self._other_publisher() if crowded else None

    def is_simulator(self, level: int) -> bool:
        offered = not self._own_reset and self._takes_any_simulator and self._resets[level].service_is_ready()
        return bool(self._config.simulated or offered)

    def request_reset(self, level: int) -> None:
        client = self._resets[0 if self._own_reset else level]
        self._reset_call = client.srv_name, Spinner.call(client)
        if self._own_reset:
            self._lent_until = math.inf
        if self._commands:
            self._commands.forget_goals()

    def close(self) -> None:
        if self._commands:
            self._commands.wait_until_delivered()

    def _reset_answered(self, service: str, call: int, response: Any) -> None:
        if (service, call) == self._reset_call:
            self._lent_until = min(self._lent_until, time.monotonic() + _AFTER_A_RESET_SECONDS)
            self._on_reset(response.success, response.message)

    def unread_switch(self, now: float) -> str | None:
        """Starts to read those that are latched, and tells of one whose state may not have come yet."""
        return next(filter(None, [switch.why_not_ready(now) for switch in self._switches]), None)

    def _other_publisher(self) -> str | None:
        if self._commands is None or self._robot.safety.allow_other_publishers:
            return None
        return next(filter(None, map(self._other_publisher_on, self._commands.topics)), None)

    def _other_publisher_on(self, topic: str) -> str | None:
        here = self._node.get_namespace().rstrip("/")
        publishers = self._node.get_publishers_info_by_topic(topic)
        # Another rtcontrol's nodes have our names, so ours are counted off and not filtered out.
        found = Counter(f"{info.node_namespace.rstrip('/')}/{info.node_name}" for info in publishers)
        others = sorted(found - Counter([f"{here}/{POLICY_NODE}", f"{here}/{WATCHDOG_NODE}"]))
        advice = "end it, or set safety.allow_other_publishers"
        return f"{', '.join(others)} also publishes on {topic}: {advice}" if others else None
