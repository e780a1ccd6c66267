"""The control loop and a simulator in one process, without ROS or a wall clock."""

import time
from collections.abc import Callable
from typing import NamedTuple

from rtcontrol.control.latency import LatencyHistogram
from rtcontrol.control.loop import ControlLoop
from rtcontrol.control.plan import Plan
from rtcontrol.control.policy import Policy
from rtcontrol.control.recorder import Recorder
from rtcontrol.errors import RunError, UserError
from rtcontrol.robot.description import Description
from rtcontrol.robot.step import Session
from rtcontrol.robot.tasks import load_task
from rtcontrol.robot.values import Pixels, Vector
from rtcontrol.simulation.simulated_robot import SimulatedRobot

_LONGEST_UNLIMITED_EPISODE = 100_000
Notify = Callable[[str], None]


class Lockstep:
    """It is the loop's port, as the policy node is in the graph."""

    def __init__(
        self,
        description: Description,
        policy: Policy,
        recorder: Recorder,
        plan: Plan,
        seed: int,
        notify: Notify,
        view: bool = False,
        films: bool = False,
    ) -> None:
        self.simulator = SimulatedRobot(description, seed, view, films)
        task = load_task(description.robot)
        self.levels = task.levels
        self.loop = ControlLoop(description, task, policy, recorder, plan, self)
        self.latency = LatencyHistogram()
        self._notify, self._period = notify, description.robot.period
        self._ticks = self._last_armed = self._missed = 0
        self._patience = round(description.robot.reset.timeout_seconds * description.robot.rate_hz)
        self._reset_level: int | None = None
        self._tick_began: float | None = None

    def advance(self) -> None:
        """One period: read, tick, simulate."""
        now, loop, simulator = self._ticks * self._period, self.loop, self.simulator
        self._ticks += 1
        until = simulator.time + simulator.substeps
        if self._reset_level is not None:
            simulator.reset(self._reset_level)
            self._reset_level, until = None, 0
            loop.reset_done(now)
        readings = simulator.advance(until)
        for sensor, reading in readings.items():
            loop.readings.store_simulated(sensor, reading, now)
        if simulator.loses_tick(readings):
            self._missed += 1
        else:
            self._tick_began = time.perf_counter()
            loop.tick(now, self._missed)
            self._tick_began, self._missed = None, 0
        loop.watch(now)
        if loop.safety.armed:
            self._last_armed = self._ticks
        if loop.failure or self._ticks - self._last_armed > self._patience:
            raise RunError(loop.failure or f"the simulated robot cannot be armed: {loop.safety.reason}")

    def send(self, command: Vector) -> None:
        if self._tick_began:
            self.latency.add(time.perf_counter() - self._tick_began)
        self.simulator.send(command, self.simulator.time)

    def notify(self, text: str) -> None:
        if text != "armed":
            self._notify(text)

    def obstacle(self) -> str | None:
        return None

    def is_simulator(self, level: int) -> bool:
        return True

    def request_reset(self, level: int) -> bool:
        self._reset_level = level
        return True


class Score(NamedTuple):
    """Of one episode."""

    total: float
    success: bool
    level: str | None


def evaluate(
    description: Description,
    policy: Policy,
    episodes: int,
    seed: int,
    notify: Notify,
    recorder: Recorder | None = None,
    view: bool = False,
    film: Callable[[Callable[[], Pixels]], None] | None = None,
) -> list[Score]:
    """Episode k starts from the reset with `seed` + k, and does not blend in.

    A `view` keeps to real time. `film` is called each period, with what takes a picture.
    """
    robot = description.robot
    if robot.episode_seconds is None and not description.gymnasium_sensor:
        raise UserError(f"the episodes of '{robot.name}' have no time limit: add --set episode_seconds=10")
    description = description.changed({"safety.blend_seconds": 0})
    recorder = recorder or Recorder(Session.begin(description, 0, robot.name), 0, None)
    plan = Plan(time_limit=True, arm=True, simulated=True, clear_faults=True)
    lockstep = Lockstep(description, policy, recorder, plan, seed, notify, view, bool(film))
    due = time.monotonic()
    scores: list[Score] = []
    try:
        for episode in range(episodes):
            level = lockstep.levels[lockstep.loop.curriculum.level] if lockstep.levels else None
            give_up_at = recorder.steps + (robot.episode_steps or _LONGEST_UNLIMITED_EPISODE)
            while recorder.episodes == episode:
                if recorder.steps > give_up_at:
                    raise UserError(
                        f"an episode of '{robot.name}' does not end: add --set episode_seconds=10"
                    )
                lockstep.advance()
                if film:
                    film(lockstep.simulator.picture)
                if view:
                    due = max(due + robot.period, time.monotonic())
                    time.sleep(max(0.0, due - time.monotonic()))
            scores.append(Score(recorder.last_return, recorder.last_success, level))
    finally:
        lockstep.simulator.close()
    return scores
