"""Scoring a policy in lockstep."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.values import Pixels, Vector
from rtcontrol.control.loop import ControlLoop
from rtcontrol.control.options import LoopOptions
from rtcontrol.control.recorder import Recorder
from rtcontrol.control.step import Outcome, Session
from rtcontrol.errors import UserError
from rtcontrol.lockstep import Lockstep, Notify
from rtcontrol.policies.action_source import ActionSource
from rtcontrol.policies.runtime import PolicyRuntime
from rtcontrol.simulation.travel import Travel

_LONGEST_UNLIMITED_EPISODE = 100_000


class Score(NamedTuple):
    """Of one episode."""

    total: float
    success: bool
    level: str | None
    is_judged: bool
    """Whether the simulator reported a success or its lack."""
    steps: int
    ending: str
    """Why it ended, in words."""
    travel: Travel | None
    """None for a robot whose base does not move."""


def evaluate(
    description: Description,
    policy: PolicyRuntime | ActionSource,
    episodes: int,
    seed: int,
    notify: Notify,
    recorder: Recorder | None = None,
    view: bool = False,
    film: Callable[[Callable[[], Pixels]], None] | None = None,
    twist: Sequence[float] | None = None,
    demonstrator: str | None = None,
) -> list[Score]:
    """Episode k starts from the reset with `seed` + k, and does not blend in.

    A `view` keeps to real time. `film` is called each period, with what takes a picture. A `twist` is held as
    the wish on the robot's Twist sensors. A `demonstrator` acts in place of the policy.
    """
    robot = description.robot
    if robot.episode_seconds is None and not description.gymnasium_sensor:
        raise UserError(f"the episodes of '{robot.name}' have no time limit: add --set episode_seconds=10")
    description = description.changed({"safety.blend_seconds": 0})
    recorder = recorder or Recorder(Session.begin(description, 0, robot.name), 0, None)
    options = LoopOptions(
        time_limit=True, arm=True, simulated=True, clear_faults=True, seed=seed, demonstrator=demonstrator
    )
    wishes = {} if twist is None else _wishes(description, twist)
    lockstep = Lockstep(description, policy, recorder, options, seed, notify, view, bool(film))
    lockstep.held_readings = wishes
    is_mobile = lockstep.simulator.base_state() is not None
    due = time.monotonic()
    scores: list[Score] = []
    try:
        for episode in range(episodes):
            level = lockstep.levels[lockstep.loop.curriculum.level] if lockstep.levels else None
            first_step = recorder.steps
            travel = Travel(robot.period) if is_mobile else None
            give_up_at = first_step + (robot.episode_steps or _LONGEST_UNLIMITED_EPISODE)
            while recorder.episodes == episode:
                if recorder.steps > give_up_at:
                    raise UserError(
                        f"an episode of '{robot.name}' does not end: add --set episode_seconds=10"
                    )
                was_in_episode = lockstep.loop.in_episode
                lockstep.advance()
                if travel and was_in_episode and (base := lockstep.simulator.base_state()):
                    travel.add(base)
                if film:
                    film(lockstep.simulator.picture)
                if view:
                    due = max(due + robot.period, time.monotonic())
                    time.sleep(max(0.0, due - time.monotonic()))
            if travel and _is_past_a_tilt_limit(description, lockstep.loop.readings.values):
                travel.tipped_over()
            steps = recorder.steps - first_step
            scores.append(
                Score(
                    recorder.last_return,
                    recorder.last_success,
                    level,
                    lockstep.simulator.reports_success,
                    steps,
                    _ending(description, lockstep.loop, steps),
                    travel,
                )
            )
    finally:
        lockstep.simulator.close()
    return scores


def unheard_wishes(description: Description, twist: Sequence[float]) -> list[str]:
    """Where the policy does not get `twist` as it is, so that its speed would be misread."""
    layout = description.layout
    wishes = _wishes(description, twist)
    readings = np.full(len(layout.labels), np.nan)
    for name, wish in wishes.items():
        readings[layout.sensors[name]] = wish
    if np.isnan(readings[sorted(layout.used)]).all():
        return [
            f"no term of the observation reads {' or '.join(wishes)}, so the policy does not see the wish"
        ]
    problems = []
    for term in description.robot.observation:
        if term.ranges and term.source.partition(".")[0] in wishes:
            wished = readings[layout.find(term.source)][term.select or slice(None)]
            seen = np.clip(wished, *np.transpose(term.ranges))
            if (seen != wished).any():
                values = ",".join(f"{value:g}" for value in seen)
                problems.append(f"the `ranges` of {term.source} limit the wish, so the policy sees {values}")
    return problems


def _wishes(description: Description, twist: Sequence[float]) -> dict[str, Vector]:
    """The reading of each Twist sensor, as its message would give it."""
    robot = description.robot
    if not robot.twist_sensors:
        raise UserError(
            f"--twist: the robot '{robot.name}' has no Twist sensor to take the wish. Leave the flag out, "
            "or add a sensor such as `cmd_vel: {topic: cmd_vel, type: Twist}` and a term that reads it"
        )
    forward, sideways, turning = twist
    linear = [forward, sideways, 0.0]
    angular = [0.0, 0.0, turning]
    return dict.fromkeys(robot.twist_sensors, np.array([*linear, *angular, *twist]))


def _is_past_a_tilt_limit(description: Description, readings: Vector) -> bool:
    return any(
        limits.tilt_violation(readings) for limits in (description.soft_limits, description.hard_limits)
    )


def _ending(description: Description, loop: ControlLoop, steps: int) -> str:
    """Of the episode that this tick has ended."""
    last = loop.recorder.newest
    if last is None or not steps or last.outcome is Outcome.CUT:
        stops = loop.progress().get("stops")
        return str(stops[-1]["reason"]) if stops else f"interrupted: {loop.machine.reason}"
    if last.terminated:
        by_task = "a success" if last.outcome is Outcome.SUCCESS else "the task ended it"
        return description.soft_limits.violation(loop.readings.values) or by_task
    return "the time limit" if steps == description.robot.episode_steps else "the task cut it short"
