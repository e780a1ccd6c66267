"""The control loop and a simulator in one process, without ROS or a wall clock."""

import time
from collections.abc import Callable

from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector
from rtcontrol.control import events
from rtcontrol.control.latency import LatencyHistogram
from rtcontrol.control.loop import ControlLoop
from rtcontrol.control.options import LoopOptions
from rtcontrol.control.recorder import Recorder
from rtcontrol.control.states import State
from rtcontrol.control.stop_log import ARMED
from rtcontrol.errors import RunError
from rtcontrol.policies.action_source import ActionSource
from rtcontrol.policies.opening import as_source
from rtcontrol.policies.runtime import PolicyRuntime
from rtcontrol.simulation.periods import simulate_period
from rtcontrol.simulation.simulated_robot import SimulatedRobot
from rtcontrol.tasks.built_in import load_judge

Notify = Callable[[str], None]


class Lockstep:
    """It is the loop's port, as the policy node is in the graph."""

    def __init__(
        self,
        description: Description,
        policy: PolicyRuntime | ActionSource,
        recorder: Recorder,
        options: LoopOptions,
        seed: int,
        notify: Notify,
        view: bool = False,
        films: bool = False,
    ) -> None:
        if not isinstance(policy, ActionSource):
            policy = as_source(policy, description)
        self.simulator = SimulatedRobot(description, seed, view, films)
        task = load_judge(description.robot)
        self.levels = task.levels
        self.loop = ControlLoop(description, task, policy, recorder, options, self)
        self._between_ticks = (
            self.loop.between_ticks if self.loop.machine.transmitter.works_between_ticks else None
        )
        self.latency = LatencyHistogram()
        self.held_readings: dict[str, Vector] = {}
        """By sensor: what arrives at every tick from outside the simulator, as a person's wish would."""
        self._notify = notify
        self._period = description.robot.period
        self._ticks = self._last_armed = self._missed = 0
        self._patience = round(description.robot.reset.timeout_seconds * description.robot.rate_hz)
        self._reset_level: int | None = None
        self._tick_began: float | None = None

    def advance(self) -> None:
        """One period: read, tick, simulate."""
        now = self._ticks * self._period
        loop = self.loop
        simulator = self.simulator
        self._ticks += 1
        if self._reset_level is None:
            readings = simulate_period(simulator, loop.readings, now, self._between_ticks)
        else:
            simulator.reset(self._reset_level)
            self._reset_level = None
            loop.submit(events.Done(State.SERVICE), now)
            readings = simulator.advance(0)
            for sensor, reading in readings.items():
                loop.readings.store_simulated(sensor, reading, now)
        for sensor, reading in self.held_readings.items():
            loop.readings.store(sensor, reading, now)
        if simulator.loses_tick(readings):
            self._missed += 1
        else:
            self._tick_began = time.perf_counter()
            loop.tick(now, self._missed)
            self._tick_began = None
            self._missed = 0
        loop.watch(now)
        if loop.machine.armed:
            self._last_armed = self._ticks
        if loop.failure or self._ticks - self._last_armed > self._patience:
            raise RunError(loop.failure or f"the simulated robot cannot be armed: {loop.machine.reason}")

    def send(self, setpoint: Vector) -> None:
        if self._tick_began:
            self.latency.add(time.perf_counter() - self._tick_began)
        self.simulator.send(setpoint, self.simulator.time)

    def stream(self, setpoint: Vector) -> None:
        self.simulator.stream(setpoint)

    def notify(self, text: str) -> None:
        if text is not ARMED:  # nobody waits for that here
            self._notify(text)

    def why_not_ready(self) -> str | None:
        return None

    def take_control(self) -> None:
        pass

    def why_not_in_control(self) -> str | None:
        return None

    def is_simulator(self, level: int) -> bool:
        return True

    def request_reset(self, level: int) -> None:
        self._reset_level = level
